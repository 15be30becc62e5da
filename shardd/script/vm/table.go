package vm

import (
	"iter"
	"math"
)

// A Table has an array part and a hash part with coalesced chaining. Hash
// functions, collision handling and part sizes are those of Redis's Lua, because
// they determine the order of pairs and the length of a table with holes.
type Table struct {
	array     []Value
	nodes     []node // the length is 0 or a power of two
	metatable *Table
	header
	freeLimit  int32 // no node at or above this index is free
	cursor     int32 // index of the node that Next returned last
	frozen     bool
	hasBarrier bool // see Heap
}

// A node whose value is nil keeps its key, so that a traversal can continue from it.
type node struct {
	key, value Value
	next       int32 // 1 + index of the next node in the chain, or 0
}

// A header is common to tables, functions and threads.
type header struct {
	id   uint32 // replaces the address in hashes and tostring, which keeps runs deterministic
	mark uint32 // the last measurement that reached the object
}

const errReadOnly = "Attempt to modify a readonly table"

func hashString(s string) uint32 {
	hash := uint32(len(s))
	for i := len(s) - 1; i >= 0; i-- {
		hash ^= hash<<5 + hash>>2 + uint32(s[i])
	}
	return hash
}

func (v Value) getHeader() *header {
	switch v.Kind() {
	case KindTable:
		return &v.Table().header
	case KindFunction:
		return &v.Function().header
	case KindThread:
		return &v.Thread().header
	}
	return nil
}

// getChainIndex returns the index of the node at which the chain for key starts. A string key must be hashed.
func (t *Table) getChainIndex(key Value) int {
	mask := uint32(len(t.nodes) - 1)
	switch key.Kind() {
	case KindString, KindBool:
		return int(key.getHash() & mask)
	case KindNumber:
		if key.Float() == 0 {
			return 0
		}
		return int((uint32(key.bits) + uint32(key.bits>>32)) % (mask | 1))
	case KindNil, KindUserdata:
		return 0
	}
	return int(key.getHeader().id & mask)
}

// hashKey returns key with its hash, if it is a string.
func (m *Machine) hashKey(key Value) Value {
	if key.bits&(kindMask|hashedFlag) != uint64(KindString) || key.IsNumber() {
		return key
	}
	m.budget -= len(key.Text())
	return key.withHash()
}

// findNode returns the index of the node with key, or -1. A string key must be hashed.
func (m *Machine) findNode(t *Table, key Value) int {
	if len(t.nodes) == 0 {
		return -1
	}
	isZero := key.IsNumber() && key.Float() == 0
	for i := t.getChainIndex(key); i >= 0; i = int(t.nodes[i].next) - 1 {
		m.budget--
		if other := t.nodes[i].key; other == key || (other.bits == key.bits || isZero) && m.isRawEqual(other, key) {
			return i
		}
	}
	return -1
}

func (m *Machine) isRawEqual(a, b Value) bool {
	m.budget -= min(len(a.Text()), len(b.Text())) / bytesPerWork
	return RawEqual(a, b)
}

// findElement returns the slot of the array part for key, or nil.
func (t *Table) findElement(key Value) *Value {
	if i := int(key.Float()); key.IsNumber() && uint(i-1) < uint(len(t.array)) && float64(i) == key.Float() {
		return &t.array[i-1]
	}
	return nil
}

// RawGet is rawget.
func (m *Machine) RawGet(t *Table, key Value) Value {
	if slot := t.findElement(key); slot != nil {
		return *slot
	}
	if len(t.nodes) > 0 {
		if i := m.findNode(t, m.hashKey(key)); i >= 0 {
			return t.nodes[i].value
		}
	}
	return Nil
}

// GetInt is rawget with an integer key.
func (m *Machine) GetInt(t *Table, i int) Value {
	if uint(i-1) < uint(len(t.array)) {
		return t.array[i-1]
	}
	return m.RawGet(t, Int(i))
}

// RawSet is rawset.
func (m *Machine) RawSet(t *Table, key, v Value) { *m.getWritableSlot(t, key) = v }

// SetInt is rawset with an integer key.
func (m *Machine) SetInt(t *Table, i int, v Value) {
	if uint(i-1) < uint(len(t.array)) && !t.hasBarrier {
		t.array[i-1] = v
	} else {
		m.RawSet(t, Int(i), v)
	}
}

// SetField is rawset with a string key.
func (m *Machine) SetField(t *Table, name string, v Value) { m.RawSet(t, String(name), v) }

// getWritableSlot returns the slot for key, and adds the key if it is absent.
func (m *Machine) getWritableSlot(t *Table, key Value) *Value {
	m.checkWritable(t)
	if slot := t.findElement(key); slot != nil {
		return slot
	}
	if key.IsNil() {
		m.current.raise("table index is nil")
	}
	if key.IsNumber() && math.IsNaN(key.Float()) {
		m.current.raise("table index is NaN")
	}
	key = m.hashKey(key)
	if i := m.findNode(t, key); i >= 0 {
		return &t.nodes[i].value
	}
	if slot := m.insertNode(t, key); slot != nil {
		return slot
	}
	m.rehash(t, key)
	return m.insertKey(t, key)
}

func (m *Machine) checkWritable(t *Table) {
	if t.frozen {
		m.current.raise(errReadOnly)
	}
	if t.hasBarrier {
		m.triggerBarrier(&t.hasBarrier)
	}
}

// insertKey adds an absent key to a table that has capacity for it.
func (m *Machine) insertKey(t *Table, key Value) *Value {
	if slot := t.findElement(key); slot != nil {
		return slot
	}
	return m.insertNode(t, key)
}

// insertNode adds an absent key to the hash part. It returns nil if that is full.
func (m *Machine) insertNode(t *Table, key Value) *Value {
	if len(t.nodes) == 0 {
		return nil
	}
	index := t.getChainIndex(key)
	target := &t.nodes[index]
	if !target.value.IsNil() {
		free := t.takeFreeNode()
		if free < 0 {
			return nil
		}
		if previous := t.getChainIndex(target.key); previous == index {
			t.nodes[free].next, target.next = target.next, free+1
			target = &t.nodes[free]
		} else { // the occupant belongs to another chain, so it moves
			for int(t.nodes[previous].next) != index+1 {
				previous = int(t.nodes[previous].next) - 1
				m.budget--
			}
			t.nodes[previous].next = free + 1
			t.nodes[free], *target = *target, node{}
		}
	}
	target.key = key
	return &target.value
}

func (t *Table) takeFreeNode() int32 {
	for t.freeLimit > 0 {
		if t.freeLimit--; t.nodes[t.freeLimit].key.IsNil() {
			return t.freeLimit
		}
	}
	return -1
}

// GetLength is the operator # on a table: a binary search for a non-nil element that is followed by nil.
func (m *Machine) GetLength(t *Table) int {
	var low int
	high := len(t.array)
	if high > 0 && t.array[high-1].IsNil() {
		return t.searchArrayBorder()
	}
	if len(t.nodes) == 0 {
		return high
	}
	for low, high = high, high+1; !m.GetInt(t, high).IsNil(); {
		if low, high = high, 2*high; high > math.MaxInt32-2 {
			for low = 0; !m.GetInt(t, low+1).IsNil(); {
				low++
			}
			return low
		}
	}
	for high-low > 1 {
		if middle := (low + high) / 2; m.GetInt(t, middle).IsNil() {
			high = middle
		} else {
			low = middle
		}
	}
	return low
}

func (t *Table) searchArrayBorder() int {
	array := t.array
	low, high := uint(0), uint(len(array))
	for high-low > 1 {
		if middle := (low + high) / 2; array[middle-1].IsNil() {
			high = middle
		} else {
			low = middle
		}
	}
	return int(low)
}

// Next is next. The key that it returns is nil at the end.
func (m *Machine) Next(t *Table, key Value) (nextKey, v Value) {
	position := 0
	switch {
	case key.IsNil():
	case t.findElement(key) != nil:
		position = int(key.Float())
	case int(t.cursor) < len(t.nodes) && t.nodes[t.cursor].key == key:
		position = len(t.array) + int(t.cursor) + 1
	default:
		i := m.findNode(t, m.hashKey(key))
		if i < 0 {
			Throw(String("invalid key to 'next'"))
		}
		position = len(t.array) + i + 1
	}
	nextKey, v, end := t.scan(position)
	m.budget -= end - position
	t.cursor = int32(max(end-len(t.array)-1, 0))
	return nextKey, v
}

// scan returns the first entry at or after position, counting the array part and then the nodes, and the position after it.
func (t *Table) scan(position int) (key, v Value, end int) {
	for ; position < len(t.array); position++ {
		if v := t.array[position]; !v.IsNil() {
			return Int(position + 1), v, position + 1
		}
	}
	for ; position-len(t.array) < len(t.nodes); position++ {
		if n := &t.nodes[position-len(t.array)]; !n.value.IsNil() {
			return n.key, n.value, position + 1
		}
	}
	return Nil, Nil, position
}

// Pairs yields the keys and values of t in the order of Next.
func (m *Machine) Pairs(t *Table) iter.Seq2[Value, Value] {
	return func(yield func(key, v Value) bool) {
		for position := 0; ; {
			key, v, end := t.scan(position)
			if m.AddWork(2 + end - position); key.IsNil() || !yield(key, v) {
				return
			}
			position = end
		}
	}
}

// GetElements returns the array part of t: the slots of the keys from 1 up. It is valid until a key is added.
// The caller may only move values within it, since it has no write barrier.
func (t *Table) GetElements() []Value { return t.array }

// HasHashPart reports whether t may have keys outside of its array part.
func (t *Table) HasHashPart() bool { return len(t.nodes) > 0 }

// Freeze makes t and the tables in it read-only. They must have no array part.
func (m *Machine) Freeze(t *Table) {
	if t.frozen {
		return
	}
	t.frozen = true
	for i := range t.nodes {
		if inner := t.nodes[i].value.Table(); inner != nil {
			m.Freeze(inner)
		}
	}
}

// IsFrozen reports whether t is read-only.
func (t *Table) IsFrozen() bool { return t.frozen }

// SetMetatable sets the metatable of t; nil removes it.
func (m *Machine) SetMetatable(t, metatable *Table) {
	m.checkWritable(t)
	t.metatable = metatable
}
