//go:build external

package frameworks

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"sluice/e2e/harness"
)

// startOutageDriver returns once a job is running. That job ends when finishJob is called.
// The driver then enqueues another, and expects both to have run once.
func startOutageDriver(t *testing.T, script, addr string, env ...string) (driver *harness.Process, finishJob func()) {
	t.Helper()
	marker := filepath.Join(t.TempDir(), "marker")
	driver = Start(t, "frameworks/"+script, Target{Addr: addr, DB: 1}, append(env, "MARKER="+marker)...)
	driver.AwaitOutput("running\n")
	return driver, func() { harness.Must(t, os.WriteFile(marker, nil, 0o600)) }
}

func TestLibrariesOutlastShardTimeout(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"sidekiq/outage.rb", "celery/outage.py", "bullmq/outage.js"} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			c := harness.NewClusterWithTimeout(t, "1s").Separate(1)
			driver, finishJob := startOutageDriver(t, script, c.Addr)
			c.Shards["1"].Kill()
			c.Dial().AwaitAbsent("other")
			finishJob()
			for range 3 { // the outage lasts as many timeouts
				client := c.Dial()
				client.Send("GET", "key")
				client.ExpectClosed()
			}
			c.Shards["1"].Restart()
			Succeed(t, driver)
		})
	}
}

func TestCeleryGetsResultPublishedWhileItsProxyWasAway(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 1)
	late, client := c.AddProxy(), c.DialDatabase(1)
	_, workerPort, err := net.SplitHostPort(c.Addr)
	harness.Must(t, err)
	driver, finishJob := startOutageDriver(t, "celery/outage.py", late.Addr, "WORKER_PORT="+workerPort)

	late.Pause()
	c.CrashShard("1")
	finishJob()
	driver.Await("the result is stored", func() bool { return len(client.Do("KEYS", "celery-task-meta-*").Elems) > 0 })
	late.Resume()
	Succeed(t, driver)
}
