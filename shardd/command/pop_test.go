package command

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"sluice/e2e/allocs"
	"sluice/wire/link"
	"sluice/wire/resp"
)

func TestTimeouts(t *testing.T) {
	newOutcomeRig().expect(t, `
		BLPOP k 0 => blocks 0s
		BLPOP k -0 => blocks 0s
		BRPOP k 1.5 => blocks 1.5s
		BZPOPMIN k 0.0001 => blocks 100µs
		BLMOVE k d LEFT LEFT 1e-30 => blocks 1ns
		BRPOPLPUSH k d 1e-400 => blocks 1ns
		BLMPOP 9e15 1 k LEFT => blocks 876000h0m0s
		BZMPOP 0x10 1 k MIN => blocks 16s
		BLPOP k 1e16 => ERR timeout is out of range
		BLPOP k 1e400 => ERR timeout is out of range
		BLPOP k inf => ERR timeout is out of range
		BLPOP k -1 => ERR timeout is negative
		BLPOP k nan => ERR timeout is not a float or out of range
		BLPOP k 1e5000 => ERR timeout is not a float or out of range`)
}

func TestOnlyRealChangesCount(t *testing.T) {
	newOutcomeRig().expect(t, `
		RPUSH l a b => :2 dirty touches wakes
		LPOP l 0
		LREM l 0 c => :0
		LINSERT l BEFORE c d => :-1
		LPUSHX none a => :0
		ZADD z 1 a => :1 dirty touches wakes
		ZADD z CH 1 a => :0
		ZADD z GT 0 a => :0
		ZADD none XX 1 a => :0
		ZINCRBY z 0 a => 1
		ZREM z b => :0
		ZPOPMIN z 0
		ZREMRANGEBYSCORE z (1 inf => :0
		ZRANGESTORE none z 1 1 => :0
		LMOVE l z LEFT LEFT => WRONGTYPE Operation against a key holding the wrong kind of value
		ZINTERSTORE l 2 z none => :0 dirty DEL l touches wakes
		EXISTS l none => :0`)
}

// abandon runs a blocking pop, and returns a function that requeues what it took.
func (r *outcomeRig) abandon(pop string) func() error {
	r.describe(pop)
	popped, expires, reply := r.Popped, r.Expires, slices.Clone(r.Buf)
	return func() error {
		r.Reset()
		r.Buf = r.Buf[:0]
		_, _, err := Requeue(&r.Context, popped, expires, 0, reply)
		return err
	}
}

func TestRequeueUndoesEveryPop(t *testing.T) {
	for _, proto := range []resp.Proto{resp.RESP2, resp.RESP3} {
		for _, pop := range []string{
			"BLPOP none l 0", "BRPOP l 0", "BLMPOP 0 1 l LEFT COUNT 2", "BLMPOP 0 1 l RIGHT COUNT 2", "BLMPOP 0 1 l RIGHT COUNT 9",
			"BZPOPMIN none z 0", "BZPOPMAX z 0", "BZMPOP 0 1 z MIN COUNT 2", "BZMPOP 0 1 z MAX COUNT 9",
		} {
			r := newOutcomeRig()
			for _, setup := range []string{"RPUSH l a b c", "ZADD z -inf a 0.1 b 1e300 c", "PEXPIREAT l 5000", "PEXPIREAT z 6000"} {
				r.describe(setup)
			}
			r.Proto = proto
			if err := r.abandon(pop)(); err != nil || len(r.Buf) > 0 || !r.Dirty || len(r.Ready) != 1 {
				t.Errorf("%s in RESP%d: %v, %q, %+v", pop, proto, err, r.Buf, r.Outcome)
			}
			r.Proto = resp.RESP2
			r.expect(t, `
				LRANGE l 0 -1 => a b c
				ZRANGE z 0 -1 WITHSCORES => a -inf b 0.1 c 1e+300
				PEXPIRETIME l => :5000
				PEXPIRETIME z => :6000`)
		}
	}
}

func TestRequeueAfterOtherWrites(t *testing.T) {
	r := newOutcomeRig()
	r.describe("ZADD z 1 a 2 b")
	r.describe("PEXPIREAT z 5000")
	requeue := r.abandon("BZMPOP 0 1 z MIN COUNT 2")
	r.describe("ZADD z 7 a")
	if err := requeue(); err != nil {
		t.Fatal(err)
	}
	r.expect(t, `
		ZRANGE z 0 -1 WITHSCORES => b 2 a 7
		PEXPIRETIME z => :-1`)

	r.describe("SET z text")
	if err := requeue(); err != nil {
		t.Fatalf("onto a string: %v", err)
	}
	r.expect(t, `
		GET z => text
		ZRANGE `+string(nameSubstitute([]byte("z"), r.Slot.ID))+` 0 -1 WITHSCORES => a 1 b 2`)
}

func TestRequeueRefusesOtherReplies(t *testing.T) {
	for _, reply := range []string{
		"", "*-1\r\n", "-ERR no\r\n", "*1\r\n$1\r\nz\r\n", "*2\r\n$1\r\nz\r\n$1\r\na\r\n", "*3\r\n$1\r\nz\r\n$1\r\na\r\n,nan\r\n", "*3\r\n$1\r\nz\r\n$9\r\na",
	} {
		r := newOutcomeRig()
		if _, _, err := Requeue(&r.Context, link.SourceSorted, 0, 0, []byte(reply)); !errors.Is(err, errNotAPop) || r.Slot.Len() > 0 {
			t.Errorf("%q: %v", reply, err)
		}
	}
}

func TestHandOffsDoNotAllocate(t *testing.T) {
	r := newOutcomeRig()
	var commands [][][]byte
	for _, command := range []string{
		"BLPOP l 0.5", "LPUSH l job", "BLMOVE l busy RIGHT LEFT 0", "LREM busy -1 job", "RPUSH l a b", "LPOP l", "BLMPOP 0 1 l LEFT",
		"BZPOPMIN z 0", "ZADD z 1.5 a 2 b", "ZPOPMIN z", "BZPOPMIN z 0",
	} {
		commands = append(commands, bytes.Fields([]byte(command)))
	}
	r.describe("SET other key")
	allocations := allocs.PerRun(t, 100, func() {
		for _, args := range commands {
			if err := r.call(args); err != nil {
				t.Fatal(err)
			}
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestAPopThatWasParkedWaitsOutAnotherType(t *testing.T) {
	r := newOutcomeRig()
	r.describe("SET s x")
	r.describe("RPUSH l x")
	r.Woken = true
	r.expect(t, `
		BLPOP s none 0 => blocks 0s
		BZMPOP 0 2 s l MIN => blocks 0s
		BLMOVE s l LEFT LEFT 0 => blocks 0s
		BLMOVE l s LEFT LEFT 0 => `+string(ErrWrongType)+`
		BLPOP s l 0 => `+string(ErrWrongType))
}
