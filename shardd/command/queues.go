package command

import (
	"sluice/shardd/queues"
	"sluice/shardd/store/dict"
	"sluice/shardd/store/list"
	"sluice/shardd/store/value"
)

// Handlers tell Context.Queues what they do to lists, sorted sets and streams.

// getLastKeyID identifies the key that was last looked up, without hashing it again.
func (c *Context) getLastKeyID() queues.KeyID {
	return queues.MakeKeyID(c.Slot.ID, c.Keyspace.GetLastHash())
}

func (c *Context) makeKeyID(key []byte) queues.KeyID {
	return queues.MakeKeyID(c.Slot.ID, dict.Hash(key))
}

// recordChange counts added and removed elements of the key that was last looked up.
func (c *Context) recordChange(key []byte, pushCount, popCount, depth int) {
	if c.Queues != nil && !c.Keyspace.Replaying {
		c.Queues.RecordChange(&queues.Access{ID: c.getLastKeyID(), Slot: c.Slot.ID, Key: key, Now: c.Now}, pushCount, popCount, depth)
	}
}

// recordConsumer notes an attempt to take from a key, or with a nil key from a consumer group.
func (c *Context) recordConsumer(id queues.KeyID, key []byte, popCount int) {
	if c.Queues != nil && !c.Keyspace.Replaying {
		c.Queues.RecordConsumer(&queues.Access{ID: id, Slot: c.Slot.ID, Key: key, Now: c.Now}, c.Consumer, popCount)
	}
}

// editToPop is edit for a command that will take up to count elements.
func editToPop[T value.Value](c *Context, key []byte, count int) (T, error) {
	item, found := c.Slot.Edit(key)
	v, err := as[T](item.Value, found)
	if err == nil {
		if found {
			count = min(count, v.Len())
		} else {
			count = 0
		}
		c.recordConsumer(c.getLastKeyID(), key, count)
	}
	return v, err
}

func (c *Context) getArrival() value.Arrival { return value.ToArrival(c.Now) }

// setArrivalAtEnd must follow the addition of count elements to the list that was last looked up.
func (c *Context) setArrivalAtEnd(l *list.List, end list.End, count int, arrival value.Arrival) {
	if l.GetArrival(end) != arrival {
		l.SetArrival(int(end)*(l.Len()-count), count, arrival, c.getRunLimit(l))
	}
}

// getRunLimit exempts the list that was last looked up from its share of memory, if it has consumers.
func (c *Context) getRunLimit(l *list.List) int {
	if c.Queues != nil && c.Queues.HasConsumers(c.getLastKeyID()) {
		return list.MaxRunCount
	}
	return c.Keyspace.GetRunLimit(l)
}
