package engine

import (
	"cmp"
	"container/list"
	"slices"

	"sluice/router/command"
	"sluice/router/slot"
	"sluice/wire/link"
)

const (
	// Past maxTrackingSize the key that has been tracked the longest is invalidated.
	maxTrackingSize = 64 << 20
	// Estimates of memory, in bytes.
	trackedKeyOverhead = 160
	readerSize         = 32
)

// A trackingTable knows which clients may have cached which keys, for CLIENT TRACKING.
// It is not journaled: a proxy that loses its connection invalidates everything itself.
type trackingTable struct {
	engine *Engine
	byName map[keyName]*list.Element
	order  list.List // of *trackedKey, oldest first
	size   int

	readerCount int // summed over the keys

	hasPrefixes bool // some client tracks in BCAST mode
	isActive    bool // a change may need an invalidation
	keyIndexes  []int
}

type keyName struct {
	slotID slot.ID
	key    string
}

type trackedKey struct {
	keyName
	readers []reader // sorted by client
}

type reader struct {
	client  uint64
	session int64
}

func (k *trackedKey) getSize() int {
	return trackedKeyOverhead + len(k.key) + readerSize*len(k.readers)
}

// RefreshPrefixes must follow a subscription to link.Prefixes, and should soon follow its end.
func (e *Engine) RefreshPrefixes() {
	e.tracking.hasPrefixes = e.config.Hub.HasSubscribers(link.Prefixes)
	e.tracking.updateActivity()
}

func (t *trackingTable) updateActivity() {
	t.isActive = t.hasPrefixes || len(t.byName) > 0
	t.engine.updateExpiryDelay()
}

// rememberKeys notes that the request's client has run a command, if that only reads.
func (t *trackingTable) rememberKeys(cmd *command.Command, args [][]byte) {
	x := &t.engine.executor
	if !cmd.Is(command.ReadOnly) || cmd.Is(command.Script) || x.slotID == noSlot {
		return
	}
	t.keyIndexes = cmd.Keys(args, t.keyIndexes[:0])
	for _, index := range t.keyIndexes {
		t.addReader(x.slotID, args[index], reader{x.client, x.trackingSession})
	}
	for t.size > maxTrackingSize {
		t.invalidateReaders(t.order.Front(), 0)
	}
	t.updateActivity()
}

func (t *trackingTable) addReader(id slot.ID, key []byte, added reader) {
	element := t.byName[keyName{id, string(key)}]
	if element == nil {
		if t.byName == nil {
			t.byName = map[keyName]*list.Element{}
		}
		k := &trackedKey{keyName: keyName{id, string(key)}}
		element = t.order.PushBack(k)
		t.byName[k.keyName], t.size = element, t.size+k.getSize()
	}
	k := element.Value.(*trackedKey)
	index, found := slices.BinarySearchFunc(k.readers, added, func(a, b reader) int { return cmp.Compare(a.client, b.client) })
	if found {
		k.readers[index] = added // its worker may have a new session
	} else {
		k.readers, t.size = slices.Insert(k.readers, index, added), t.size+readerSize
		t.readerCount++
	}
}

// invalidate tells the clients that track a key of its change. author is the client that made it, or 0.
func (t *trackingTable) invalidate(id slot.ID, key []byte, author uint64) {
	x := &t.engine.executor
	if !t.isActive || x.Keyspace.Replaying {
		return
	}
	if element := t.byName[keyName{id, string(key)}]; element != nil {
		t.invalidateReaders(element, author)
	}
	if t.hasPrefixes {
		if x.InScript {
			author = 0 // as in Redis, NOLOOP with BCAST does not cover a script's writes
		}
		t.engine.publisher.addFrame(&link.Frame{Kind: link.KindInvalidate, Slot: uint16(id), Author: int64(author), Body: key})
	}
}

func (t *trackingTable) invalidateReaders(element *list.Element, author uint64) {
	k := t.remove(element)
	f := link.Frame{Kind: link.KindInvalidate, Slot: uint16(k.slotID), Author: int64(author), Body: []byte(k.key)}
	for _, r := range k.readers {
		f.Client, f.Session = r.client, r.session
		t.engine.publisher.addFrame(&f)
	}
}

func (t *trackingTable) remove(element *list.Element) *trackedKey {
	k := t.order.Remove(element).(*trackedKey)
	delete(t.byName, k.keyName)
	t.readerCount -= len(k.readers)
	if t.size -= k.getSize(); len(t.byName) == 0 {
		t.byName = nil // frees the buckets
		t.updateActivity()
	}
	return k
}

// visitSlots calls visit with each tracked key of the slots that match. visit may remove it.
func (t *trackingTable) visitSlots(matches func(slot.ID) bool, visit func(*list.Element)) {
	for element := t.order.Front(); element != nil; {
		next := element.Next()
		if matches(element.Value.(*trackedKey).slotID) {
			visit(element)
		}
		element = next
	}
}

// invalidateSlots is for slots that the shard stops serving, whose next owner does not know their readers.
func (t *trackingTable) invalidateSlots(slots *slot.Set) {
	t.visitSlots(slots.Has, func(element *list.Element) { t.invalidateReaders(element, 0) })
	t.engine.publisher.flush()
}

// invalidateDatabases has every tracking client of the databases from first to last drop its whole cache.
// author is the client whose command makes every shard do so, or 0.
func (t *trackingTable) invalidateDatabases(first, last slot.ID, author uint64) {
	t.visitSlots(func(id slot.ID) bool { return first <= id && id <= last }, func(element *list.Element) { t.remove(element) })
	f := link.Frame{Kind: link.KindFlushed, Slot: uint16(first), Author: int64(author)}
	if first.Database() != last.Database() {
		f.Slot = link.NoSlot
	}
	t.engine.publisher.addFrame(&f)
}

// invalidateLoaded is for slots whose keys have been replaced by an import.
func (t *trackingTable) invalidateLoaded(slots *slot.Set) {
	previous := -1
	for id := range slots.All() {
		if id.Database() != previous {
			previous = id.Database()
			t.engine.publisher.addFrame(&link.Frame{Kind: link.KindFlushed, Slot: uint16(id)})
		}
	}
}
