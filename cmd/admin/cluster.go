// Package admin implements the operator's subcommands, such as status, init, move, failover and db.
// They change nothing but the slot map, one compare-and-swap at a time, and the
// shards do the rest. So killing one of them at any point leaves a working cluster.
package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"sluice/cmd/placement"
	"sluice/router/slot"
	"sluice/router/topology"
)

const (
	// operationTimeout is how long a subcommand waits for etcd or a shard to come back.
	operationTimeout = 15 * time.Second
	// firstContact is how long it waits for an etcd that it has never reached.
	firstContact = 5 * time.Second
)

// A Cluster is what the subcommands act on.
type Cluster struct {
	Topology *topology.Client
	Shards   Shards
	Out      io.Writer // for results and progress
	Log      *slog.Logger
}

// Map returns the slot map with its shards in order, or fails soon if etcd is down.
func (c *Cluster) Map(ctx context.Context) (*slot.Map, error) {
	return c.mapWithin(ctx, firstContact)
}

func (c *Cluster) mapWithin(ctx context.Context, limit time.Duration) (*slot.Map, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	m, err := c.Topology.Map(ctx)
	if errors.Is(err, topology.ErrNoMap) {
		return nil, fmt.Errorf("%w: start the shards, then run `sluice init`, or `sluice init --recover` if etcd lost its data", err)
	} else if err != nil {
		return nil, err
	}
	placement.Sort(m.Shards)
	return m, nil
}

var errNoSlots = errors.New("no shard has slots yet: run `sluice init`")

// servingMap returns a map that has slots to move. It waits out the loss of
// etcd's leader, after which etcd 3.4 may hold up reads for 7 seconds.
func (c *Cluster) servingMap(ctx context.Context) (*slot.Map, error) {
	m, err := c.mapWithin(ctx, operationTimeout)
	if err == nil && !topology.Initialized(m) {
		return nil, errNoSlots
	}
	return m, err
}

// update changes the map, through a short outage. As an unanswered attempt may
// have worked, change must recognize its own effect.
func (c *Cluster) update(ctx context.Context, change func(*slot.Map) error) error {
	ctx, cancel := context.WithTimeout(ctx, operationTimeout)
	defer cancel()
	for {
		_, err := c.Topology.Update(ctx, change)
		if again, err := retry(ctx, err); !again {
			return err
		}
	}
}

// retry tells whether an update that ended with err should be repeated, and if not, how it ended.
func retry(ctx context.Context, err error) (again bool, _ error) {
	if errors.Is(err, errNothingToDo) {
		return false, nil
	}
	return errors.Is(err, topology.ErrUnavailable) && !errors.Is(err, topology.ErrQuota) && sleep(ctx, 100*time.Millisecond) == nil, err
}

// errNothingToDo ends an update without a change and without a failure.
var errNothingToDo = errors.New("nothing to do")

func (c *Cluster) present(ctx context.Context, role string) ([]topology.Presence, error) {
	ctx, cancel := context.WithTimeout(ctx, firstContact)
	defer cancel()
	return c.Topology.Present(ctx, role)
}

func findPresence(present []topology.Presence, id string) *topology.Presence {
	if i := slices.IndexFunc(present, func(p topology.Presence) bool { return p.ID == id }); i >= 0 {
		return &present[i]
	}
	return nil
}

// AwaitServed returns once every shard with slots runs and has seen the map.
func (c *Cluster) AwaitServed(ctx context.Context) error {
	warnAt := time.Now().Add(firstContact)
	for pace := (pacer{}); ; {
		err := c.checkServed(ctx)
		if err == nil {
			return nil
		}
		if time.Now().After(warnAt) {
			c.Log.Warn("the port opens once all slots are served", "cause", err)
			warnAt = time.Now().Add(time.Minute)
		}
		if err := pace.wait(ctx); err != nil {
			return err
		}
	}
}

func (c *Cluster) checkServed(ctx context.Context) error {
	m, err := c.servingMap(ctx)
	if err != nil {
		return err
	}
	owners := slices.DeleteFunc(m.Shards, func(s slot.Shard) bool { return s.Slots.Len() == 0 })
	for i, answer := range AskAll(ctx, owners, c.Shards.Stats) {
		if answer.Err != nil {
			return answer.Err
		} else if err := CheckServing(&answer.Value); err != nil {
			return err
		} else if answer.Value.Epoch < m.Epoch {
			return fmt.Errorf("shard %s has not seen the slot map yet", owners[i].ID)
		}
	}
	return nil
}

// A pacer spaces polls: close together at first, for what ends at once.
type pacer struct{ last time.Duration }

func (p *pacer) wait(ctx context.Context) error {
	p.last = min(p.last+2*time.Millisecond, 100*time.Millisecond)
	return sleep(ctx, p.last)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

func (c *Cluster) say(format string, args ...any) { fmt.Fprintf(c.Out, format+"\n", args...) }

// GetServingMap returns the map of a cluster whose slots have been spread.
func (c *Cluster) GetServingMap(ctx context.Context) (*slot.Map, error) { return c.servingMap(ctx) }

// UpdateSettings changes the cluster's settings. change may be called again after it has taken effect.
func (c *Cluster) UpdateSettings(ctx context.Context, change func(values map[string]string) error) error {
	return c.update(ctx, func(m *slot.Map) error { return m.ChangeSettings(change) })
}
