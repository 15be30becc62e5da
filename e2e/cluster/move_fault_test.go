package cluster

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/random"
	"sluice/e2e/workload"
)

const (
	// cargo is a value that only a move sends to the target.
	cargo       = "cargo-of-the-move"
	ballastKeys = 500
)

// A relayedCluster has two shards, with relays before each and between each and etcd.
// Database 1 holds the cargo, and moves back and forth.
type relayedCluster struct {
	*harness.Cluster
	t           *testing.T
	port, etcd  map[string]*harness.Relay // by shard
	from, to    string
	command     *harness.Process
	secondProxy *harness.Server
}

func newRelayedCluster(t *testing.T) *relayedCluster {
	c := &relayedCluster{Cluster: harness.NewCluster(t), t: t, port: map[string]*harness.Relay{}, etcd: map[string]*harness.Relay{}}
	c.StartControl()
	for _, id := range []string{"1", "2"} {
		c.etcd[id] = harness.NewRelay(t, "unix", filepath.Join(c.Dir, "etcd.sock"))
		c.port[id] = c.AddShardBehindRelay(id, "--etcd", c.etcd[id].Addr)
	}
	c.Init()
	client := onDatabase(c.Server, 1)
	fillKeys(client, ballastKeys)
	client.Expect("+OK", "SET", "cargo", cargo)
	return c
}

// A moveStep is a point at which a move can be held.
type moveStep struct {
	name      string
	relay     func(*relayedCluster) *harness.Relay
	bait      string
	on, holds harness.Direction
}

const committedPattern = `"flipped":true`

var (
	stepAsked     = moveStep{"asked for", (*relayedCluster).sourceEtcd, `"moves"`, harness.Replies, harness.Replies}
	stepCopying   = moveStep{"copying", (*relayedCluster).targetPort, cargo, harness.Requests, harness.Requests}
	stepFrozen    = moveStep{"frozen", (*relayedCluster).sourceEtcd, committedPattern, harness.Requests, harness.Requests}
	stepUnheard   = moveStep{"committed, unknown to the source", (*relayedCluster).sourceEtcd, committedPattern, harness.Requests, harness.Replies}
	stepCommitted = moveStep{"committed, unknown to the target", (*relayedCluster).targetEtcd, committedPattern, harness.Replies, harness.Replies}
	stepAdopted   = moveStep{"adopted", (*relayedCluster).targetEtcd, committedPattern, harness.Requests, harness.Requests}

	moveSteps = []moveStep{stepAsked, stepCopying, stepFrozen, stepUnheard, stepCommitted, stepAdopted}
)

func (c *relayedCluster) sourceEtcd() *harness.Relay { return c.etcd[c.from] }
func (c *relayedCluster) targetEtcd() *harness.Relay { return c.etcd[c.to] }
func (c *relayedCluster) targetPort() *harness.Relay { return c.port[c.to] }

// moveUntil starts moving database 1 to the other shard, and holds the move at a step.
func (c *relayedCluster) moveUntil(step moveStep) (goOn func()) {
	c.t.Helper()
	c.t.Logf("holding a move: %s", step.name)
	c.from = c.Status().Owner(1, "").ID
	c.to = map[string]string{"1": "2", "2": "1"}[c.from]
	return step.relay(c).Catch(step.bait, step.on, step.holds, func() { c.command = c.Begin("move", "--db", "1", "--to", c.to) })
}

// settle waits for the move to end, checks that one shard has all of database 1 and the other none, and returns the owner.
func (c *relayedCluster) settle() (owner string) {
	c.t.Helper()
	harness.WaitUntil(c.t, "the move to end", func() bool {
		status, err := c.TryStatus()
		owner = status.Owner(1, "").ID
		return err == nil && len(status.Moves) == 0 && status.Shard("1").Up && status.Shard("2").Up
	})
	for id, shard := range c.Shards {
		direct := onDatabase(shard, 1)
		want := "-MOVED 16384 " + c.port[owner].Addr
		if id == owner {
			want = `"` + cargo + `"`
		}
		harness.WaitUntil(c.t, "shard "+id+" to say "+want, func() bool { return direct.Do("GET", "cargo").String() == want })
		harness.WaitUntil(c.t, "shard "+id+" to keep only what it owns", func() bool {
			return strings.Contains(direct.Do("SLUICE", "SLOTS").Text, `"slot":16384,`) == (id == owner)
		})
	}
	checkKeys(c.t, onDatabase(c.Server, 1), ballastKeys)
	return owner
}

func TestMoveSurvivesAKillAtEachStep(t *testing.T) {
	t.Parallel()
	for name, victim := range map[string]func(*relayedCluster) *harness.Process{
		"source":  func(c *relayedCluster) *harness.Process { return c.Shards[c.from].Process },
		"target":  func(c *relayedCluster) *harness.Process { return c.Shards[c.to].Process },
		"proxy":   func(c *relayedCluster) *harness.Process { return c.secondProxy.Process },
		"command": func(c *relayedCluster) *harness.Process { return c.command },
		"etcd":    func(c *relayedCluster) *harness.Process { return c.Control },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newRelayedCluster(t)
			c.secondProxy = c.AddProxy()
			killAtStep := func(n int) {
				goOn := c.moveUntil(moveSteps[n])
				killed := victim(c)
				killed.Kill()
				goOn()
				if killed != c.command {
					killed.Restart()
					if c.command.Wait() != 0 {
						t.Fatalf("the move failed: %s", c.command.Output())
					}
				}
				if owner := c.settle(); owner != c.to {
					t.Fatalf("database 1 stayed on shard %s", owner)
				}
				c.secondProxy.Await("the proxy listens", func() bool { return harness.Listening(c.secondProxy.Addr) })
				onDatabase(c.secondProxy, 1).Expect(`"`+cargo+`"`, "GET", "cargo")
			}
			target := workload.Target{Addrs: []string{c.Addr}, DB: 1, Fault: killAtStep, Faults: len(moveSteps)}
			workload.HandOff(t, target, workload.BLPop, 700, 8)
		})
	}
}

// What is written during the copy reaches the target as effects, whatever time and chance did.
func TestWritesDuringTheCopyArrive(t *testing.T) {
	t.Parallel()
	c := newRelayedCluster(t)
	client := onDatabase(c.Server, 1)
	commands := random.New(1, "all", 1)
	commands.Chancy = true
	for range 4 {
		client.Pipeline(commands.Batch(500))
		client.Expect("+OK", "SET", "cargo", cargo)
		goOn := c.moveUntil(stepCopying)
		client.Pipeline(commands.Batch(500))
		queued, _ := commands.AtomicBatch(50)
		client.Pipeline(slices.Concat([][]string{{"MULTI"}}, queued, [][]string{{"EXEC"}}))
		before := workload.TakeDump(t, c.Addr, 1)
		goOn()
		if c.command.Wait() != 0 || strings.Contains(c.command.Output(), "rolled back") {
			t.Fatal(c.command.Output())
		}
		before.Expect(t, workload.TakeDump(t, c.Addr, 1))
	}
}

func TestSecondMoveOfASlotIsRefused(t *testing.T) {
	t.Parallel()
	c := newRelayedCluster(t)
	goOn := c.moveUntil(stepCopying)
	for _, to := range []string{"1", "2"} {
		expectRefusal(t, c.Cluster, "another move is under way", "move", "--db", "1-3", "--to", to)
	}
	c.command.Await("progress is shown", func() bool {
		return strings.Contains(c.command.Output(), "Moving database 1 from shard 1 to shard 2: ")
	})
	goOn()
	if c.command.Wait() != 0 || c.settle() != c.to || strings.ContainsAny(c.command.Output(), "\r\x1b") {
		t.Errorf("the first move said: %q", c.command.Output())
	}
}

func TestInterruptedMove(t *testing.T) {
	t.Parallel()
	c := newRelayedCluster(t)
	for _, test := range []struct {
		step    moveStep
		says    string
		arrives bool
	}{{stepCopying, "rolled back", false}, {stepFrozen, "rolled back", false}, {stepCommitted, "the shards will finish it", true}} {
		goOn := c.moveUntil(test.step)
		c.command.Signal(syscall.SIGINT)
		if c.command.Wait() != 1 || !strings.Contains(c.command.Output(), test.says) {
			t.Errorf("the command said: %s", c.command.Output())
		}
		goOn()
		if owner := c.settle(); (owner == c.to) != test.arrives {
			t.Errorf("database 1 ended on shard %s", owner)
		}
	}
}

func TestRecoveryInTheMiddleOfAMove(t *testing.T) {
	t.Parallel()
	for _, step := range []moveStep{stepFrozen, stepCommitted, stepAdopted} {
		t.Run(step.name, func(t *testing.T) {
			t.Parallel()
			c := newRelayedCluster(t)
			goOn := c.moveUntil(step)
			c.command.Kill()
			c.Control.Kill()
			goOn()
			removeEtcdData(t, c.Cluster)
			c.Control.Restart()
			c.Control.Await("etcd is back", func() bool { return strings.Count(c.Control.Output(), "serving") == 2 })
			c.MustRun("init", "--recover")
			c.settle()
			c.MustRun("move", "--db", "1", "--to", c.to)
			c.settle()
		})
	}
}
