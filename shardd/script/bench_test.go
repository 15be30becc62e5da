package script

import (
	"strings"
	"testing"

	"sluice/e2e/allocs"
)

var workloads = []struct {
	name, body string
	allocs     float64 // at most, for a run
}{
	{"empty", "return 1", 0},
	{"ten calls", strings.Repeat("redis.call('SET', KEYS[1], ARGV[1]) redis.call('INCR', KEYS[2]) ", 5) + "return redis.call('GET', KEYS[1])", 0},
	{"functions", "local call = redis.call local function get(k) return call('GET', k) end " +
		"local function both() return get(KEYS[1] .. ':a') or get(KEYS[2] .. ':b') end return both()", 0},
	{"loop", "local sum = 0 for i = 1, 1000 do sum = sum + i * 2 end return sum", 0},
	{"array", "local t, n = {}, 0 for i = 1, 1000 do t[i] = i % 7 end for _, v in ipairs(t) do n = n + v end return n", 10},
	{"options", `local o = cmsgpack.unpack('\131\161a\1\161b\145\161x\161c\129\161d\195') ` +
		`local p = cjson.decode('{"e":["f"]}') return {o.a, o.b, p.e, {ok = KEYS[1] .. ':id'}}`, 0},
}

func (r *fixture) runs(t testing.TB, body string) func() {
	s, err := r.runner.Compile([]byte(body))
	if err != nil {
		t.Fatal(err)
	}
	request := Request{Script: s, Keys: words(caseKeys), Args: words(caseArgs)}
	return func() {
		r.Buf = r.Buf[:0]
		if err := r.runner.Run(&r.Writer, request); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAllocations(t *testing.T) {
	for _, w := range workloads {
		if got := allocs.PerRun(t, 200, newFixture(Config{}).runs(t, w.body)); got > w.allocs {
			t.Errorf("%s: %v allocations a run, expected at most %v", w.name, got, w.allocs)
		}
	}
}

func BenchmarkNewRunner(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		NewRunner(Config{})
	}
}

func BenchmarkRun(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			b.ReportAllocs()
			for run := newFixture(Config{}).runs(b, w.body); b.Loop(); {
				run()
			}
		})
	}
}
