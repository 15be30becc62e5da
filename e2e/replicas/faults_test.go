package replicas

import (
	"strconv"
	"sync"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/workload"
)

// makeFaultTarget has two proxies. Each fault begins once the cluster has recovered from the last.
func makeFaultTarget(t *testing.T, replicaCount int, durability string) workload.Target {
	f := startFixture(t, 2, replicaCount, "SLUICE_DURABILITY="+durability, "SLUICE_FAILOVER_TIMEOUT=400ms")
	kill := func(id string) {
		f.Shards[id].Kill()
		f.awaitOutOfSync(id)
		f.Shards[id].Restart()
	}
	pause := func(id string) {
		f.Shards[id].Pause()
		f.awaitOutOfSync(id)
		f.Shards[id].Resume()
	}
	wipe := func(id string) {
		f.wipe(id)
		f.Shards[id].Restart()
	}
	faults := []func(primaryID, replicaID string){
		func(primaryID, _ string) { kill(primaryID) },
		func(_, replicaID string) { kill(replicaID) },
		func(primaryID, _ string) { pause(primaryID) },
		func(_, replicaID string) { pause(replicaID) },
		func(primaryID, _ string) { wipe(primaryID) },
		func(_, replicaID string) { wipe(replicaID) },
		func(string, string) { f.MustRun("move", "--slots", "0-4095", "--to", "2") },
		func(primaryID, _ string) { f.Shards[primaryID].Restart() },
		func(string, string) { f.MustRun("failover", "1") },
		func(primaryID, _ string) {
			f.Shards[primaryID].Stop()
			f.Shards[primaryID].Restart()
		},
		func(primaryID, _ string) {
			move := f.Begin("move", "--slots", "0-4095", "--to", "1")
			kill(primaryID)
			move.Wait() // it may have been rolled back
		},
	}
	return workload.Target{
		Addrs:  []string{f.Addr, f.AddProxy().Addr},
		Faults: len(faults), HasOutages: true,
		Fault: func(n int) { faults[n](f.awaitNodes(strconv.Itoa(1 + n%2))) },
	}
}

func TestHandOffThroughFaults(t *testing.T) {
	t.Parallel()
	workload.HandOff(t, makeFaultTarget(t, 1, "always"), workload.BLPop, 5000, 40)
}

func TestHandOffThroughFaultsWithoutJournals(t *testing.T) {
	t.Parallel()
	workload.HandOff(t, makeFaultTarget(t, 1, "none"), workload.Multi, 5000, 40)
}

func TestLinearizableThroughFaults(t *testing.T) {
	t.Parallel()
	workload.Linearizable(t, makeFaultTarget(t, 2, "everysec"), 3000)
}

func TestLongScriptCausesNoFailover(t *testing.T) {
	t.Parallel()
	f := startFixture(t, 1, 1, "SLUICE_SCRIPT_TIMEOUT=3s", "SLUICE_FAILOVER_TIMEOUT=1s")
	primaryID, replicaID := f.awaitNodes("1")
	before := f.Status().Epoch
	client := f.Dial()
	client.Expect("+OK", "SET", "key", "v")
	if reply := client.Do("EVAL", "while true do end", "1", "key"); !reply.IsError() {
		t.Fatalf("the script ended with %s, expected the error of --script-timeout", reply)
	}
	if status := f.Status(); status.Epoch != before {
		t.Fatalf("the map changed during the script: %+v, %+v", status.Node(primaryID), status.Node(replicaID))
	}
	f.Shards[primaryID].Kill()
	f.Dial().Expect(`"v"`, "GET", "key")
}

func TestRecoversAfterEveryProcessIsKilled(t *testing.T) {
	t.Parallel()
	f := startFixture(t, 2, 1)
	acknowledged := make([]int, len(workload.Keys))
	var writers sync.WaitGroup
	for i, key := range workload.Keys {
		client := f.Dial()
		writers.Go(func() {
			for reply, err := client.TryDo("INCR", key); err == nil; reply, err = client.TryDo("INCR", key) {
				acknowledged[i] = reply.Int()
			}
		})
	}
	observer := f.Dial()
	for _, key := range workload.Keys {
		harness.WaitUntil(t, "writes", func() bool { return observer.Do("GET", key).Int() > 20 })
	}
	processes := []*harness.Process{f.Control, f.Process}
	for _, node := range f.Shards {
		processes = append(processes, node.Process)
	}
	for _, p := range processes {
		p.Kill()
	}
	writers.Wait()
	for _, p := range processes {
		p.Restart()
	}
	f.AwaitInSync(1)
	f.Await("the proxy listens", func() bool { return harness.Listening(f.Addr) })
	client := f.AwaitServing()
	for i, key := range workload.Keys {
		if count := client.Do("GET", key).Int(); count != acknowledged[i] && count != acknowledged[i]+1 {
			t.Errorf("%s is %d, and %d was acknowledged", key, count, acknowledged[i])
		}
	}
}
