package script

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"sluice/e2e/allocs"
	"sluice/wire/resp"
)

func addLibrary(registry *Registry, name, source string) error {
	library, err := ParseLibrary("#!lua name=" + name + "\n" + source)
	if err != nil {
		return err
	}
	return registry.Add(library)
}

func (r *fixture) loadRegistry(t testing.TB, source string) *Registry {
	t.Helper()
	registry := r.runner.NewRegistry()
	if err := addLibrary(registry, "test", source); err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return registry
}

// callFunction returns the encoded reply of a function.
func (r *fixture) callFunction(registry *Registry, name, args string) string {
	r.Buf = r.Buf[:0]
	function, err := registry.FindFunction([]byte(name))
	if err == nil {
		err = r.runner.Run(&r.Writer, Request{Script: function, Keys: words(caseKeys), Args: words(args)})
		registry.LimitState(function)
	}
	if err != nil {
		r.Error(err.Error())
	}
	return string(r.Buf)
}

// The cases run as functions, both with pooled memory and in a library that has state.
func TestCasesAsFunctions(t *testing.T) {
	needsScript := regexp.MustCompile(`\.\.\.|_G|math\.random|replicate_commands|breakpoint|redis\.debug|^#!|loadstring.*(KEYS|ARGV)`)
	for _, f := range caseFiles(t) {
		r := newFixture(Config{})
		for i, body := range f.scripts {
			if needsScript.MatchString(body) || strings.Contains(f.replies[i], "script") || strings.Contains(f.path, "syntax") {
				continue
			}
			for _, prefix := range []string{"", "state = {} "} {
				r.Slot.Clear()
				r.Proto = f.proto
				registry := r.loadRegistry(t, "local state redis.register_function('f', function(KEYS, ARGV) "+prefix+body+"\nend)")
				if got := r.callFunction(registry, "f", caseArgs); got != f.replies[i] {
					t.Errorf("%s%s\ngot  %.900q\nexpected %.900q", prefix, body, got, f.replies[i])
				}
			}
		}
	}
}

func TestStoredValuesOutliveTheirCall(t *testing.T) {
	const source = `local upvalue, list, record, key = nil, {0, 0, nil, nil}, {field = 0, other = nil}, 1
		redis.register_function('store', function(_, args) local text = args[1] .. '!' local value = {text} %s end)
		redis.register_function('read', function() return %s end)
		redis.register_function('overwrite', function(_, args) local t = {} for i = 1, 50 do t[i] = {args[1] .. i, function() return i end} end end)`
	for _, c := range [][2]string{
		{"upvalue = text", "upvalue"},
		{"upvalue = value", "upvalue[1]"},
		{"upvalue = args", "upvalue[1] .. '!'"},
		{"upvalue = function() return text end", "upvalue()"},
		{"upvalue = function() return text end error('leaves the upvalue open')", "upvalue()"},
		{"upvalue = value value[1] = text .. ''", "upvalue[1]"},
		{"upvalue = coroutine.wrap(function() while true do coroutine.yield(value[1]) end end) upvalue()", "upvalue()"},
		{"upvalue = loadstring('return \"' .. text .. '\"')", "upvalue()"},
		{"list[1] = value", "list[1][1]"},
		{"list[key] = value", "list[1][1]"},
		{"record.field = value", "record.field[1]"},
		{"record.other = value", "record.other[1]"},
		{"record.field = nil record[text] = 1", "(next(record))"},
		{"rawset(list, 1, value)", "list[1][1]"},
		{"table.insert(list, value)", "list[3][1]"},
		{"table.insert(list, 1, value)", "list[1][1]"},
		{"setmetatable(record, {__index = value})", "record[1]"},
	} {
		r := newFixture(Config{})
		registry := r.loadRegistry(t, fmt.Sprintf(source, c[0], c[1]))
		r.callFunction(registry, "overwrite", "garbage") // sizes the pools and the arena
		r.callFunction(registry, "store", "stored")
		for range 2 {
			r.callFunction(registry, "overwrite", "garbage")
			r.eval(resp.RESP2, "local t = {} for i = 1, 50 do t[i] = {'script' .. i, function() return i end} end")
		}
		if got := r.callFunction(registry, "read", ""); got != "$7\r\nstored!\r\n" {
			t.Errorf("after %s: got %q", c[0], got)
		}
	}
}

func TestStateIsBounded(t *testing.T) {
	const source = `local kept = {}
		redis.register_function('keep%d', function(_, args) for i = 1, args[1] do kept[#kept + 1] = ('x'):rep(2^20) end return #kept end)
		redis.register_function('replace%[1]d', function() kept[1] = ('y'):rep(2^20) return #kept end)
		redis.register_function('spin%[1]d', function() kept[#kept + 1] = 1 while true do end end)`
	r := newFixture(Config{})
	registry := r.loadRegistry(t, fmt.Sprintf(source, 1))
	if err := addLibrary(registry, "second", fmt.Sprintf(source, 2)); err != nil {
		t.Fatal(err)
	}
	expectCount := func(function, args string, expected int) {
		t.Helper()
		if got := r.callFunction(registry, function, args); got != fmt.Sprintf(":%d\r\n", expected) {
			t.Fatalf("%s %s: got %q, expected %d", function, args, got, expected)
		}
	}
	expectCount("keep1", "50", 50)
	for range 100 { // garbage does not count
		expectCount("replace2", "", 1)
	}
	expectCount("keep1", "0", 50)
	expectCount("keep2", "20", 21)
	expectCount("keep1", "0", 0) // the larger library was reset
	expectCount("keep2", "0", 21)

	r.maxPolls = 2
	if got := r.callFunction(registry, "spin2", ""); !strings.Contains(got, errPollLimit.Error()) {
		t.Fatalf("got %q", got)
	}
	expectCount("keep2", "0", 0) // a stop may leave a table inconsistent
}

func TestLoadLimits(t *testing.T) {
	r := newFixture(Config{})
	registry := r.runner.NewRegistry()
	if err := addLibrary(registry, "endless", "while true do redis.log(0, 'counts as much work') end"); err == nil || !strings.HasSuffix(err.Error(), errLoadTimeout.Error()) {
		t.Errorf("an endless library got %v", err)
	}
	err := addLibrary(registry, "large", "local s = ('x'):rep(65 * 2^20) redis.register_function('f', function() return s end)")
	if !errors.Is(err, errLibraryMemory) {
		t.Errorf("a large library got %v", err)
	}
}

// prepareCall returns a function that calls body, in a library with a table and a counter.
func (r *fixture) prepareCall(t testing.TB, body string) func() {
	registry := r.loadRegistry(t, "local constants, count = {1}, 0 redis.register_function('f', function(KEYS, ARGV) count = count + constants[1] "+body+" end)")
	name, request := []byte("F"), Request{Keys: words(caseKeys), Args: words(caseArgs)}
	return func() {
		var err error
		r.Buf = r.Buf[:0]
		if request.Script, err = registry.FindFunction(name); err == nil {
			err = r.runner.Run(&r.Writer, request)
			registry.LimitState(request.Script)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestFunctionAllocations(t *testing.T) {
	for _, w := range workloads {
		if got := allocs.PerRun(t, 200, newFixture(Config{}).prepareCall(t, w.body)); got > w.allocs {
			t.Errorf("%s: %v allocations a call, expected at most %v", w.name, got, w.allocs)
		}
	}
}

func BenchmarkCallFunction(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			for call := newFixture(Config{}).prepareCall(b, w.body); b.Loop(); {
				call()
			}
		})
	}
}
