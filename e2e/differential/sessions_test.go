//go:build external

package differential

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

// sessionCommands change what a connection may do next, or show it.
var sessionCommands = strings.Split(`MULTI; MULTI; EXEC; EXEC; EXEC; DISCARD; WATCH {a}k; UNWATCH; RESET; EXEC now; MULTI now;
	SET {a}k v; GET {a}k; DEL {a}k; HGETALL {a}h; MGET {a}k {a}h; BLPOP {a}l 0.001; NOSUCH; GET; PING; PING hi; PING a b; ECHO hi;
	HELLO 2; HELLO 3; HELLO 3; HELLO 1; HELLO 2 SETNAME two; HELLO 3 SETNAME; AUTH x; AUTH default x; AUTH a b c;
	SELECT 0; SELECT 2; SELECT 9999; CLIENT SETNAME one; CLIENT GETNAME; CLIENT SETINFO LIB-VER 1; CLIENT NOSUCH;
	CLIENT REPLY ON; CLIENT REPLY ON; CLIENT REPLY OFF; CLIENT REPLY SKIP; CLIENT UNBLOCK 0; CLIENT KILL ID 999999999; CLIENT KILL x y;
	SUBSCRIBE a; SUBSCRIBE a b; PSUBSCRIBE p*; SSUBSCRIBE s; UNSUBSCRIBE a; UNSUBSCRIBE b a; PUNSUBSCRIBE; SUNSUBSCRIBE;
	PUBLISH unheard x; SPUBLISH unheard x; PUBSUB NUMSUB a b; PUBSUB NUMPAT; PUBSUB CHANNELS a b;
	CONFIG GET timeout; SLOWLOG GET x; SCRIPT FLUSH now; SCRIPT EXISTS x; COMMAND GETKEYS GET k; EVAL return(1) 0`, ";")

// TestRandomSessions compares all that a connection receives while it goes in and
// out of transactions, subscriptions, protocols and silence.
func TestRandomSessions(t *testing.T) {
	sluice, redis := harness.Up(t, "--durability", "none").Dial(), harness.Redis(t, "--hz", "500").Dial()
	reports := 0
	for _, seed := range seeds(t) {
		r := rand.New(rand.NewPCG(seed, 0))
		for i := 0; i < 500 && reports < maxReports; i++ {
			session := drawSession(r)
			if transcript(t, sluice, session) == transcript(t, redis, session) {
				continue
			}
			session = shrink(session, func(s []string) bool { return transcript(t, sluice, s) != transcript(t, redis, s) })
			t.Errorf("%q\nsluice: %s\n redis: %s", session, transcript(t, sluice, session), transcript(t, redis, session))
			reports++
		}
	}
}

func drawSession(r *rand.Rand) (session []string) {
	for len(session) < 12 {
		next := strings.TrimSpace(sessionCommands[r.IntN(len(sessionCommands))])
		// A SELECT after a key could make a transaction use two databases.
		mayCrossDatabases := strings.HasPrefix(next, "SELECT") && slices.Contains(session, "MULTI") && slices.ContainsFunc(session, usesDatabase.MatchString)
		if !mayCrossDatabases && (!slices.Contains(session, "MULTI") || !differsInMulti.MatchString(next)) {
			session = append(session, next)
		}
	}
	return session
}

// differsInMulti matches the commands that Sluice refuses in a transaction, or runs after the others.
var differsInMulti = regexp.MustCompile(`^(CLIENT REPLY|HELLO|[PS]?SUBSCRIBE)`)

var usesDatabase = regexp.MustCompile(`^EVAL|\{a}`)

func shrink(session []string, differs func([]string) bool) []string {
	for i := len(session) - 1; i >= 0; i-- {
		if shorter := slices.Delete(slices.Clone(session), i, i+1); differs(shorter) {
			session = shorter
		}
	}
	return session
}

// transcript sends a session as inline commands, and leaves the connection and the data as they were.
func transcript(t *testing.T, c *harness.Client, session []string) string {
	if err := c.TryWrite([]byte(strings.Join(session, "\n") + "\nRESET\nDEL {a}k\nSELECT 2\nDEL {a}k\nSELECT 0\nECHO end\n")); err != nil {
		t.Fatal(err)
	}
	var replies []string
	for reply := c.Receive(); reply.Text != "end"; reply = c.Receive() {
		replies = append(replies, blankHello(reply).String())
	}
	return strings.Join(replies, " | ")
}

func blankHello(r harness.Reply) harness.Reply {
	if len(r.Elems) > 0 && r.Elems[0].Text == "server" {
		const version, id = 3, 7
		r.Elems[version].Text, r.Elems[id].Text = "", ""
	}
	return mapElems(r, blankHello)
}
