package node

import (
	"crypto/sha1"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/wire/link"
	"sluice/wire/resp"
)

func computeDigest(body string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(body))) }

// Scripts are sent as one word.
const endlessLoop = "while(true)do--[[]]end"

func TestScriptCommands(t *testing.T) {
	const incr = "return(redis.call('incrby',KEYS[1],ARGV[1]))"
	f := startFixture(t)
	p, digest := f.proxy, computeDigest(incr)
	p.expectReply("evalsha "+digest+" 1 n 2", "-NOSCRIPT")
	p.expectReply("eval "+incr+" 1 n 2", ":2")
	p.expectReply("evalsha "+strings.ToUpper(digest)+" 1 n 3", ":5")
	p.expectReply("evalsha_ro "+digest+" 1 n 3", "-ERR Write commands are not allowed from read-only scripts.")
	p.expectReply("eval_ro return(redis.call('get','n')) 0", "$1 5")
	p.expectReply("eval "+incr+" 3 n 2", "-"+string(resp.ErrKeyCount))
	p.expectReply("eval "+incr+" -1", "-ERR Number of keys can't be negative")
	p.expectReply("eval "+incr+" 1 n x", "-ERR value is not an integer or out of range script: "+digest)
	p.expectReply("script load return(", "-ERR Error compiling script")
	p.expectReply("script exists "+digest+" "+computeDigest("return(")+" nonsense", "*3 :1 :0 :0")
	p.expectReply("script flush now", "-"+string(resp.ErrScriptFlushOption))
	if got := f.Stats().Errors["ERR"]; got != 6 {
		t.Errorf("counted %d errors, expected each of 6 once", got)
	}
}

func TestScriptWakesWaitersAfterItsEnd(t *testing.T) {
	p := startFixture(t).proxy
	p.send(2, "BLPOP q 0")
	p.send(1, "eval redis.call('rpush','q','a','b');return{redis.call('blpop','q',0),redis.call('llen','q'),redis.call('blpop','none',0)} 0")
	p.expect("1:*3 *2 $1 q $1 a :1 $-1 | 2:pop *2 $1 q $1 b")
}

func TestScriptsSurviveRestarts(t *testing.T) {
	const random = "redis.call('set','k',math.random(1e6));error('late')"
	f := startFixture(t)
	p := f.proxy
	p.expectReply("script load return(0)", "$40")
	p.expectReply("script flush", "+OK")
	p.expectReply("script load return(1)", "$40 "+computeDigest("return(1)"))
	p.expectReply("eval "+random+" 0", "-ERR user_script:1: late")
	f.crash()
	p.connect()
	p.read()
	p.expectReply("script exists "+computeDigest("return(0)")+" "+computeDigest("return(1)")+" "+computeDigest(random), "*3 :0 :1 :1")
	p.expectReply("get k", "$6 396465")
}

// runSlices lets a suspended script work for a while, with the proxy pinging.
func (f *fixture) runSlices(duration time.Duration) {
	for range duration / tickInterval {
		f.proxy.submit(link.Frame{Kind: link.KindPing})
		f.advance(tickInterval)
		f.sync()
		f.step()
	}
}

func TestPingsAndDialsAreAnsweredDuringAScript(t *testing.T) {
	f := startFixture(t)
	p := f.proxy
	p.send(1, "eval "+endlessLoop+" 0")
	scriptID := p.lastID
	p.send(2, "INCR dropped")
	f.runSlices(tickInterval)
	if got := p.readArrived(); got != "0:pong busy=true" {
		t.Fatalf("got %s", got)
	}
	p.connect()
	f.step()
	if p.readArrived(); p.resumed.ID != scriptID {
		t.Fatalf("KindResumed names request %d, expected %d", p.resumed.ID, scriptID)
	}
	p.send(2, "INCR n")
	p.submit(link.Frame{Kind: link.KindKillScript})
	if got := p.read(); !strings.HasPrefix(got, "0:+OK | 1:-ERR Script killed by user") || !strings.HasSuffix(got, "| 2::1") {
		t.Fatalf("got %s", got)
	}
	p.expectReply("EXISTS dropped", ":0")
}

func TestOnlyAScriptThatHasNotWrittenStopsAtTheFirstTimeLimit(t *testing.T) {
	f := startFixture(t, func(config *Config) { config.ScriptTimeout, config.ScriptWriteTimeout = time.Second, 3*time.Second })
	p := f.proxy
	p.expectReply("RPUSH q job", ":1")
	p.send(1, "eval "+endlessLoop+" 0")
	f.loop.now += time.Hour // a pause of the process is not the script's time
	if f.runSlices(3 * tickInterval); !f.engine.Busy() {
		t.Fatal("a pause has stopped the script")
	}
	if f.runSlices(time.Second); !strings.Contains(p.read(), "1:-ERR Script stopped at the time limit of 1s. It had written nothing.") {
		t.Fatal("the script did not stop at its limit")
	}

	p.submit(link.Frame{Kind: link.KindExec, Client: 1}, "INCR n", "eval redis.call('lpop','q');"+endlessLoop+" 0", "INCR n")
	if f.runSlices(2 * time.Second); !f.engine.Busy() || f.engine.RolledBack() {
		t.Fatal("a script that had written was stopped early")
	}
	if f.runSlices(2 * time.Second); f.reloads != 1 {
		t.Fatalf("%d reloads", f.reloads)
	}
	f.crash()
	p.connect()
	if got := p.read(); !strings.HasPrefix(got, "1:-ERR Script stopped at the time limit of 3s. Its writes were undone.") {
		t.Fatalf("got %s", got)
	}
	p.expectReply("LLEN q", ":1")
	p.expectReply("EXISTS n", ":0")
}

func TestACrashDuringAScriptKeepsNoneOfItsWrites(t *testing.T) {
	f := startFixture(t)
	p := f.proxy
	p.send(1, "RPUSH q job") // in the same batch
	p.send(1, "eval redis.call('lpop','q');"+endlessLoop+" 0")
	(&fakeProxy{fixture: f}).connect() // which ends another batch
	f.runSlices(time.Second)
	f.crash()
	p.connect()
	p.expect("1::1 | 0:resumed complete")
	p.expectReply("LLEN q", ":1")
}

func TestPingsAreAnsweredDuringALongTransaction(t *testing.T) {
	f := startFixture(t)
	p := f.proxy
	f.loop.clockStep = 15 * time.Millisecond // each command that is not quick seems to take this long
	p.submit(link.Frame{Kind: link.KindExec, Client: 1}, slices.Repeat([]string{"RPUSH q job", "LRANGE none 0 -1"}, 100)...)
	p.submit(link.Frame{Kind: link.KindPing})
	f.loop.clockStep = 0
	if !f.engine.Busy() || strings.Contains(string(f.log.batch.Encoded), "job") {
		t.Fatal("the transaction is not suspended, or the shared batch has a part of it")
	}
	if got := p.read(); !strings.HasPrefix(got, "0:pong busy=true | 1:*200 :1 *0 :2 *0") {
		t.Fatalf("got %s", got)
	}
	f.crash()
	p.connect()
	p.read()
	p.expectReply("LLEN q", ":100")
}
