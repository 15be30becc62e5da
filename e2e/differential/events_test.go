//go:build external

package differential

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/random"
	"sluice/router/command"
)

const (
	eventRoundCount  = 18 // for each family and database
	separatorChannel = "separator"
)

func TestRandomEvents(t *testing.T) {
	compareEvents(t, harness.Redis(t), random.Redis7, random.Families)
}

func TestRandomRedis8Events(t *testing.T) {
	compareEvents(t, harness.Redis8(t), random.Redis8, []string{"string", "hash", "stream"})
}

// compareEvents uses one shard, since events are ordered only within one.
func compareEvents(t *testing.T, redis *harness.Server, reference random.Reference, families []string) {
	sluice := harness.Up(t, "--shards", "1", "--durability", "none")
	for _, family := range families {
		t.Run(family, func(t *testing.T) {
			reported := map[string]bool{}
			for _, seed := range seeds(t) {
				for i, db := range []int{0, 3} {
					g := random.New(2*seed+uint64(i), family, db)
					g.Reference = reference
					actual, expected := newEventRecorder(t, sluice.Server, db, 2+i), newEventRecorder(t, redis, db, 2+i)
					for round := range eventRoundCount {
						commands, requests := drawEventRequests(g, round)
						actualEvents, expectedEvents := actual.record(requests), expected.record(requests)
						for j, args := range commands {
							a, e := normalizeEvents(args, actualEvents[j]), normalizeEvents(args, expectedEvents[j])
							if name := strings.ToLower(args[0]); !slices.Equal(a, e) && !reported[name] && isEventComparable(args, reference) {
								reported[name] = true
								t.Errorf("seed %d, database %d: %s\nsluice: %.70q\n redis: %.70q", seed, db, show(args), a, e)
							}
						}
					}
					actual.subscriber.Close()
					expected.subscriber.Close()
				}
			}
		})
	}
}

// drawEventRequests returns commands, and for each the requests that run it: alone, in a transaction or from a script.
func drawEventRequests(g *random.Generator, round int) (commands [][]string, requests [][][]string) {
	commands, key := g.AtomicBatch(roundSize)
	if round%3 == 0 {
		commands = g.Batch(roundSize)
	}
	for _, args := range commands {
		group := [][]string{args}
		switch round % 3 {
		case 1:
			group = [][]string{{"MULTI"}, args, {"EXEC"}}
		case 2:
			group = [][]string{append([]string{"EVAL", "return redis.pcall(unpack(ARGV))", "1", key}, args...)}
		}
		if strings.EqualFold(args[0], "set") && len(args) > 3 { // the key may have been stored with a time in the past
			group = append(group, []string{"OBJECT", "ENCODING", args[1]})
		}
		requests = append(requests, append(group, []string{"PUBLISH", separatorChannel, ""}))
	}
	return commands, requests
}

func isEventComparable(args []string, reference random.Reference) bool {
	name := strings.ToLower(args[0])
	switch {
	case reference == random.Redis8 && name == "set" && slices.ContainsFunc(args, func(arg string) bool { return strings.HasSuffix(strings.ToUpper(arg), "XAT") }):
		return false // unlike 7.4, Redis 8 does not store a key whose time has passed
	case random.LeftToChance(args) && name != "spop":
		return false
	}
	return reference == random.Redis7 || random.NeedsRedis8(args)
}

// normalizeEvents orders by key the events of a command that the proxy splits, or that reads keys in the order of a set.
func normalizeEvents(args, events []string) []string {
	if c := random.Lookup(args); c != nil && (c.Route == command.Split || strings.HasPrefix(c.Name, "sort")) {
		slices.SortStableFunc(events, func(a, b string) int {
			return strings.Compare(a[strings.LastIndex(a, " on "):], b[strings.LastIndex(b, " on "):])
		})
	}
	return events
}

// An eventRecorder runs commands on one server, and collects their events.
type eventRecorder struct {
	t                  *testing.T
	db                 int
	client, subscriber *harness.Client
}

func newEventRecorder(t *testing.T, server *harness.Server, db, protocol int) *eventRecorder {
	r := &eventRecorder{t: t, db: db, client: harness.Dial(t, server.Addr), subscriber: harness.Dial(t, server.Addr)}
	r.client.Expect("+OK", "CONFIG", "SET", "notify-keyspace-events", "KEAmn")
	r.client.Expect("+OK", "SELECT", strconv.Itoa(db))
	r.client.Expect("+OK", "FLUSHALL")
	r.subscriber.Do("HELLO", strconv.Itoa(protocol))
	r.subscriber.Do("PSUBSCRIBE", "__key*")
	r.subscriber.Do("SUBSCRIBE", separatorChannel)
	return r
}

// record returns the events of each group of requests, as "event on key".
func (r *eventRecorder) record(groups [][][]string) (events [][]string) {
	r.client.Pipeline(slices.Concat(groups...))
	events = make([][]string, len(groups))
	for i := range groups {
		for message := r.subscriber.Receive().Texts(); message[0] == "pmessage"; message = r.subscriber.Receive().Texts() {
			key, event := strings.TrimPrefix(message[2], fmt.Sprintf("__keyspace@%d__:", r.db)), message[3]
			expected := []string{"pmessage", "__key*", fmt.Sprintf("__keyevent@%d__:%s", r.db, event), key}
			if second := r.subscriber.Receive().Texts(); !slices.Equal(second, expected) {
				r.t.Fatalf("after %q: got %q, expected %q", message, second, expected)
			}
			events[i] = append(events[i], event+" on "+key)
		}
	}
	return events
}
