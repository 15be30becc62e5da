package wait

import (
	"bytes"
	"hash/maphash"
	"iter"

	"sluice/router/slot"
)

// A key is a name in a slot that somebody waits on.
type key[R any] struct {
	slot     slot.ID
	queued   bool // in the ready list
	serving  bool
	name     []byte
	lines    []*line[R]
	waiters  int
	lastTurn uint64 // of the last waiter to join

	hash    uint64
	collide *key[R] // the next key with this hash
}

// A keyIndex finds keys by name. It maps hashes, because a map of strings would
// allocate on every hand-off that empties a line.
type keyIndex[R any] struct {
	seed   maphash.Seed
	byHash map[uint64]*key[R]
	count  int
	spare  spares[key[R]]
}

func newKeyIndex[R any]() keyIndex[R] {
	return keyIndex[R]{seed: maphash.MakeSeed(), byHash: map[uint64]*key[R]{}}
}

func (x *keyIndex[R]) hash(slot slot.ID, name []byte) uint64 {
	return maphash.Bytes(x.seed, name) + uint64(slot)
}

func (x *keyIndex[R]) find(slot slot.ID, name []byte) *key[R] {
	if x.count == 0 {
		return nil
	}
	return x.byHash[x.hash(slot, name)].orCollider(slot, name)
}

func (k *key[R]) orCollider(slot slot.ID, name []byte) *key[R] {
	for k != nil && (k.slot != slot || !bytes.Equal(k.name, name)) {
		k = k.collide
	}
	return k
}

func (x *keyIndex[R]) findOrAdd(slot slot.ID, name []byte) *key[R] {
	hash := x.hash(slot, name)
	first := x.byHash[hash]
	if k := first.orCollider(slot, name); k != nil {
		return k
	}
	k := x.spare.get()
	k.slot, k.name, k.hash, k.collide = slot, append(k.name, name...), hash, first
	x.byHash[hash] = k
	x.count++
	return k
}

func (x *keyIndex[R]) dropIfUnused(k *key[R]) {
	if k.waiters > 0 || k.queued || k.serving {
		return
	}
	switch prev := x.byHash[k.hash]; {
	case prev != k:
		for prev.collide != k {
			prev = prev.collide
		}
		prev.collide = k.collide
	case k.collide != nil:
		x.byHash[k.hash] = k.collide
	default:
		delete(x.byHash, k.hash)
	}
	x.count--
	k.name, k.collide = trim(k.name), nil
	x.spare.put(k)
}

func (x *keyIndex[R]) all() iter.Seq[*key[R]] {
	return func(yield func(*key[R]) bool) {
		for _, k := range x.byHash {
			for ; k != nil; k = k.collide {
				if !yield(k) {
					return
				}
			}
		}
	}
}
