package command

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"sluice/e2e/allocs"
	"sluice/router/command"
	"sluice/shardd/store"
	"sluice/wire/resp"
)

// The replies are tested end to end, and against Redis. These tests are of what
// the handlers tell the engine.

type outcomeRig struct{ Context }

func newOutcomeRig() *outcomeRig {
	keys := store.New()
	return &outcomeRig{Context{Keyspace: keys, Slot: keys.Slot(0), Rand: rand.New(rand.NewPCG(1, 1)), Now: 1000, MayBlock: true}}
}

func (r *outcomeRig) call(args [][]byte) error {
	cmd, err := command.Lookup(args)
	if err != nil {
		return err
	}
	r.Reset()
	r.Args, r.Buf = args, r.Buf[:0]
	return Find(cmd.Name)(&r.Context)
}

// describe runs a command, and returns its reply's strings and numbers, and then its outcome.
func (r *outcomeRig) describe(command string) string {
	if err := r.call(bytes.Fields([]byte(command))); err != nil {
		r.Buf = []byte(err.Error())
	}
	var words []string
	add := func(when bool, word string) {
		if when {
			words = append(words, word)
		}
	}
	addEncoded := func(resp []byte) {
		for word := range strings.FieldsSeq(string(resp)) {
			add(word[0] != '*' && word[0] != '$', word)
		}
	}
	addEncoded(r.Buf)
	add(r.Dirty, "dirty")
	if !IsBinaryEffect(r.Effect) {
		addEncoded(r.Effect)
	}
	add(len(r.Touched) > 0, "touches")
	add(len(r.Ready) > 0, "wakes")
	if r.Blocked {
		add(true, fmt.Sprint("blocks ", r.Wait.Timeout))
		addEncoded(r.Wait.Resolved)
	}
	return strings.Join(words, " ")
}

// expect takes lines of "command => description".
func (r *outcomeRig) expect(t *testing.T, script string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		command, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		if got := r.describe(command); got != want {
			t.Errorf("%s\n got: %s\nwant: %s", command, got, want)
		}
	}
}

func TestStreamOutcomes(t *testing.T) {
	newOutcomeRig().expect(t, `
		XGROUP CREATE s g 0 MKSTREAM => +OK dirty touches wakes
		XGROUP CREATE s h 0 => +OK dirty
		XREADGROUP GROUP g c BLOCK 1500 STREAMS s > => dirty blocks 1.5s
		XADD s 5 f v => 5-0 dirty touches wakes
		XREAD BLOCK 0 STREAMS s none none $ + 7 => blocks 0s XREAD BLOCK 0 STREAMS s none none 5-0 0-0 7-0
		XREAD BLOCK 0 STREAMS s 5 => blocks 0s
		XREADGROUP GROUP g c STREAMS s > => s 5-0 f v dirty
		XCLAIM s g d 0 5 JUSTID => 5-0 dirty
		XACK s g 5 => :1 dirty
		XACK s g 5 => :0
		XGROUP SETID s g 0 => +OK dirty wakes
		XGROUP DESTROY s h => :1 dirty wakes
		XTRIM s MAXLEN 1 => :0
		XDEL s 5 => :1 dirty touches wakes
		XSETID s 9 => +OK dirty
		XREAD BLOCK 0 STREAMS s 0 => blocks 0s
		XREAD BLOCK 0 STREAMS s + => blocks 0s XREAD BLOCK 0 STREAMS s 9-0`)
}

func TestWokenStreamReads(t *testing.T) {
	r := newOutcomeRig()
	r.describe("XGROUP CREATE s g 0 MKSTREAM")
	r.describe("RPUSH list x")
	r.Woken = true
	r.expect(t, `
		XREADGROUP GROUP g c BLOCK 0 STREAMS s > => dirty blocks 0s
		XREADGROUP GROUP g c BLOCK 0 STREAMS s > => blocks 0s
		XREADGROUP GROUP h c BLOCK 0 STREAMS s > => NOGROUP No such consumer group 'h' for key name 's'
		XREADGROUP GROUP g c BLOCK 0 STREAMS gone > => NOGROUP No such consumer group 'g' for key name 'gone'
		XREADGROUP GROUP g c BLOCK 0 STREAMS list > => `+string(ErrWrongType)+`
		XREAD BLOCK 0 STREAMS list s 0 0 => blocks 0s`)
}

func TestStreamsWhenTheClockGoesBack(t *testing.T) {
	r := newOutcomeRig()
	r.describe("XADD s * f v")
	r.describe("XGROUP CREATE s g 0")
	r.describe("XREADGROUP GROUP g c STREAMS s >")
	r.Now = 400
	r.expect(t, `
		XADD s * f v => 1000-1 dirty touches wakes
		XPENDING s g - + 9 => 1000-0 c :0 :1
		XINFO CONSUMERS s g => name c pending :1 idle :0 inactive :0
		XCLAIM s g d 1 1000-0 JUSTID => dirty
		XCLAIM s g d 0 1000-0 JUSTID => 1000-0 dirty`)
}

func TestSetOutcomes(t *testing.T) {
	r := newOutcomeRig()
	r.expect(t, `
		SADD s a b c d => :4 dirty touches wakes
		SADD s a => :0
		SINTERSTORE none s none => :0
		SMOVE s s a => :1`)
	got := r.describe("SPOP s 2")
	if popped := got[:3]; got != popped+" dirty SREM s "+popped+" touches wakes" {
		t.Errorf("SPOP: %s", got)
	}
}

var steadyCommands = map[string]string{
	"stream": "XADD s 1-* f v, XREAD STREAMS s 0, XREADGROUP GROUP g c COUNT 1 STREAMS s >, XREVRANGE s + - COUNT 1, XACK s g ID, " +
		"XTRIM s MAXLEN ~ 0, XREAD BLOCK 0 STREAMS s $, XREADGROUP GROUP g c BLOCK 0 STREAMS s >",
	"hash": "HSET h a 1 b 2, HINCRBY h a 5, HMGET h a b, HGETALL h, HRANDFIELD h, HSCAN h 0, HDEL h a b",
	"set":  "SADD t 2 1 a, SISMEMBER t a, SMEMBERS t, SPOP t, SREM t 1 2 a",
}

// steadyRound returns a function that runs commands which leave the data as they found it.
func steadyRound(t testing.TB, script string) func() {
	r := newOutcomeRig()
	r.describe("XGROUP CREATE s g 0 MKSTREAM")
	var commands [][][]byte
	for command := range strings.SplitSeq(script, ",") {
		commands = append(commands, bytes.Fields([]byte(command)))
	}
	var id []byte
	return func() {
		for _, args := range commands {
			if string(args[0]) == "XACK" {
				args[3] = id
			}
			if err := r.call(args); err != nil {
				t.Fatal(err)
			}
			if string(args[0]) == "XADD" {
				added, _, _ := resp.NextToken(r.Buf)
				id = append(id[:0], added.Text...)
			}
		}
	}
}

func TestSteadyStreamsHashesAndSetsDoNotAllocate(t *testing.T) {
	for family, script := range steadyCommands {
		if allocations := allocs.PerRun(t, 1000, steadyRound(t, script)); allocations != 0 {
			t.Errorf("%s: %v allocations a round", family, allocations)
		}
	}
}
