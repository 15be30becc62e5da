package store

import (
	"hash/maphash"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sluice/router/slot"
	"sluice/shardd/store/hash"
	"sluice/shardd/store/list"
	"sluice/shardd/store/stream"
	"sluice/shardd/store/value"
	"sluice/shardd/store/zset"
)

// A captureModel changes large values of every encoder while several captures are open.
type captureModel struct {
	*rand.Rand
	t      *testing.T
	keys   *Keyspace
	open   []*openCapture
	output maphash.Hash
	lastID uint64
}

type openCapture struct {
	*Capture
	expected map[address]string
	loaded   *Keyspace
}

// describeSlots returns the contents of each key, without using an Encoder.
func describeSlots(k *Keyspace, slots *slot.Set) map[address]string {
	contents := map[address]string{}
	for _, id := range modelSlots {
		if slots.Has(id) {
			for key, r := range k.Slot(id).keys.Records {
				contents[address{id, string(key)}] = string(appendContents(slices.Clone(r.Val), r.Object))
			}
		}
	}
	return contents
}

func appendContents(dst []byte, object value.Value) []byte {
	switch v := object.(type) {
	case *text:
		dst = append(dst, v.bytes...)
	case *list.List:
		for element := range v.From(0) {
			dst = append(dst, element...)
		}
	case *hash.Hash:
		for field, val := range v.Pairs {
			dst = append(append(dst, field...), val...)
		}
	case *zset.Set:
		for i := range modelMemberCount {
			if score, ok := v.Score(memberName(i)); ok {
				dst = strconv.AppendInt(append(dst, memberName(i)...), int64(score), 10)
			}
		}
		dst = strconv.AppendInt(dst, int64(v.Len()), 10)
	case *stream.Stream:
		v.Ascend(stream.ID{}, v.LastID, func(e stream.Entry) bool {
			dst = strconv.AppendUint(dst, e.ID.Ms, 10)
			return true
		})
	}
	return dst
}

const modelMemberCount = 1000

func memberName(i int) []byte { return []byte(strconv.Itoa(i) + strings.Repeat("m", 200)) }

func editValue[V value.Value](s *Slot, key string, create func() V, edit func(V)) {
	if item, found := s.Edit([]byte(key)); found {
		edit(item.Value.(V))
		s.Changed([]byte(key))
		return
	}
	v := create()
	if edit(v); v.Len() > 0 {
		s.SetValue([]byte(key), v, 0)
	}
}

func (m *captureModel) write(s *Slot, kind int, remove bool) {
	member := memberName(m.IntN(modelMemberCount))
	switch kind {
	case 0:
		if s.SetString(member, member[:m.IntN(20)], 0); remove {
			s.Delete(member)
		}
	case 1:
		from := m.IntN(3 * value.ChunkSize)
		copy(s.EditString([]byte("text"), from, from+len(member))[from:], member)
	case 2:
		editValue(s, "list", list.New, func(l *list.List) {
			if remove && l.Len() > 0 {
				l.Drop(list.End(m.IntN(2)), 1)
			} else {
				l.Insert(m.IntN(l.Len()+1), member)
			}
		})
	case 3:
		editValue(s, "hash", hash.New, func(h *hash.Hash) {
			if h.Spread(); remove {
				h.Delete(member)
			} else {
				h.Fields().Set(member, []byte{byte(m.Uint32())})
			}
		})
	case 4:
		editValue(s, "zset", zset.New, func(z *zset.Set) {
			if remove {
				z.Remove(member)
			} else {
				z.Add(member, float64(m.IntN(100)))
			}
		})
	case 5:
		editValue(s, "stream", stream.New, func(x *stream.Stream) {
			if m.lastID++; remove {
				x.Delete(stream.ID{Ms: m.Uint64N(m.lastID)})
			} else {
				x.Add(stream.ID{Ms: m.lastID}, [][]byte{member, member})
			}
		})
	}
}

func (m *captureModel) beginCapture() {
	slots := new(slot.Set)
	for _, id := range modelSlots {
		if m.IntN(5) > 0 {
			slots.Add(id)
		}
	}
	m.open = append(m.open, &openCapture{m.keys.Capture(slots), describeSlots(m.keys, slots), New()})
}

func (m *captureModel) stepCapture(i, budget int, abandon bool) {
	c := m.open[i]
	chunk, done := c.Next(nil, budget)
	_, _ = m.output.Write(chunk) // never fails
	if err := c.loaded.Load(chunk); err != nil {
		m.t.Fatal(err)
	}
	if done && !maps.Equal(describeSlots(c.loaded, everySlot()), c.expected) {
		m.t.Fatal("a capture differs from the keyspace at its beginning")
	}
	if done || abandon {
		c.Close()
		m.open = slices.Delete(m.open, i, i+1)
	}
}

func (m *captureModel) run(maxOpen int) (digest uint64) {
	for range 150 {
		s, kind, removalPercent := m.keys.Slot(modelSlots[m.IntN(2)]), m.IntN(6), []int{0, 0, 30, 100}[m.IntN(4)]
		for range m.IntN([]int{10, 1000}[m.IntN(2)]) {
			m.write(s, kind, m.IntN(100) < removalPercent)
		}
		if m.IntN(60) == 0 {
			s.Clear()
		}
		if len(m.open) < maxOpen && m.IntN(3) == 0 {
			m.beginCapture()
		}
		if len(m.open) > 0 {
			m.stepCapture(m.IntN(len(m.open)), m.IntN(2*value.ChunkSize), m.IntN(30) == 0)
		}
	}
	for len(m.open) > 0 {
		m.stepCapture(0, 1<<20, false)
	}
	return m.output.Sum64()
}

func TestConcurrentCapturesAreExactAndDeterministic(t *testing.T) {
	hashSeed := maphash.MakeSeed()
	for seed := range uint64(4) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			var digests [2]uint64
			for i := range digests {
				m := &captureModel{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, keys: newOwner()}
				m.output.SetSeed(hashSeed)
				digests[i] = m.run(2 + 3*int(seed))
			}
			if digests[0] != digests[1] {
				t.Fatal("the same history gave different chunks")
			}
		})
	}
}
