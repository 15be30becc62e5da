package transfer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"sluice/router/slot"
	"sluice/shardd/store"
	"sluice/shardd/stream"
)

// A load is what a Target stages up to one commit. It routes by the slot map as of its start.
type load struct {
	ctx    context.Context // of the Target's current call
	target *Target
	layout *slot.Map

	shards         []*shardLoad
	owners         [slot.Count]*shardLoad
	databases      map[int]bool // the targets, and whether each has been checked
	functions      map[string]string
	payloadEncoder *encoder
}

// A shardLoad is one shard's part of a load.
type shardLoad struct {
	shard  *slot.Shard
	chunks store.ChunkWriter
	upload *upload // nil until it is needed
	slots  slot.Set
}

func newLoad(target *Target, layout *slot.Map) *load {
	l := &load{target: target, layout: layout, databases: map[int]bool{}, functions: map[string]string{}}
	l.payloadEncoder = newEncoder(l)
	for i := range layout.Shards {
		s := &shardLoad{shard: &layout.Shards[i]}
		s.chunks.Now = time.Now().UnixMilli()
		s.chunks.Send = func(chunk []byte) error {
			if err := l.connect(s); err != nil {
				return err
			}
			return s.upload.sendChunk(l.ctx, chunk)
		}
		l.shards = append(l.shards, s)
		for id := range s.shard.Slots.All() {
			l.owners[id] = s
		}
	}
	return l
}

func (l *load) connect(s *shardLoad) error {
	if s.upload != nil {
		return nil
	}
	c, err := dialShard(l.ctx, l.target.cluster, l.layout, s.shard)
	if err == nil {
		s.upload = &upload{connection: c}
	}
	return err
}

func (l *load) beginDatabase(database int) error {
	if l.databases[database] {
		return nil
	}
	if err := checkDatabase(database); err != nil {
		return err
	}
	if l.databases[database] = true; l.target.MayReplace {
		return nil
	}
	return l.target.checkEmpty(l.ctx, l.layout, []int{database})
}

func (l *load) writeKey(to store.Destination, key []byte, item *store.Item, isContinued bool) error {
	if to.Slot < slot.HashCount {
		l.target.warnOfQueueLibrary(key)
	}
	owner := l.owners[to.Slot]
	if owner == nil {
		return fmt.Errorf("slot %d has no shard", to.Slot)
	}
	return owner.chunks.WriteKey(to, key, item, isContinued)
}

func (l *load) listDatabases() []int { return slices.Sorted(maps.Keys(l.databases)) }

// check returns once every shard has synced its stage, and could commit it.
func (l *load) check() error {
	databases := l.listDatabases()
	l.shards = slices.DeleteFunc(l.shards, func(s *shardLoad) bool {
		s.slots = selectSlots(s.shard, databases...)
		return s.slots.Len() == 0
	})
	for _, s := range l.shards {
		if err := l.connect(s); err != nil {
			return err
		}
		if err := s.chunks.Flush(); err != nil {
			return err
		}
	}
	for _, err := range l.requestAll(stream.TransferCheck) {
		if err != nil {
			return err
		}
	}
	return nil
}

// requestAll returns the outcome on each shard.
func (l *load) requestAll(messageType stream.Type) []error {
	errs := make([]error, len(l.shards))
	for i, s := range l.shards {
		errs[i] = s.upload.sendRequest(l.ctx, messageType, &stream.CommitRequest{Slots: s.slots, MayReplace: l.target.MayReplace})
	}
	for i, s := range l.shards {
		if errs[i] == nil {
			errs[i] = s.upload.awaitAnswers(l.ctx, 0)
		}
	}
	return errs
}

func (l *load) commit() error {
	errs := l.requestAll(stream.TransferCommit)
	err := errors.Join(errs...)
	switch {
	case err == nil:
		return nil
	case l.target.MayReplace:
		return fmt.Errorf("%w; any other shard has replaced its keys", err)
	}
	mayHaveCommitted := map[string]bool{}
	for i, s := range l.shards {
		mayHaveCommitted[s.shard.ID] = !errors.As(errs[i], new(refusal))
	}
	l.close()
	return errors.Join(err, l.target.flushDatabases(l.ctx, l.listDatabases(), func(shardID string) bool { return mayHaveCommitted[shardID] }))
}

func (l *load) close() {
	for _, s := range l.shards {
		if s.upload != nil {
			s.upload.close()
		}
	}
}
