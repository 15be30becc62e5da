package hash

import (
	"bytes"
	"fmt"
	"testing"

	"sluice/e2e/allocs"
)

var (
	jobFields = bytes.Fields([]byte("name data opts timestamp delay priority processedOn ats atm returnvalue finishedOn"))
	jobData   = bytes.Repeat([]byte("x"), 300)
)

func newJob() *Hash {
	h := New()
	for i, field := range jobFields {
		if i == 1 {
			h.Set(field, jobData)
		} else {
			h.Set(field, jobData[:13])
		}
	}
	return h
}

func TestJobIsSmallAndMakesNoGarbage(t *testing.T) {
	if h := newJob(); !h.Packed() || h.Size() > 720 {
		t.Errorf("a job of 520 bytes takes %d", h.Size())
	}
	if allocations := allocs.PerRun(t, 100, func() { newJob().Release() }); allocations != 0 {
		t.Errorf("%v allocations for each job", allocations)
	}
}

func TestFormSurvivesCopyingAndLoading(t *testing.T) {
	for _, tt := range []struct {
		fields, size int
		packed       bool
		encoding     string
	}{
		{512, 64, true, "listpack"},
		{513, 1, false, "hashtable"},
		{1, 65, true, "hashtable"},
		{65, 65, false, "hashtable"},
		{1, 20000, false, "hashtable"},
	} {
		h, loaded := New(), New()
		for i := range tt.fields {
			h.Set(fmt.Appendf(nil, "%064d", i), make([]byte, tt.size))
		}
		e := h.Clone().Freeze()
		for last := false; !last; {
			var chunk []byte
			chunk, last = e.Next(nil)
			if err := loaded.Load(chunk); err != nil {
				t.Fatal(err)
			}
		}
		e.Close()
		if loaded.Len() != tt.fields || loaded.Packed() != tt.packed || loaded.Encoding() != tt.encoding {
			t.Errorf("%+v: got %d fields, packed %v, as %s", tt, loaded.Len(), loaded.Packed(), loaded.Encoding())
		}
	}
}

func BenchmarkJob(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		h := newJob()
		for _, field := range jobFields {
			h.Get(field)
		}
		h.Release()
	}
}
