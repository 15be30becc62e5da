package script

import (
	"errors"
	"strings"
	"testing"

	"sluice/wire/resp"
)

func newFuzzFixture() *fixture {
	r := newFixture(Config{MaxMemory: 64 << 20})
	r.maxPolls = 20
	return r
}

// checkReply fails unless a run gave one whole reply without any Go panic.
func checkReply(t *testing.T, reply string) {
	if _, rest, ok := resp.CutReply([]byte(reply)); !ok || len(rest) > 0 || strings.Contains(reply, "a fault in the interpreter") {
		t.Fatalf("%.500q", reply)
	}
}

func FuzzScript(f *testing.F) {
	for _, file := range caseFiles(f) {
		for _, body := range file.scripts {
			f.Add(body)
		}
	}
	r := newFuzzFixture()
	f.Fuzz(func(t *testing.T, body string) {
		r.Slot.Clear()
		checkReply(t, r.eval(resp.RESP3, body))
	})
}

// FuzzCompile checks that any source compiles or gets a syntax error, and never panics.
func FuzzCompile(f *testing.F) {
	for _, file := range caseFiles(f) {
		if strings.Contains(file.path, "syntax") {
			for _, body := range file.scripts {
				f.Add(body)
			}
		}
	}
	r := newFixture(Config{})
	f.Fuzz(func(t *testing.T, body string) {
		if _, err := r.runner.Compile([]byte(" " + body)); err != nil && !strings.Contains(err.Error(), "(new function): user_script:") {
			t.Fatal(err)
		}
	})
}

// FuzzParsers gives two texts to each library function that parses one, and checks the round trips.
func FuzzParsers(f *testing.F) {
	for _, seed := range []string{`{"a":[1e3,"\ud83d\ude00",null]}`, "\x82\x01\xa1a\xcc\x02\x91\xcb", "^(%a-)%b()[^%d-]*%1%f[x]$", "%-#5.2g%q%c", ">!4bc0i3s"} {
		f.Add(seed, "a(b)a1")
	}
	r := newFuzzFixture()
	s, err := r.runner.Compile([]byte(`
		local a, b = ARGV[1], ARGV[2]
		for _, f in ipairs{string.find, string.gsub, string.format, struct.pack, struct.unpack, struct.size, tonumber} do
			pcall(f, a, b, b, 1) pcall(f, b, a, a)
		end
		pcall(cjson.decode, a) pcall(cmsgpack.unpack, a)
		assert(cjson.decode(cjson.encode(a)) == a)
		assert(cmsgpack.unpack(cmsgpack.pack(a)) == a)
		assert(loadstring('return ' .. ('%q'):format(a))() == a)`))
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		r.Buf = r.Buf[:0]
		err := r.runner.Run(&r.Writer, Request{Script: s, Args: [][]byte{[]byte(a), []byte(b)}})
		if err != nil && !errors.Is(err, errPollLimit) && !errors.Is(err, ErrMemoryLimit) {
			t.Fatal(err)
		}
	})
}
