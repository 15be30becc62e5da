package command

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"slices"

	"sluice/shardd/store/hash"
	"sluice/shardd/store/list"
	"sluice/shardd/store/set"
	"sluice/shardd/store/value"
	"sluice/shardd/store/zset"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{
		"sort":    func(c *Context) error { return sortKey(c, true) },
		"sort_ro": func(c *Context) error { return sortKey(c, false) },
	})
}

const (
	errSortScore resp.Error = "ERR One or more scores can't be converted into double"
	errHugeSort  resp.Error = "ERR the patterns of SORT would fetch more than 1 GiB"

	// A pattern can repeat one value for each element, so a small command could ask for any amount.
	maxFetched    = 1 << 30
	fetchOverhead = 8
)

// A sorter is one run of SORT.
type sorter struct {
	*Context
	sortOptions

	entries []sortEntry
	texts   []byte // copies, since a lookup may expire a key and so move others
	key     []byte // scratch
	fetched int
}

// A sortEntry locates an element in texts, and after it its ALPHA weight.
type sortEntry struct {
	rank       uint64 // decides most comparisons alone
	at         int
	size       int32
	weightSize int32 // -1 if the weight's key is missing
}

func sortKey(c *Context, mayStore bool) error {
	s := sorter{Context: c}
	s.isConfinedToNamedKeys = c.CanReadAnyKey != nil && !c.CanReadAnyKey(c.Args)
	if err := s.parse(c.Args[2:], mayStore, c.Slot.ID); err != nil {
		return err
	}
	if item, found := c.find(c.Args[1]); found {
		if item.Kind != value.List && item.Kind != value.Set && item.Kind != value.SortedSet {
			return ErrWrongType
		}
		if err := s.arrange(item.Value); err != nil {
			return err
		}
	}
	if len(s.entries)*len(s.gets) > maxFetched/fetchOverhead {
		return errHugeSort
	}
	if s.storing {
		return s.store()
	}
	c.Array(len(s.entries) * max(1, len(s.gets)))
	return s.results(func(text []byte, found bool) {
		if found {
			c.Bulk(text)
		} else {
			c.Null()
		}
	})
}

// arrange leaves in entries the elements that LIMIT selects, in order.
func (s *sorter) arrange(v value.Value) error {
	members, isSet := v.(*set.Set)
	// A set has no order of its own, so one is made where it might be kept.
	if s.unsorted && isSet && (s.storing || s.InScript) {
		s.unsorted, s.alpha, s.weighed = false, true, false
	}
	from, to := s.window(v.Len())
	if s.unsorted {
		backwards := s.descending && !isSet
		if backwards {
			from, to = v.Len()-to, v.Len()-from
		}
		err := s.collect(v, from, to)
		if backwards {
			slices.Reverse(s.entries)
		}
		return err
	}
	if err := s.collect(v, 0, v.Len()); err != nil {
		return err
	}
	sortFirst(s.entries, to, s.order(isSet && !members.Packed()))
	s.entries = s.entries[from:to]
	return nil
}

// collect makes entries of the elements between two positions.
func (s *sorter) collect(v value.Value, from, to int) (scoreErr error) {
	if from == to {
		return nil
	}
	s.entries, s.texts = make([]sortEntry, 0, to-from), make([]byte, 0, 16*(to-from))
	if s.weighed || len(s.gets) > 0 {
		s.key = make([]byte, 0, 64)
	}
	for element := range elementsFrom(v, from) {
		e := sortEntry{at: len(s.texts), size: int32(len(element))}
		s.keep(element)
		if !s.unsorted {
			if err := s.weigh(&e, element); errors.Is(err, errSortScore) {
				scoreErr = err // Redis still looks up the other weights, which shows in its events
			} else if err != nil {
				return err
			}
		}
		if s.entries = append(s.entries, e); len(s.entries) == to-from {
			break
		}
	}
	return scoreErr
}

// keep doubles the room, as append's smaller steps would copy a large collection five times.
func (s *sorter) keep(text []byte) {
	if len(text) > cap(s.texts)-len(s.texts) {
		s.texts = slices.Grow(s.texts, len(s.texts)+len(text))
	}
	s.texts = append(s.texts, text...)
}

func elementsFrom(v value.Value, from int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		switch v := v.(type) {
		case *list.List:
			v.From(from)(yield)
		case *zset.Set:
			v.Range(from, v.Len(), false)(func(member []byte, _ float64) bool { return yield(member) })
		case *set.Set:
			v.All()(func(member []byte) bool { from--; return from >= 0 || yield(member) })
		}
	}
}

// weigh ranks an element by its number, or by the first bytes of its text.
func (s *sorter) weigh(e *sortEntry, element []byte) (err error) {
	weight, found := element, true
	if s.weighed {
		if weight, found, err = s.fetch(&s.by, element); err != nil {
			return err
		}
	}
	switch {
	case !s.alpha:
		e.rank, err = numberRank(weight)
	case !found:
		e.weightSize = -1
	default:
		if !s.storing { // Redis then compares C strings
			weight = resp.BeforeNUL(weight)
		}
		var prefix [8]byte
		copy(prefix[:], weight)
		e.rank, e.weightSize = binary.BigEndian.Uint64(prefix[:]), int32(len(weight))
		if s.weighed {
			s.keep(weight)
		}
	}
	if s.descending {
		e.rank = ^e.rank
	}
	return err
}

// numberRank maps numbers to integers in the same order. An empty text is 0.
func numberRank(text []byte) (uint64, error) {
	const sign, leastNormal = 1 << 63, 0x1p-1022
	var f float64
	if n, ok := resp.ParseInt(text); ok {
		f = float64(n)
	} else if text = resp.BeforeNUL(text); len(text) > 0 {
		f, ok = resp.ParseFloat(bytes.TrimLeft(text, " \t\n\v\f\r"))
		if !ok || f != 0 && math.Abs(f) < leastNormal {
			return 0, errSortScore
		}
	}
	if f < 0 {
		return ^math.Float64bits(f), nil
	}
	return math.Float64bits(f) | sign, nil
}

// order leaves equal weights in the collection's order. A hash table's order
// might differ in a replay, so there the elements themselves decide.
func (s *sorter) order(hashed bool) func(a, b sortEntry) int {
	direction := 1
	if s.descending {
		direction = -1
	}
	return func(a, b sortEntry) int {
		if a.rank != b.rank {
			return cmp.Compare(a.rank, b.rank)
		}
		order := 0
		if s.alpha {
			order = cmp.Or(bytes.Compare(s.weight(a), s.weight(b)), cmp.Compare(a.weightSize, b.weightSize))
		}
		if order == 0 && (!s.alpha || hashed) {
			order = bytes.Compare(s.element(a), s.element(b))
		}
		return cmp.Or(direction*order, a.at-b.at, int(a.size-b.size))
	}
}

func (s *sorter) element(e sortEntry) []byte { return s.texts[e.at : e.at+int(e.size)] }

func (s *sorter) weight(e sortEntry) []byte {
	if s.weighed {
		e.at += int(e.size)
	}
	return s.texts[e.at : e.at+int(max(0, e.weightSize))]
}

// fetch returns what a pattern gives for an element, valid until the next fetch.
func (s *sorter) fetch(p *sortPattern, element []byte) (text []byte, found bool, err error) {
	switch {
	case p.self:
		text, found = element, true
	case p.hasStar:
		s.key = append(append(append(s.key[:0], p.before...), element...), p.after...)
		item, _ := s.find(s.key)
		if h, isHash := item.Value.(*hash.Hash); isHash && p.field != nil {
			text, found = h.Get(p.field)
		} else if item.Kind == value.String && p.field == nil {
			text, found = item.Str, true
		}
	}
	if s.fetched += fetchOverhead + len(text); s.fetched > maxFetched {
		return nil, false, errHugeSort
	}
	return text, found, nil
}

// results gives each element, or what the GET patterns fetch for it.
func (s *sorter) results(give func(text []byte, found bool)) error {
	for _, e := range s.entries {
		if len(s.gets) == 0 {
			give(s.element(e), true)
		}
		for i := range s.gets {
			text, found, err := s.fetch(&s.gets[i], s.element(e))
			if err != nil {
				return err
			}
			give(text, found)
		}
	}
	return nil
}

func (s *sorter) store() error {
	sorted := list.New()
	if err := s.results(func(text []byte, _ bool) { sorted.Push(list.Right, text) }); err != nil {
		sorted.Release()
		return err
	}
	return s.storeResult(s.destination, sorted, listEvent, "sortstore")
}
