package topology

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"sluice/router/slot"
)

const mapKey = "map"

var (
	// ErrNoMap means that etcd holds no slot map: no shard has joined yet, or etcd lost its data.
	ErrNoMap = errors.New("etcd holds no slot map")
	// ErrNoShard means that a replica's shard has not joined yet.
	ErrNoShard = errors.New("the shard is not in the slot map")
	// ErrMismatch means that a shard's data directory is not the one the cluster knows.
	ErrMismatch = errors.New("wrong data directory")
)

func decodeMap(value []byte) (*slot.Map, error) {
	if value == nil {
		return nil, ErrNoMap
	}
	m := new(slot.Map)
	if err := json.Unmarshal(value, m); err != nil {
		return nil, fmt.Errorf("the slot map in etcd is unreadable: %w", err)
	}
	return m, nil
}

// Map returns the current map, by a linearizable read. It waits out an outage until ctx ends.
func (c *Client) Map(ctx context.Context) (*slot.Map, error) {
	value, err := c.read(ctx, mapKey)
	if err != nil {
		return nil, err
	}
	return decodeMap(value)
}

// Update applies change to a copy of the map with the next epoch, and publishes
// that. It calls change again if the map changed meanwhile, and publishes nothing
// if change fails. After ErrUnavailable, only a later Update can tell the outcome:
// the change may even be applied late, until another one has been published.
func (c *Client) Update(ctx context.Context, change func(m *slot.Map) error) (*slot.Map, error) {
	return c.UpdateOrCreate(ctx, func(m *slot.Map) error {
		if m.Cluster == "" {
			return ErrNoMap
		}
		return change(m)
	})
}

// UpdateOrCreate is Update, but if there is no map, change gets one without a Cluster.
func (c *Client) UpdateOrCreate(ctx context.Context, change func(m *slot.Map) error) (*slot.Map, error) {
	return c.replace(ctx, func(m *slot.Map) (*slot.Map, error) {
		m = cmp.Or(m, new(slot.Map))
		m.Epoch++
		return m, change(m)
	})
}

// replace publishes what next makes of the current map, which is nil if there is none.
func (c *Client) replace(ctx context.Context, next func(*slot.Map) (*slot.Map, error)) (*slot.Map, error) {
	var published *slot.Map
	err := c.swap(ctx, mapKey, func(old []byte) ([]byte, error) {
		current, err := decodeMap(old)
		if err != nil && !errors.Is(err, ErrNoMap) {
			return nil, err
		}
		if published, err = next(current); err != nil {
			return nil, err
		}
		return json.Marshal(published)
	})
	if err != nil {
		return nil, err
	}
	return published, nil
}

// Restore publishes a rebuilt map in place of none, or of one that assigns no slots.
func (c *Client) Restore(ctx context.Context, rebuilt *slot.Map) (*slot.Map, error) {
	return c.replace(ctx, func(current *slot.Map) (*slot.Map, error) {
		m := rebuilt.Clone()
		if current != nil {
			if Initialized(current) {
				return nil, errors.New("etcd still holds a slot map, so there is nothing to recover")
			}
			m.Epoch = max(m.Epoch, current.Epoch+1)
		}
		return m, nil
	})
}

// Initialized reports whether the map gives any shard a slot.
func Initialized(m *slot.Map) bool {
	return slices.ContainsFunc(m.Shards, func(s slot.Shard) bool { return s.Slots.Len() > 0 })
}
