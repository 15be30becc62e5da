package store

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sluice/router/slot"
	"sluice/shardd/store/dict"
	"sluice/shardd/store/list"
	"sluice/shardd/store/value"
)

type address struct {
	slot slot.ID
	key  string
}

// A content is a string or a list. It is never changed in place.
type content struct {
	str     string
	list    []string
	expires int64
}

// A world is what a keyspace should hold, expired keys included.
type world map[address]content

var modelSlots = []slot.ID{0, 7, slot.ForDatabase(1)}

func contentOf(r dict.Record) content {
	item := Item{Kind: kindOf(r), Str: r.Val, Value: r.Object, Expires: r.Expires}
	if t, isText := r.Object.(*text); isText {
		item.Str, item.Value = t.bytes, nil
	}
	c := content{str: string(item.Str), expires: item.Expires}
	if l, ok := item.Value.(*list.List); ok {
		for i := range l.Len() {
			c.list = append(c.list, string(l.At(i)))
		}
	}
	return c
}

func expect(t rapid.TB, k *Keyspace, want world) {
	t.Helper()
	var keys, expiring, size, footprints int64
	for _, id := range modelSlots {
		size += k.Slot(id).Size()
		footprints += k.Slot(id).measureTimers()
		for key, r := range k.Slot(id).keys.Records {
			footprints += int64(k.Slot(id).keys.Find(key).Footprint())
			if w, ok := want[address{id, string(key)}]; !ok || !reflect.DeepEqual(contentOf(r), w) {
				t.Fatalf("key %q of slot %d is wrong or stray", key, id)
			}
			keys, expiring = keys+1, expiring+min(r.Expires, 1)
		}
	}
	if byDatabase := k.GetDatabaseSize(0) + k.GetDatabaseSize(1); footprints != size || byDatabase != size {
		t.Fatalf("the slots take %d bytes, their keys %d, and the databases %d", size, footprints, byDatabase)
	}
	keys0, expiring0 := k.Counts(0)
	keys1, expiring1 := k.Counts(1)
	if int(keys) != len(want) || keys != keys0+keys1 || expiring != expiring0+expiring1 || size != k.Size() {
		t.Fatalf("%d keys of %d; totals are %d keys, %d expiring of %d, %d bytes of %d",
			keys, len(want), keys0+keys1, expiring0+expiring1, expiring, k.Size(), size)
	}
}

// A model runs a Keyspace beside a world, with a capture under way.
type model struct {
	*rand.Rand
	keys     *Keyspace
	want     world
	names    int
	longest  int
	capture  *Capture
	captured world
	loaded   *Keyspace
}

func (m *model) text() string {
	return strings.Repeat(string(rune('a'+m.IntN(26))), m.IntN([]int{10, 10, 300, m.longest}[m.IntN(4)]))
}

func (m *model) expiry() int64 { return (m.keys.Now + m.Int64N(2000)) * m.Int64N(2) }

func (m *model) write() {
	s := m.keys.Slot(modelSlots[m.IntN(len(modelSlots))])
	at, other := address{s.ID, strconv.Itoa(m.IntN(m.names))}, address{s.ID, strconv.Itoa(m.IntN(m.names))}
	key := []byte(at.key)
	m.keys.Prefetch(s.ID, key)
	m.keys.Warm()
	_, found := s.Get(key)
	c := m.want[at]
	switch op := m.IntN(8); {
	case op == 0:
		s.Delete(key)
		found = false
	case op == 1 && found:
		s.Rename(key, []byte(other.key))
		delete(m.want, at)
		at = other
	case op == 2 && found:
		c.expires = m.expiry()
		s.SetExpiry(key, c.expires)
	case op == 3 && c.list == nil:
		from, part := m.IntN(len(c.str)+2), m.text()+"!"
		copy(s.EditString(key, from, from+len(part))[from:], part)
		c.str, found = (c.str + "\x00")[:from]+part+c.str[min(from+len(part), len(c.str)):], true
	case op <= 5 && c.list != nil:
		c.list = m.editList(s, key, c.list)
		found = len(c.list) > 0
	case op == 4:
		c, found = content{list: []string{"job"}, expires: m.expiry()}, true
		s.SetValue(key, listOf(1), c.expires)
	default:
		c, found = content{str: m.text(), expires: m.expiry()}, true
		s.SetString(key, []byte(c.str), c.expires)
	}
	if m.want[at] = c; !found {
		delete(m.want, at)
	}
}

func (m *model) editList(s *Slot, key []byte, elems []string) []string {
	item, _ := s.Edit(key)
	defer s.Changed(key)
	l := item.Value.(*list.List)
	if m.IntN(3) == 0 {
		l.Drop(list.Left, 1)
		return elems[1:]
	}
	elems = append(slices.Clip(elems), m.text(), m.text())
	l.Push(list.Right, []byte(elems[len(elems)-2]))
	l.Push(list.Right, []byte(elems[len(elems)-1]))
	return elems
}

func (m *model) passTime(t *rapid.T) {
	const latest = 250
	m.keys.Now += m.Int64N(500)
	for m.keys.Expire(1 + m.IntN(100)) {
	}
	for at, c := range m.want {
		if c.expires != 0 && m.keys.Now > c.expires+latest {
			t.Fatalf("%v outlived its expiry by %d ms", at, m.keys.Now-c.expires)
		}
	}
}

func (m *model) stepCapture(t *rapid.T, budget int) {
	if m.capture == nil {
		m.capture, m.captured = m.keys.Capture(everySlot()), maps.Clone(m.want)
		clearModelSlots(m.loaded)
		return
	}
	chunk, done := m.capture.Next(nil, budget)
	if err := m.loaded.Load(chunk); err != nil {
		t.Fatal(err)
	}
	if done {
		expect(t, m.loaded, m.captured)
	}
	if done || m.IntN(20) == 0 {
		m.capture.Close()
		m.capture = nil
	}
}

func clearModelSlots(k *Keyspace) {
	for _, id := range modelSlots {
		k.Slot(id).Clear()
	}
}

func TestAgainstAMap(t *testing.T) {
	keys, loaded := newOwner(), newOwner()
	rapid.Check(t, func(t *rapid.T) {
		m := &model{Rand: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), keys: keys, loaded: loaded, want: world{}}
		m.names, m.longest = 2000, 500
		if rapid.Bool().Draw(t, "few large keys") {
			m.names, m.longest = 5, 3*value.ChunkSize
		}
		clearModelSlots(keys)
		keys.OnExpire = func(slotID slot.ID, key []byte) {
			at := address{slotID, string(key)}
			if c := m.want[at]; c.expires == 0 || c.expires >= keys.Now {
				t.Fatalf("%v expired early", at)
			}
			delete(m.want, at)
		}
		defer func() {
			if m.capture != nil {
				m.capture.Close()
			}
		}()
		for range 30 {
			for range m.IntN(10 + m.names/4) {
				m.write()
			}
			if id := modelSlots[m.IntN(len(modelSlots))]; m.IntN(10) == 0 {
				keys.Slot(id).Clear()
				maps.DeleteFunc(m.want, func(at address, _ content) bool { return at.slot == id })
			}
			m.passTime(t)
			m.stepCapture(t, m.IntN(2*value.ChunkSize))
		}
		for m.capture != nil {
			m.stepCapture(t, 1<<20)
		}
		expect(t, keys, m.want)
	})
}
