package queues

import (
	"sluice/router/slot"
	"sluice/shardd/store"
	"sluice/shardd/store/dict"
	"sluice/shardd/store/hash"
	"sluice/shardd/store/value"
)

// A database reads the keys of one database that this shard owns, and changes nothing.
type database struct {
	keyspace *store.Keyspace
	number   int
}

func (db database) findSlot(key []byte) slot.ID {
	if db.number == 0 {
		return slot.ForKey(key)
	}
	return slot.ForDatabase(db.number)
}

func (db database) makeKeyID(key []byte) KeyID { return MakeKeyID(db.findSlot(key), dict.Hash(key)) }

func (db database) getKind(key []byte) value.Kind {
	item, _ := db.keyspace.Peek(db.findSlot(key), key)
	return item.Kind
}

// getValue returns nil for a string or a missing key.
func (db database) getValue(key []byte) value.Value {
	item, _ := db.keyspace.Peek(db.findSlot(key), key)
	return item.Value
}

// hasField reports whether a hash has a field that is neither empty nor "0".
func (db database) hasField(key []byte, field string) bool {
	h, isHash := db.getValue(key).(*hash.Hash)
	if !isHash {
		return false
	}
	content, _ := h.Get([]byte(field))
	return len(content) > 0 && string(content) != "0"
}
