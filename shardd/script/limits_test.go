package script

import (
	"errors"
	"iter"
	"log/slog"
	"runtime"
	"strings"
	"testing"

	"sluice/shardd/script/compile"
	"sluice/wire/resp"
)

// expect checks that a reply has a text in it, and that the next script still runs.
func (r *fixture) expect(t *testing.T, body, expected string) {
	t.Helper()
	if got := r.eval(resp.RESP2, body); !strings.Contains(got, expected) {
		t.Errorf("%.200s\ngot  %.300q\nexpected %q in it", body, got, expected)
	}
	if got := r.eval(resp.RESP2, "return select(2, pcall(tostring, 1)) .. #KEYS"); got != "$2\r\n12\r\n" {
		t.Errorf("%.200s\nthe next script got %q", body, got)
	}
}

func TestPollErrorStopsScript(t *testing.T) {
	r := newFixture(Config{})
	r.maxPolls = 2
	for _, body := range []string{
		"while true do end",
		"local function f() return f() end f()",
		"local function f(n) if n > 0 then f(n-1) f(n-1) end end f(99)",
		"while true do pcall(function() while true do end end) end",
		"xpcall(function() while true do end end, function() while true do end end)",
		"while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
		"load(function() while true do end end) return 1",
		"for _ in os.clock do end",
		"return ('a'):rep(99):find(('a*'):rep(30) .. 'b')",
		"return ('a'):rep(1e6):find('.-b')",
		"table.insert({}, -2^31, 1)",
		"repeat until false",
		"for i = 1, math.huge do end",
		"for k in function() return 1 end do end",
		"return ('('):rep(1e6):find('%b()')",
		"local s = ('x'):rep(1e6) for i = 1, 99 do s:find('y', 1, true) end",
		"local s = ('1'):rep(1e5) for i = 1, 99 do local n = s + 1 end",
		"local s = ('x'):rep(1e5) for i = 1, 99 do redis.sha1hex(s) end",
		"local s, t = ('x'):rep(1e5), {a = 1} for i = 1, 99 do local v = t[s] end",
		"for i = 1, 1e4 do redis.call('get', 'k') end",
		"local t = {} for i = 1, 60 do t = {t, t} end return t",
		"local t = {} for i = 1, 60 do t = {t, t} end return cjson.encode(t)",
		"local t = {} for i = 1, 99 do t[i] = t end return cmsgpack.pack(t)",
	} {
		r.expect(t, body, "-ERR poll limit")
	}
	r.expect(t, "redis.call('set', 'k', 'kept') while true do end", "poll limit")
	r.expect(t, "return redis.call('get', 'k')", "kept")
}

func TestMemoryLimit(t *testing.T) {
	r := newFixture(Config{MaxMemory: 16 << 20})
	const big = "local s = ('x'):rep(1e6) "
	for _, body := range []string{
		"return pcall(string.rep, 'ab', 2^31-1)",
		"local s = 'x' while true do s = s .. s end",
		"local t = {} while true do t = {t} end",
		"local t = {} for i = 1, 1e9 do t[i] = i end",
		"local t = {} for i = 1, 1e9 do t[i] = coroutine.wrap(function() coroutine.yield() end) t[i]() end",
		big + "return s:gsub('.', s)",
		big + "local function f() return (s .. 'y'):gsub('y', f) end f()",
		big + "while true do redis.call('rpush', 'list', s) end",
		"for i = 1, 99 do redis.call('setrange', 'k' .. i, 1e6, 'x') end",
		big + "for i = 1, 99 do KEYS[i] = s .. i end",
		big + "local t = {} for i = 1, 99 do t[i] = (s .. i):gmatch('x') end",
		big + "local t = {} for i = 1, 99 do t[s .. i] = true end",
		big + "local t = {} for i = 1, 99 do local copy = s .. i t[i] = function() return copy end end",
		big + "return load(function() return s end)",
		"return #cjson.decode('[' .. ('[],'):rep(1e6) .. '1]')",
		"return #cmsgpack.unpack('\\221\\0\\15\\0\\0' .. ('\\144'):rep(1e6))",
		"local t = {1} for i = 1, 60 do t = {t, t} end return cjson.encode(t)",
		"local t = {1} for i = 1, 60 do t = {t, t} end return t",
		"local t = {} for i = 1, 1e9 do t[i] = loadstring('return 1') end",
		big + "local t = {} for i = 1, 9999 do t[i] = s end return table.concat(t)",
		big + "local t = {} for i = 1, 9999 do t[i] = s end return t",
		big + "local t = {} for i = 1, 999 do t[i] = s end return redis.call('rpush', 'k', unpack(t))",
		big + "local t = {} for i = 1, 999 do t[i] = s end return ('%s'):rep(999):format(unpack(t))",
	} {
		r.expect(t, body, ErrMemoryLimit.Error())
	}
	for _, body := range []string{
		"for i = 1, 100 do local garbage = s .. i end",
		"for i = 1, 100 do local garbage = {s .. i} end",
		"for i = 1, 5e5 do local garbage = {i} end",
		"local t = {} for i = 1, 9999 do t[i] = s end for i = 1, 30 do local garbage = s .. i end",
		"local t = {} for i = 1, 100 do t[i] = (s .. i):sub(1, 100) end",
		"local t = {} for i = 1, 10 do t[s .. i] = 1 end for k in pairs(t) do t[k] = nil collectgarbage() end for i = 1, 10 do ARGV[i] = s .. i end",
		"for i = 1, 100 do pcall(string.gsub, s .. 'y', 'y', error) end",
	} {
		r.expect(t, big+body+" return 'done'", "done")
	}
	r.expect(t, "local t = {[6e7] = 1} for i = 1, 999 do t[i * 6e4] = i end return t[6e7]", ":1")
}

func TestDepthLimits(t *testing.T) {
	r := newFixture(Config{})
	for body, expected := range map[string]string{
		"local t = setmetatable({}, {__index = function(t) return t.x end}) return t.x": "stack overflow",
		"local function f(s) return (s:gsub('.', f)) end f('a')":                        "stack overflow",
		"local function f(...) return 1 + f(1, ...) end f()":                            "stack overflow",
		"local function f(...) return f(unpack({}, 1, 7000), ...) + 1 end f()":          "stack overflow",
		"local function f() return coroutine.wrap(f)() end f()":                         "stack overflow",
		"local t = {} t[1] = t return t":                                                "-ERR reached lua stack limit",
		"return ('a'):rep(1e5):find(('a?'):rep(1e5))":                                   "pattern too complex",
		"return select(2, loadstring((' '):rep(2^24 + 1)))":                             "larger than 16 MiB",
		"cjson.decode_max_depth(1e9) return cjson.decode(('['):rep(1e6))":               "too many nested",

		"return " + strings.Repeat("(", 190) + "1" + strings.Repeat(")", 190):                  ":1",
		"return " + strings.Repeat("not ", 30_000) + "1":                                       "too many syntax levels",
		"return " + strings.Repeat("{", 999) + strings.Repeat("}", 999):                        "too many syntax levels",
		strings.Repeat("return function() ", 999) + strings.Repeat("end ", 999):                "too many syntax levels",
		"return " + strings.Repeat("(", 600_000):                                               "too many syntax levels",
		"return " + strings.Repeat("1,", 300) + "1":                                            "function or expression too complex",
		strings.Repeat("local a ", 201):                                                        "more than 200 local variables",
		"local a " + strings.Repeat("a() ", 1_000_001):                                         "more than 2000000 instructions",
		"--" + strings.Repeat(" ", compile.MaxSourceLength):                                    "larger than 16 MiB",
		"local a = 1 return " + strings.Repeat("a+", 200_000) + "1":                            ":200001",
		"local a return " + strings.Repeat("a or ", 200_000) + "1":                             ":1",
		"local a if a then " + strings.Repeat("elseif a then ", 100_000) + "else return 1 end": ":1",
	} {
		r.expect(t, body, expected)
	}
}

var tableChanges = []string{
	"s.x = 1", "s.ok = nil", "s.a = nil", "s[1] = 1", "s[1] = nil", "s[9] = 1", "s[-1] = 1", "for i = 1, 40 do s[i] = i end", "rawset(s, true, 1)",
	"table.insert(s, 1)", "table.insert(s, 1, 1)", "table.remove(s, 1)", "setmetatable(s, {})", "setmetatable(s, nil) s.x = 1",
}

func TestNothingIsLeftBehind(t *testing.T) {
	r := newFixture(Config{})
	const probe = "local t = cjson.decode('[[1.2345]]') return cjson.encode(t) .. tostring(ARGV[3]) .. tostring(redis.call('get', 'none'))"
	r.expect(t, "cjson.encode_number_precision(1) cjson.decode_max_depth(1) ARGV[3] = 1 redis.setresp(3) error('x')", "x")
	r.expect(t, probe, "[[1.2345]]nilfalse")

	for _, change := range tableChanges {
		r.expect(t, "local s = redis.call('set', 'k', 1) "+change+" return 1", ":1")
		r.expect(t, "local s, t = redis.call('set', 'k', 1), redis.call('type', 'k') return cjson.encode{s, t, getmetatable(s), s.x}", `[{"ok":"OK"},{"ok":"string"}]`)
	}

	for _, made := range []string{"{}", "{1, 2}", "{a = 1, b = {2}}", "cjson.decode('{\"a\":[]}')", "cmsgpack.unpack('\\145\\1')", "redis.call('mget', 'k')", "KEYS"} {
		show := "local t = " + made + " return cjson.encode{t, #t, getmetatable(t) or false, t[30] or false}"
		expected := r.eval(resp.RESP2, show)
		for _, change := range tableChanges {
			r.expect(t, "local s = "+made+" "+change+" return 1", ":1")
			r.expect(t, show, expected)
		}
	}

	r.expect(t, "math.randomseed(1) return math.random(1e6)", ":41631")
	r.expect(t, "return math.random(1e6)", ":396465") // the first of the shared sequence

}

func TestErrorOutlivesRun(t *testing.T) {
	r := newFixture(Config{})
	var errs []error
	for _, name := range []string{"first", "other", "third"} {
		errs = append(errs, r.run(t, "return {err = 'E ' .. ARGV[1]}", name))
	}
	if actual := errors.Join(errs...).Error(); actual != "E first\nE other\nE third" {
		t.Errorf("the errors are %q", actual)
	}
}

func TestGarbageIsReleasedDuringRun(t *testing.T) {
	r := newFixture(Config{})
	var peak uint64
	r.onCall = func() {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		peak = stats.HeapAlloc
	}
	r.expect(t, "local t = {} for i = 1, 100 do t[i] = {} end for i = 1, 100 do t[i][1] = ('x'):rep(1e6) t[i] = nil end return redis.call('exists', 'k')", ":0")
	if peak > 50<<20 {
		t.Errorf("the heap has %d bytes after 100 MB became garbage", peak)
	}
}

func TestStopped(t *testing.T) {
	r := newFixture(Config{MaxMemory: 1 << 20})
	r.maxPolls = 3
	for _, c := range []struct {
		body, position string
		cause          error
		wrote          bool
	}{
		{"redis.call('set', 'k', 1)\npcall(function()\nwhile true do end end)", "@user_script:3.", errPollLimit, true},
		{"redis.call('get', 'k')\ncoroutine.wrap(function() pcall(string.rep, 'x', 1e9) end)()", "@user_script:2.", ErrMemoryLimit, false},
	} {
		stopped, ok := errors.AsType[*Stopped](r.run(t, c.body))
		if !ok || !errors.Is(stopped.Cause, c.cause) || !strings.HasSuffix(stopped.Where, c.position) || r.runner.Wrote() != c.wrote || len(r.Buf) > 0 {
			t.Errorf("%s: stopped = %v, wrote = %v, reply = %q", c.body, stopped, r.runner.Wrote(), r.Buf)
		}
	}
}

func TestPollsAreDeterministicAndMaySuspend(t *testing.T) {
	const body = `local sum = 0
		coroutine.wrap(function() pcall(function()
			local t = {}
			for i = 1, 2e4 do t[{}] = tostring({}) .. i end
			for _, v in pairs(t) do sum = (sum * 31 + v:byte(-1) + v:byte(-7)) % 1e9 end
		end) end)()
		return sum`
	reference := newFixture(Config{})
	expected := reference.eval(resp.RESP2, body)

	r, actual := newFixture(Config{}), ""
	r.expect(t, "return cjson.encode(redis.call('mget', 'a', 'b'))", "[false,false]")
	if r.polls != 0 {
		t.Errorf("a short script polled %d times", r.polls)
	}
	resume, stop := iter.Pull(func(yield func(struct{}) bool) {
		r.onPoll = func() { yield(struct{}{}) }
		actual = r.eval(resp.RESP2, body)
	})
	defer stop()
	suspensionCount := 0
	for _, ok := resume(); ok; _, ok = resume() {
		suspensionCount++
	}
	if actual != expected || suspensionCount != reference.polls || suspensionCount == 0 {
		t.Errorf("got %q after %d polls, expected %q after %d", actual, suspensionCount, expected, reference.polls)
	}
}

func TestLog(t *testing.T) {
	var log strings.Builder
	r := newFixture(Config{Log: slog.New(slog.NewTextHandler(&log, nil))})
	r.eval(resp.RESP2, `redis.log(redis.LOG_DEBUG, 'quiet') redis.log(redis.LOG_WARNING, 'a\n', 1.5)`)
	if got := log.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "WARN") || !strings.Contains(got, `text="a\n 1.5"`) {
		t.Errorf("logged %q", got)
	}
}
