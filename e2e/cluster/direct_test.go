package cluster

import (
	"slices"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

// hugeJob is more than the sockets between a shard and its client can hold.
var hugeJob = strings.Repeat("x", 16<<20)

// popWithoutReading leaves the only job of database 1 on its way to a client of the shard's own port.
func popWithoutReading(t *testing.T, client *harness.Client, shard *harness.Server) (leaver *harness.Client) {
	client.Expect("1", "RPUSH", "jobs", hugeJob)
	client.Expect("1", "PEXPIREAT", "jobs", "4102444800000")
	leaver = onDatabase(shard, 1)
	leaver.Send("BLPOP", "jobs", "0")
	harness.WaitUntil(t, "the pop", func() bool { return client.Do("LLEN", "jobs").Int() == 0 })
	return leaver
}

func expectJobBack(t *testing.T, client *harness.Client) {
	t.Helper()
	harness.WaitUntil(t, "the job to be back", func() bool { return client.Do("LLEN", "jobs").Int() > 0 })
	client.Expect("4102444800000", "PEXPIRETIME", "jobs")
	if jobs := client.Do("LPOP", "jobs", "2").Texts(); len(jobs) != 1 || jobs[0] != hugeJob {
		t.Fatalf("%d jobs came back: %.20q", len(jobs), jobs)
	}
}

func TestPopForDirectClientIsRequeued(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 1)
	client, source := onDatabase(c.Server, 1), c.Shards["1"]

	t.Log("when the client leaves")
	popWithoutReading(t, client, source).Close()
	expectJobBack(t, client)

	t.Log("when the shard stops")
	popWithoutReading(t, client, source)
	source.Stop()
	source.Restart()
	expectJobBack(t, client)

	t.Log("when a move is waiting for it")
	c.AddShard("2")
	leaver := popWithoutReading(t, client, source)
	moved := make(chan error, 1)
	go func() {
		_, err := c.Run("move", "--db", "1", "--to", "2")
		moved <- err
	}()
	source.Await("the move is aborted", func() bool { return strings.Contains(source.Output(), "has not acknowledged a pop") })
	leaver.Close()
	harness.Must(t, <-moved)
	source.Stop()
	expectJobBack(t, client)
}

func TestScanOfOneShard(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 2)
	fillKeys(c.Dial(), 200)
	c.MustRun("move", "--slots", "2000-4000", "--to", "2")
	for id, shard := range c.Shards {
		client := shard.Dial()
		var got []string
		for cursor, steps := "0", 0; steps == 0 || cursor != "0"; steps++ {
			if steps > 1000 {
				t.Fatalf("shard %s is stuck at cursor %s", id, cursor)
			}
			reply := client.Do("SCAN", cursor)
			cursor, got = reply.Elems[0].Text, append(got, reply.Elems[1].Texts()...)
		}
		want := client.Do("KEYS", "*").Texts()
		slices.Sort(got)
		if slices.Sort(want); len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("shard %s scanned %d of its %d keys", id, len(got), len(want))
		}
	}
}
