//go:build external

package deploy

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"sluice/e2e/harness"
)

// TestReloadScript runs the units' ExecReload with the directories that systemd would provide.
func TestReloadScript(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("ExecReload runs as root")
	}
	const unitUser = 65534
	etc, credentials, runtime := harness.TempDir(t), harness.TempDir(t), harness.TempDir(t)
	harness.Must(t, os.Chown(runtime, unitUser, unitUser))
	write(t, filepath.Join(credentials, "password"), "old")
	write(t, filepath.Join(etc, "password"), "new")
	env := []string{"CREDENTIALS_DIRECTORY=" + credentials, "RUNTIME_DIRECTORY=" + runtime}
	c := harness.NewCluster(t, env...).Up("--shards=1")
	c.Dial().Expect("+OK", "AUTH", "old")

	harness.Output(t, harness.Command(env, repository+"/deploy/package/reload.sh", etc, strconv.Itoa(c.PID())))
	c.Await("the new password is valid", func() bool { return !c.Dial().Do("AUTH", "new").IsError() })
	info := must(os.Stat(filepath.Join(runtime, "password")))(t)
	if owner := info.Sys().(*syscall.Stat_t).Uid; owner != unitUser || info.Mode() != 0o600 {
		t.Errorf("the copy has owner %d and mode %v", owner, info.Mode())
	}
}
