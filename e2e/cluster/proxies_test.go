package cluster

import (
	"strings"
	"testing"

	"sluice/e2e/harness"
)

func TestEachProxySpeaksForTheWholeCluster(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 1)
	second := c.AddShard("2", "--max-memory", "100MiB", "--script-timeout", "10m")
	c.MustRun("move", "--db", "1", "--to", "2")
	here, there := onDatabase(c.Server, 1), onDatabase(c.AddProxy(), 1)
	there.Expect("0", "DBSIZE")
	here.Expect("0", "DBSIZE")

	t.Log("of clients")
	here.Expect("+OK", "CLIENT", "SETNAME", "near")
	there.Expect("+OK", "CLIENT", "SETNAME", "far")
	harness.WaitUntil(t, "each client to be listed once", func() bool {
		list := here.Do("CLIENT", "LIST").Text
		return strings.Count(list, "name=near") == 1 && strings.Count(list, "name=far") == 1
	})

	t.Log("of scripts")
	var sha string
	for range 2 {
		for range 2 {
			sha = here.Do("SCRIPT", "LOAD", "return 7").Text
		}
		here.Expect("[1]", "SCRIPT", "EXISTS", sha)
		there.Expect("7", "EVALSHA", sha, "0")
		there.Expect("+OK", "SCRIPT", "FLUSH")
		here.Expect("[0]", "SCRIPT", "EXISTS", sha)
	}

	t.Log("of a script that runs")
	here.Expect("-NOTBUSY No scripts in execution right now.", "SCRIPT", "KILL")
	there.Send("EVAL", "while true do end", "0")
	harness.WaitUntil(t, "the kill", func() bool { return here.Do("SCRIPT", "KILL").Text == "OK" })
	if reply := there.Receive(); !strings.Contains(reply.Text, "killed by user") {
		t.Errorf("the script got %v", reply)
	}

	t.Log("of the memory limit")
	limit := func() string { return here.Do("CONFIG", "GET", "maxmemory").Texts()[1] }
	agrees := func() bool { return limit() == here.Info("memory")["maxmemory"] }
	harness.WaitUntil(t, "both shards' limits", func() bool { return here.Info("sluice")["shards_answering"] == "2" && agrees() })
	before := limit()
	second.Stop()
	c.AddShard("2", "--max-memory", "200MiB")
	harness.WaitUntil(t, "the new limit", func() bool { return here.Info("sluice")["shards_answering"] == "2" && limit() != before && agrees() })
}
