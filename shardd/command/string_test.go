package command

import (
	"math/rand/v2"
	"strings"
	"testing"

	"sluice/e2e/allocs"
)

func TestStringOutcomes(t *testing.T) {
	newOutcomeRig().expect(t, `
		SET k v PX 500 => +OK dirty touches wakes
		SET k w NX GET => v
		PTTL k => :500
		GETEX k => v
		GETEX k PERSIST => v dirty touches wakes
		GETEX k PERSIST => v
		EXPIRE k 5 XX => :0
		SETBIT k 1 1 => :1
		SETBIT k 8 0 => :0 dirty touches wakes
		BITFIELD k SET u1 1 1 => :1
		BITFIELD k OVERFLOW FAIL INCRBY u1 16 2 => dirty touches wakes
		BITOP OR none none => :0
		RENAME k k => +OK
		DEL none => :0
		PEXPIREAT k 1000 => :1 dirty touches wakes
		EXISTS k => :0`)
}

func TestMemoryUsageGrowsWithTheValue(t *testing.T) {
	r := newOutcomeRig()
	r.describe("SETRANGE k 99999 x")
	if got := r.describe("MEMORY USAGE k SAMPLES 0"); len(got) != len(":100000") || got < ":100000" || got > ":125000" {
		t.Errorf("100,000 bytes take %s", got)
	}
}

// The sums are what Redis on x86-64 gives.
func TestLongDoubleSums(t *testing.T) {
	for _, tt := range [][3]string{
		{"0.1", "0.2", "0.3"},
		{"1000", "0.1", "1000.09999999999999998"},
		{"1e30", "1", "1000000000000000000024696061952"},
		{"0X1.8p1", "-.5E1", "-2"},
		{"0", "0x1p-18", "0.00000381469726562"},
		{"0", "-1e-30", "0"},
		{"0", "1e-4950", "0"},
		{"0", "1e-4952", string(errNotFloat)},
		{"0", "1.2e4932", string(errNotFloat)},
		{"1e4932", "1e4932", string(errNotFinite)},
		{"0", "-Infinity", string(errNotFinite)},
		{"0", "nan", string(errNotFloat)},
		{"0", " 1", string(errNotFloat)},
		{"0", "1e", string(errNotFloat)},
		{"0", "", string(errNotFloat)},
	} {
		sum, err := appendLongSum(nil, []byte(tt[0]), []byte(tt[1]))
		if err != nil {
			sum = []byte(err.Error())
		}
		if string(sum) != tt[2] {
			t.Errorf("%q + %q = %s, want %s", tt[0], tt[1], sum, tt[2])
		}
	}
}

func FuzzLongDoubleSum(f *testing.F) {
	f.Add([]byte("-12.5e3"), []byte("0x1.fp-3"))
	f.Fuzz(func(t *testing.T, a, b []byte) {
		sum, err := appendLongSum(nil, a, b)
		if _, finite := checkLongDouble(sum); err == nil && !finite {
			t.Errorf("%q + %q = %q, which cannot be read again", a, b, sum)
		}
	})
}

func TestCommonRunsAreALongestSubsequence(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	text := func() []byte {
		b := make([]byte, r.IntN(200))
		for i := range b {
			b[i] = byte(r.IntN(5))
		}
		return b
	}
	for range 100 {
		a, b := text(), text()
		row := make([]int, len(b)+1)
		for i := range a {
			for j, diagonal := 0, 0; j < len(b); j++ {
				if a[i] == b[j] {
					diagonal++
				}
				diagonal, row[j+1] = row[j+1], max(diagonal, row[j], row[j+1])
			}
		}
		runs, total := commonRuns(a, b)
		for _, run := range runs {
			if string(a[run.inA:][:run.length]) != string(b[run.inB:][:run.length]) {
				t.Fatalf("%v is not common to %v and %v", run, a, b)
			}
		}
		if total != row[len(b)] {
			t.Fatalf("length %d, want %d", total, row[len(b)])
		}
	}
}

func TestSamples(t *testing.T) {
	r := newOutcomeRig()
	for c := range 26 * 26 {
		r.describe("SADD s " + string([]byte{'a' + byte(c/26), 'a' + byte(c%26)}))
	}
	for count, want := range map[string]int{"1": 1, "100": 100, "600": 600, "9999": 26 * 26} {
		distinct := map[string]bool{}
		for member := range strings.FieldsSeq(r.describe("SRANDMEMBER s " + count)) {
			distinct[member] = true
		}
		if len(distinct) != want {
			t.Errorf("a count of %s gave %d members", count, len(distinct))
		}
	}
	r.expect(t, "SRANDMEMBER s -9999999999 => "+string(errHugeSample))
}

func TestSteadyStringsDoNotAllocate(t *testing.T) {
	const script = "SET k 1 EX 100 NX GET, INCR k, APPEND k 0, MGET k k, SETBIT k 99 1, BITFIELD k INCRBY u8 0 1, BITCOUNT k, " +
		"RENAME k l, COPY l k, EXPIRE k 5 LT, TTL k, TYPE k, SCAN 0 MATCH k*, DEL k l"
	if allocations := allocs.PerRun(t, 1000, steadyRound(t, script)); allocations != 0 {
		t.Errorf("%v allocations a round", allocations)
	}
}
