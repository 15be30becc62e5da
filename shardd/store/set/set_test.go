package set

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sluice/wire/resp"
)

func setOf(members string) *Set {
	s := New()
	for member := range strings.FieldsSeq(members) {
		s.Add([]byte(member))
	}
	return s
}

func textOf(s *Set) (text string) {
	for member := range s.All() {
		text += string(member) + " "
	}
	return text + s.Encoding()
}

func TestOrderOfSmallSets(t *testing.T) {
	for members, want := range map[string]string{
		"3 -7 10 3 2":  "-7 2 3 10 intset",
		"3 1 b a 2 b":  "1 3 b a 2 listpack",
		"2 01 1 -0 +1": "2 01 1 -0 +1 listpack",
	} {
		if got := textOf(setOf(members)); got != want {
			t.Errorf("%s: got %s, want %s", members, got, want)
		}
	}
}

func TestFilterSortsOnlyIntegers(t *testing.T) {
	s := setOf("a 3 1 b")
	for dropped, want := range map[string]string{"a": "3 1 b listpack", "ab": "1 3 intset"} {
		kept := s.Filter(func(member []byte) bool { return !strings.Contains(dropped, string(member)) })
		if got := textOf(kept); got != want {
			t.Errorf("without %s: got %s, want %s", dropped, got, want)
		}
	}
}

func TestLoadedSetRemembersThatItWasMixed(t *testing.T) {
	s, loaded := setOf("a 3"), New()
	s.Delete([]byte("a"))
	e := s.Clone().Freeze()
	defer e.Close()
	chunk, _ := e.Next(nil)
	if err := loaded.Load(chunk); err != nil {
		t.Fatal(err)
	}
	loaded.Add([]byte("1"))
	if got := textOf(loaded); got != "3 1 listpack" {
		t.Errorf("got %s", got)
	}
}

func TestLimitsOfTheSmallForms(t *testing.T) {
	for format, limit := range map[string]int{"%d": 512, "m%d": 128, "%065d": 0} {
		s := New()
		for i := 0; s.Packed(); i++ {
			s.Add(fmt.Appendf(nil, format, i))
		}
		if s.Len() != limit+1 || !s.Has(fmt.Appendf(nil, format, 0)) {
			t.Errorf("%s: spread at %d members, want %d", format, s.Len(), limit+1)
		}
	}
}

func TestProbeAgreesWithHas(t *testing.T) {
	ints := rapid.SliceOf(rapid.OneOf(rapid.Int64Range(-120, 120), rapid.Int64()))
	rapid.Check(t, func(t *rapid.T) {
		draw := func() *Set { return setOf(strings.Trim(fmt.Sprint(ints.Draw(t, "members")), "[]")) }
		walked, other := draw(), draw()
		probe, previous := other.ProbeFor(walked), int64(math.MinInt64)
		for member := range walked.All() {
			n, _ := resp.ParseInt(member)
			if n < previous || probe.Has(member) != other.Has(member) {
				t.Fatalf("at %s of %s, in %s", member, textOf(walked), textOf(other))
			}
			previous = n
		}
	})
}

func TestLoadRefusesIntegersOutOfOrder(t *testing.T) {
	for _, chunk := range []string{"\x00\x012\x00\x011\x00", "\x00\x00\x00", "\x00\x01a\x00"} {
		if New().Load([]byte(chunk)) == nil {
			t.Errorf("%q was loaded", chunk)
		}
	}
}

func TestManyMembersAtOnceSpreadASet(t *testing.T) {
	for _, c := range []struct {
		had, repeated string
		times         int
		want          string
	}{
		{"", "a", 128, "a listpack"}, {"", "a", 129, "a hashtable"}, {"a", "a", 129, "a hashtable"},
		{"", "1", 512, "1 intset"}, {"", "1", 513, "1 hashtable"}, {"1", "1", 513, "1 hashtable"}, {"", "a", 100_000, "a hashtable"},
	} {
		s := setOf(c.had)
		added := s.AddAll(slices.Repeat([][]byte{[]byte(c.repeated)}, c.times))
		if got := textOf(s); got != c.want || added != 1-len(c.had) || s.Size() > 1000 {
			t.Errorf("%+v: added %d, and got %s in %d bytes", c, added, got, s.Size())
		}
	}
}

func TestFilterOfALargeSet(t *testing.T) {
	for _, c := range []struct {
		prefix   string
		kept     int
		encoding string
	}{{"", 0, "intset"}, {"", 512, "intset"}, {"", 513, "hashtable"}, {"m", 128, "listpack"}, {"m", 129, "hashtable"}, {"m", 3000, "hashtable"}} {
		var members [][]byte
		for i := range 5000 {
			members = append(members, fmt.Append(nil, c.prefix, i))
		}
		s, wanted := New(), New()
		s.AddAll(members)
		wanted.AddAll(members[:c.kept])
		kept := s.Filter(wanted.Has)
		if kept.Len() != c.kept || kept.Encoding() != c.encoding || slices.ContainsFunc(members[:c.kept], func(m []byte) bool { return !kept.Has(m) }) {
			t.Errorf("%+v: got %d members in a %s", c, kept.Len(), kept.Encoding())
		}
	}
}
