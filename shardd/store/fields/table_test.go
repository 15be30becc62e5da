package fields

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sluice/shardd/store/value"
)

type model struct {
	order []string
	vals  map[string]string
}

func (m model) clone() model { return model{slices.Clone(m.order), maps.Clone(m.vals)} }

func (m model) check(t *rapid.T, table *Table) {
	got := model{vals: map[string]string{}}
	for key, val := range table.Pairs {
		if found, ok := table.Get(key); !ok || !bytes.Equal(found, val) {
			t.Fatalf("Get(%q) = %q, want %q", key, found, val)
		}
		got.order, got.vals[string(key)] = append(got.order, string(key)), string(val)
	}
	if table.Len() != len(m.order) || !maps.Equal(got.vals, m.vals) || (table.Packed() && !slices.Equal(got.order, m.order)) {
		t.Fatalf("got %q, want %q", got, m)
	}
}

func (m *model) change(t *rapid.T, table *Table, key, val string, deletes bool) {
	_, had := m.vals[key]
	if deletes {
		if table.Delete([]byte(key)) != had {
			t.Fatalf("Delete(%q) = %v", key, !had)
		}
		delete(m.vals, key)
		m.order = slices.DeleteFunc(m.order, func(k string) bool { return k == key })
		return
	}
	m.vals[key] = val
	if at := len(val) % (len(m.order) + 1); !had && table.Packed() && len(key)%2 == 0 {
		table.Insert(at, []byte(key), []byte(val))
		m.order = slices.Insert(m.order, at, key)
	} else if table.Set([]byte(key), []byte(val)) == had {
		t.Fatalf("Set(%q) = %v", key, had)
	} else if !had {
		m.order = append(m.order, key)
	}
}

func decode(t interface{ Fatal(...any) }, e value.Encoder) *Table {
	defer e.Close()
	table := new(Table)
	for last := false; !last; {
		var chunk []byte
		chunk, last = e.Next(nil)
		if _, err := table.Decode(chunk); err != nil {
			t.Fatal(err)
		}
		clear(chunk)
	}
	return table
}

func TestTableMatchesModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		keys, longest := []int{5, 60, 900}[r.IntN(3)], []int{3, 200, 3000}[r.IntN(3)]
		table, m := new(Table), model{vals: map[string]string{}}
		for range 8 {
			frozen, wasPacked, encoder, copied := m.clone(), table.Packed(), table.Encode(false), table.Copy()
			deletes := r.Float64() * r.Float64()
			for range r.IntN(keys) {
				m.change(t, table, fmt.Sprint(r.IntN(keys)), strings.Repeat(fmt.Sprint(r.IntN(10)), r.IntN(longest)), r.Float64() < deletes)
			}
			m.check(t, table)
			frozen.check(t, &copied)
			reloads := r.IntN(3) == 0
			if reloads {
				table.Reset()
			}
			loaded := decode(t, encoder)
			if frozen.check(t, loaded); loaded.Packed() != wasPacked {
				t.Fatal("loading changed the form")
			}
			if reloads {
				table, m = loaded, frozen
			}
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("\x01\x01a\x02bc\x00\x00"))
	f.Add([]byte("\x02\x01\x09\x01a\x02bc"))
	f.Fuzz(func(t *testing.T, chunk []byte) {
		var table Table
		if _, err := table.Decode(chunk); err != nil {
			return
		}
		for key := range decode(t, table.Encode(true)).Pairs {
			if !table.Delete(key) {
				t.Fatalf("%q is not found", key)
			}
		}
		if table.Len() != 0 {
			t.Fatalf("%d pairs were not encoded", table.Len())
		}
	})
}
