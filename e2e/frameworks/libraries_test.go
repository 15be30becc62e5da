//go:build external

package frameworks

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"sluice/e2e/harness"
)

func TestLibrariesOnNumberedDatabases(t *testing.T) {
	t.Parallel()
	c := harness.Up(t)
	runTogether(t, c, func(n int) Target { return Target{Addr: c.Addr, DB: 1 + n} })
}

func TestLibrariesWithHashTag(t *testing.T) {
	t.Parallel()
	c := harness.Up(t)
	runTogether(t, c, func(int) Target { return Target{Addr: c.Addr, Tag: "{q}"} })
}

// runTogether runs all four flows at once.
func runTogether(t *testing.T, c *harness.Cluster, target func(n int) Target) {
	var drivers []*harness.Process
	for n, script := range []string{"sidekiq/driver.rb", "celery/driver.py", "bullmq/driver.js"} {
		drivers = append(drivers, Start(t, "frameworks/"+script, target(n)))
	}
	runStreams(t, target(len(drivers)))
	for _, driver := range drivers {
		Succeed(t, driver)
	}
	// A library may swallow an error that costs it a feature.
	if count, found := c.Dial().Info("errorstats")["errorstat_CROSSSLOT"]; found {
		t.Errorf("CROSSSLOT errors: %s", count)
	}
}

func TestBullMQThroughFaults(t *testing.T) {
	t.Parallel()
	c := harness.Up(t)
	p := Start(t, "frameworks/bullmq/steady.js", Target{Addr: c.Addr, DB: 1})
	progress := func(when string) {
		done := func() int { return strings.Count(p.Output(), ".") }
		before := done()
		p.Await("jobs complete "+when, func() bool { return done() >= before+50 })
	}
	progress("at first")
	for range 2 {
		to := "1"
		if c.Status().Owner(1, "").ID == to {
			to = "2"
		}
		c.MustRun("move", "--db", "1", "--to", to)
		if owner := c.Status().Owner(1, "").ID; owner != to {
			t.Fatalf("the database is on shard %s, want %s", owner, to)
		}
		progress("after a move")
		c.CrashShard(to)
		progress("after a crash")
	}
	p.Signal(syscall.SIGINT)
	Succeed(t, p)
}

func TestBullMQBenchmarkReportsItsRate(t *testing.T) {
	t.Parallel()
	const jobs = 200
	p := Start(t, "frameworks/bullmq/bench.js", Target{Addr: harness.Up(t).Addr, DB: 1}, fmt.Sprint("JOBS=", jobs))
	Succeed(t, p)
	var result map[string]float64
	if err := json.Unmarshal([]byte(p.Output()), &result); err != nil || result["jobs"] != jobs || result["jobs_per_s"] <= 0 {
		t.Errorf("got %v, %v", result, err)
	}
}
