//go:build external

package frameworks

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"sluice/e2e/harness"
)

// Each driver enqueues immediate, scheduled and retrying jobs on a Redis until that refuses one. It goes on
// with Sluice once the file MARKER exists, which is also when its retrying jobs succeed, and expects every job to run.
func TestLibrariesCutOverUnderLoad(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"sidekiq/cutover.rb", "celery/cutover.py", "bullmq/cutover.js"} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			source, c := harness.Redis(t, "--repl-diskless-sync-delay", "0"), harness.Up(t)
			_, port, err := net.SplitHostPort(c.Addr)
			harness.Must(t, err)
			following, marker := filepath.Join(t.TempDir(), "following"), filepath.Join(t.TempDir(), "marker")
			driver := Start(t, "frameworks/"+script, Target{Addr: source.Addr}, "NEW_PORT="+port, "NEW_DB=3", "FOLLOWING="+following, "MARKER="+marker)
			driver.AwaitOutput("running\n")

			importer, answer := c.BeginWithInput("import", "--from", "redis://"+source.Addr, "--map", "0:3", "--cutover")
			importer.AwaitOutput("Cut over now?")
			harness.Must(t, os.WriteFile(following, nil, 0o600))
			driver.AwaitOutput("ready\n")
			answer("yes")
			Succeed(t, importer)
			harness.Must(t, os.WriteFile(marker, nil, 0o600))
			Succeed(t, driver)
		})
	}
}
