package workload

import (
	"fmt"
	"strconv"
	"strings"

	"sluice/e2e/harness"
	"sluice/wire/resp"
)

const (
	pipelineClients = 8
	roundsPerWrite  = 20
)

// Pipelines runs at least the given number of rounds of reads and writes in
// long pipelines. Each client has its own keys, so it knows every reply, and any
// command that runs twice, never or out of order shows. The keys must not exist yet.
func Pipelines(t harness.T, target Target, rounds int) {
	t.Helper()
	r := &run{Target: target, t: t}
	defer r.abort()
	for id := range pipelineClients {
		c := r.dial()
		here, there := fmt.Sprint(Keys[id%len(Keys)], id), fmt.Sprint(Keys[(id+2)%len(Keys)], id)
		r.start(func() error {
			for done := 0; !r.ending.Load(); done += roundsPerWrite {
				var exchanges []exchange
				for n := range roundsPerWrite {
					exchanges = append(exchanges, round(here, there, done+n+1)...)
				}
				if err := converse(c, exchanges); err != nil {
					return err
				}
				r.progress.Add(roundsPerWrite)
			}
			return nil
		})
	}
	r.drive(rounds)
	r.finish()
}

type exchange struct{ command, reply string }

// round is the nth, on keys in two slots.
func round(here, there string, n int) []exchange {
	number := strconv.Itoa(n)
	text, list := strconv.Quote(number), here+":list"
	exchanges := []exchange{
		{"INCR " + here, number},
		{"LPOP " + list, "nil"}, // a write that changes nothing, unless it runs after the next
		{"RPUSH " + list + " " + number, "1"},
		{"INCR " + there, number},
		{"MGET " + here + " " + there, "[" + text + ", " + text + "]"},
		{"MSET " + here + ":x 1 " + there + ":x 1", "+OK"},
		{"LLEN " + list, "1"},
		{"DEL " + here + ":x " + there + ":x", "2"},
	}
	if n%8 == 0 {
		return append(exchanges, exchange{"BLPOP " + list + " 0", "[" + strconv.Quote(list) + ", " + text + "]"})
	}
	return append(exchanges, exchange{"MULTI", "+OK"}, exchange{"LPOP " + list, "+QUEUED"}, exchange{"EXEC", "[" + text + "]"})
}

func converse(c *harness.Client, exchanges []exchange) error {
	var raw []byte
	for _, e := range exchanges {
		raw = resp.AppendCommand(raw, strings.Fields(e.command)...)
	}
	if err := c.TryWrite(raw); err != nil {
		return err
	}
	for _, e := range exchanges {
		reply, err := c.TryReceive()
		if err != nil {
			return fmt.Errorf("%s: %w", e.command, err)
		}
		if reply.String() != e.reply {
			return fmt.Errorf("%s: got %s, want %s", e.command, reply, e.reply)
		}
	}
	return nil
}
