package command

import (
	"encoding/binary"
	"errors"
	"fmt"

	"sluice/shardd/store"
	"sluice/shardd/store/dict"
	"sluice/shardd/store/list"
	"sluice/shardd/store/value"
)

// A command that searches is journaled as a binary effect, so that replay does
// not search again. No command starts with these tags, and only ApplyEffect reads
// them, so a client cannot send one. This is a stored format:
//
//	effect = tagListRemove field(key) { uvarint(index - previous index) }
//	       | tagListInsert field(key) uvarint(index) element
//	       | tagStore (the records of store.AppendKey)
//	field  = uvarint(length) bytes
const (
	tagListRemove byte = 1 + iota
	tagListInsert
	tagStore
)

const (
	// A larger result of a STORE form is journaled as its command, which keeps the batch small.
	maxStoredEffectSize = 1 << 20
	maxKeptIndexCount   = 1 << 10
)

var errMalformedEffect = errors.New("the effect is malformed or does not match the data")

// journalListRemove takes ascending indexes.
func (c *Context) journalListRemove(key []byte, indexes []int) {
	c.Effect = dict.AppendField(append(c.Effect[:0], tagListRemove), key)
	previous := 0
	for _, index := range indexes {
		c.Effect, previous = binary.AppendUvarint(c.Effect, uint64(index-previous)), index
	}
}

func (c *Context) journalListInsert(key []byte, index int, element []byte) {
	c.Effect = dict.AppendField(append(c.Effect[:0], tagListInsert), key)
	c.Effect = append(binary.AppendUvarint(c.Effect, uint64(index)), element...)
}

func (c *Context) journalStore(key []byte, result value.Value) {
	if result.Size() <= maxStoredEffectSize {
		c.Effect = store.AppendKey(append(c.Effect[:0], tagStore), key, result)
	}
}

// IsBinaryEffect reports whether a journaled Outcome.Effect is for ApplyEffect, and not a command.
func IsBinaryEffect(body []byte) bool {
	return len(body) > 0 && tagListRemove <= body[0] && body[0] <= tagStore
}

// ApplyEffect replays a binary effect, at the keyspace's time.
func ApplyEffect(slot *store.Slot, effect []byte) error {
	if effect[0] == tagStore {
		return slot.LoadKey(effect[1:])
	}
	key, rest, ok := dict.CutField(effect[1:])
	item, _ := slot.Edit(key)
	l, isList := item.Value.(*list.List)
	switch {
	case !ok || !isList:
		ok = false
	case effect[0] == tagListRemove:
		ok = applyListRemove(l, rest)
	default:
		ok = applyListInsert(slot.GetKeyspace(), l, rest)
	}
	if !ok {
		return fmt.Errorf("%w: tag %d, key %.100q", errMalformedEffect, effect[0], key)
	}
	slot.Changed(key)
	return nil
}

func applyListRemove(l *list.List, distances []byte) (ok bool) {
	indexes := make([]int, 0, 8)
	for index := 0; len(distances) > 0; {
		distance, n := binary.Uvarint(distances)
		if n <= 0 || distance >= uint64(l.Len()-index) || distance == 0 && len(indexes) > 0 {
			return false
		}
		index += int(distance)
		indexes, distances = append(indexes, index), distances[n:]
	}
	l.RemoveAt(indexes)
	return true
}

func applyListInsert(keyspace *store.Keyspace, l *list.List, encoded []byte) (ok bool) {
	index, n := binary.Uvarint(encoded)
	if ok = n > 0 && index <= uint64(l.Len()); ok {
		l.Insert(int(index), encoded[n:])
		l.SetArrival(int(index), 1, value.ToArrival(keyspace.Now), keyspace.GetRunLimit(l))
	}
	return ok
}
