package topology

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"sluice/router/slot"
)

// watchLife is how long one watch is trusted. A watch stays silent if its member
// is cut off or etcd was wiped, so it is replaced regularly, after a fresh read.
const watchLife = 2 * time.Second

// Watch calls deliver with the current map and then with newer ones, in order,
// until ctx ends. It may skip maps, but never the last. Once it has delivered a
// map with slots it keeps to that cluster, so that a shard that founds a new one
// in a wiped etcd disturbs nobody.
func (c *Client) Watch(ctx context.Context, deliver func(*slot.Map)) {
	w := watcher{Client: c, deliver: deliver}
	for ctx.Err() == nil {
		reply, err := c.get(ctx, mapKey)
		if err != nil {
			if pause(ctx, retryPause) {
				w.report(err)
			}
			continue
		}
		if len(reply.Kvs) > 0 {
			w.offer(reply.Kvs[0].Value)
		} else {
			w.offer(nil)
		}
		w.follow(ctx, reply.Header.Revision)
	}
}

type watcher struct {
	*Client
	deliver   func(*slot.Map)
	last      *slot.Map
	lastValue []byte // to spare decoding it again at every read
	trouble   error  // as last logged
}

var (
	errLostMap    = errors.New("etcd has lost the slot map: run `sluice init --recover`")
	errOtherMap   = errors.New("etcd holds another cluster's slot map: check --etcd, or run `sluice init --recover` if it lost its data")
	errRewoundMap = errors.New("etcd holds an older slot map than before: delete it, then run `sluice init --recover`")
)

// follow watches every member, and takes each change from the one that reports it first.
func (w *watcher) follow(ctx context.Context, revision int64) {
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), watchLife)
	defer cancel()
	events := make(chan *clientv3.Event)
	var watches sync.WaitGroup
	for _, member := range w.members {
		firstRevision := clientv3.WithRev(revision + 1)
		watches.Go(func() {
			for reply := range member.Watch(ctx, w.prefix+mapKey, firstRevision, clientv3.WithFilterDelete()) {
				for _, event := range reply.Events {
					events <- event
				}
			}
		})
	}
	go func() {
		watches.Wait()
		close(events)
	}()
	for event := range events {
		if event.Kv.ModRevision > revision {
			revision = event.Kv.ModRevision
			w.offer(event.Kv.Value)
		}
	}
	pause(ctx, retryPause) // in case the watches failed at once
}

// offer delivers a map if it is news.
func (w *watcher) offer(value []byte) {
	if w.last != nil && bytes.Equal(value, w.lastValue) {
		w.report(nil)
		return
	}
	m, err := decodeMap(value)
	switch {
	case errors.Is(err, ErrNoMap) && w.last == nil:
		err = nil
	case errors.Is(err, ErrNoMap):
		err = errLostMap
	case err != nil:
	case w.last != nil && m.Cluster != w.last.Cluster && Initialized(w.last):
		err = errOtherMap
	case w.last == nil || m.Cluster != w.last.Cluster || m.Epoch > w.last.Epoch:
		w.last, w.lastValue = m, value
		w.deliver(m)
	case m.Epoch < w.last.Epoch:
		err = errRewoundMap
	}
	w.report(err)
}

// report logs a trouble when it starts and when it ends.
func (w *watcher) report(trouble error) {
	switch {
	case trouble == nil && w.trouble != nil:
		w.log.Info("following the slot map again")
	case errors.Is(trouble, ErrUnavailable) && errors.Is(w.trouble, ErrUnavailable):
	case trouble != nil && (w.trouble == nil || trouble.Error() != w.trouble.Error()):
		w.log.Warn("cannot follow the slot map; the last one stays in use, and no slot can move", "cause", trouble)
	}
	w.trouble = trouble
}
