//go:build external

package deploy

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

const version = "v1.2.3-4-gabcdef0"

// TestPackages builds in a fresh copy of the repository, which is gone before anything runs.
func TestPackages(t *testing.T) {
	clone, work := harness.TempDir(t), harness.TempDir(t)
	run(t, repository, "sh", "-c", `git ls-files -z --cached --others --exclude-standard | tar -c --null -T - --ignore-failed-read | tar -xC "$0"`, clone)
	prefix := filepath.Join(work, "prefix")
	run(t, clone, "make", "install", "package", "PREFIX="+prefix, "ARCHES="+runtime.GOARCH, "VERSION="+version)
	run(t, work, "mv", filepath.Join(clone, "dist"), ".")
	run(t, work, "rm", "-rf", clone)
	name := "sluice_1.2.3+4+gabcdef0_" + runtime.GOARCH

	t.Run("make install", func(t *testing.T) { checkPrefix(t, prefix) })
	t.Run("units", func(t *testing.T) { checkUnits(t, filepath.Join(prefix, "lib/systemd/system")) })
	t.Run("tarball", func(t *testing.T) {
		run(t, work, "tar", "-xf", "dist/"+name+".tar.gz")
		checkPrefix(t, filepath.Join(work, name))
	})
	t.Run("deb", func(t *testing.T) { checkDeb(t, filepath.Join(work, "dist", name+".deb")) })
}

// up starts an installed `sluice up` in a directory, and returns its address.
func up(t *testing.T, prefix, dir string) (*harness.Process, string) {
	p := harness.Start(t, nil, "env", "-C", dir, filepath.Join(prefix, "bin/sluice"), "up", "--listen", "127.0.0.1:0")
	var banner []string
	p.Await("it serves", func() bool {
		banner = regexp.MustCompile(`Sluice is listening on (\S+) `).FindStringSubmatch(p.Output())
		return banner != nil
	})
	return p, banner[1]
}

func checkPrefix(t *testing.T, prefix string) {
	for _, program := range []string{"sluice", "shardd"} {
		harness.ExpectIn(t, run(t, "/", filepath.Join(prefix, "bin", program), "--version"), version)
		harness.ExpectIn(t, string(read(t, filepath.Join(prefix, "share/bash-completion/completions", program))), "complete ", program)
	}
	_, addr := up(t, prefix, harness.TempDir(t))
	worker, producer := harness.Dial(t, addr), harness.Dial(t, addr)
	worker.Send("BLPOP", "jobs", "0")
	producer.AwaitBlocked(1)
	producer.Do("LPUSH", "jobs", "hello")
	if got := strings.Join(worker.Receive().Texts(), " "); got != "jobs hello" {
		t.Errorf("the worker got %q", got)
	}
}

func checkUnits(t *testing.T, dir string) {
	units := []string{"./shardd@3.service", "./sluice-proxy.service", "./sluice-control.service"}
	for _, unit := range units {
		run(t, dir, "systemd-analyze", "security", "--offline=true", "--threshold=20", unit)
	}
	run(t, dir, "systemd-analyze", append([]string{"verify", "--recursive-errors=no", "./sluice-proxy.socket", "./sluice.target"}, units...)...)
}

// checkDeb installs, upgrades and purges the package, under a root directory of its own.
func checkDeb(t *testing.T, deb string) {
	root := harness.TempDir(t)
	etc, state, usr := filepath.Join(root, "etc/sluice"), filepath.Join(root, "var/lib/sluice"), filepath.Join(root, "usr")
	run(t, root, "mkdir", "-p", "var/lib/dpkg", state)
	t.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin") // dpkg insists
	dpkg := func(args ...string) {
		run(t, root, "dpkg", append([]string{"--root", root, "--log=/dev/null", "--force-not-root,script-chrootless,depends,unsafe-io"}, args...)...)
	}
	dpkg("--install", deb)
	checkPrefix(t, usr)
	harness.ExpectIn(t, string(read(t, filepath.Join(root, "etc/passwd"))), "sluice:")
	if info := must(os.Stat(filepath.Join(etc, "password")))(t); info.Mode() != 0o600 || info.Size() < 32 {
		t.Errorf("the password has mode %v and %d bytes", info.Mode(), info.Size())
	}

	systemctl := func(args ...string) string {
		return run(t, root, "systemctl", append([]string{"--root", root}, args...)...)
	}
	systemctl("enable", "shardd@1", "shardd@3")
	systemctl("disable", "shardd@3")
	if enabled := systemctl("is-enabled", "sluice.target", "shardd@1"); enabled != "enabled\nenabled\n" {
		t.Errorf("after another shard was disabled: %q", enabled)
	}

	const edited = "SLUICE_MAX_MEMORY=1gb\n"
	write(t, filepath.Join(etc, "sluice.env"), edited)
	before := run(t, etc, "cat", "sluice.env", "password")
	running, addr := up(t, usr, state)
	harness.Dial(t, addr).Do("LPUSH", "jobs", "kept")
	dpkg("--install", deb)
	if run(t, etc, "cat", "sluice.env", "password") != before {
		t.Error("the upgrade changed the settings or the password")
	}
	running.Stop()
	running, addr = up(t, usr, state)
	harness.ExpectIn(t, harness.Dial(t, addr).Do("LPOP", "jobs").String(), "kept")
	running.Stop()

	dpkg("--purge", "sluice")
	left := run(t, root, "find", ".", "-type", "f")
	harness.ExpectIn(t, left, "shard-1/identity")
	if strings.Contains(left, "./usr/") || strings.Contains(left, "./etc/sluice/") {
		t.Errorf("the purge left:\n%s", left)
	}
}
