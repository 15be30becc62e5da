package deploy

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	harness.Must(t, os.WriteFile(path, []byte(text), 0o600))
}

// run runs a program in a directory, and returns what it printed. It has to succeed.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := harness.Command(nil, program, args...)
	cmd.Dir = dir
	return harness.Output(t, cmd)
}

func TestShippedSettingsAreRealVariables(t *testing.T) {
	help := run(t, "", harness.Binary(t, "sluice"), "proxy", "--help") + run(t, "", harness.Binary(t, "shardd"), "--help")
	files := must(filepath.Glob(repository + "/deploy/*/*"))(t)
	for _, path := range append(files, repository+"/deploy/Dockerfile", repository+"/docs/operations.md") {
		for _, variable := range regexp.MustCompile(`(SLUICE|SHARDD)_[A-Z_]+`).FindAllString(string(read(t, path)), -1) {
			if !regexp.MustCompile(`\$` + variable + `\b`).MatchString(help) {
				t.Errorf("%s names %s, which no server reads", path, variable)
			}
		}
	}
}

func TestSubcommandsTakeTheUnitsSettings(t *testing.T) {
	cluster := harness.NewCluster(t, "SLUICE_PASSWORD=hunter2").Up("--shards", "1")
	client := cluster.Dial()
	client.Do("AUTH", "hunter2")
	client.Do("RPUSH", "mail\x1b[2J", "a", "b", "c")

	etc, sluice := harness.TempDir(t), harness.Binary(t, "sluice")
	settings := filepath.Join(etc, "sluice.env")
	write(t, filepath.Join(etc, "password"), "hunter2\n")
	write(t, settings, "# Saved on Windows\r\nSLUICE_MAX_MEMORY=12.5%\r\nSLUICE_DIR=\""+cluster.Dir+"\"\r\n")
	harness.ExpectIn(t, run(t, etc, sluice, "top", "--settings", settings, "--interval", "10ms"), "1 shard", "1 key,", `mail\x1b[2J`)

	write(t, settings, "SLUICE_DIR="+etc+"\n")
	harness.ExpectIn(t, run(t, etc, sluice, "status", "--settings", settings, "--dir", cluster.Dir), "0-16383")

	write(t, settings, "SLUICE_PASSWORD='hunter2\n")
	out, err := harness.Command(nil, sluice, "status", "--settings", settings).CombinedOutput()
	if err == nil || !strings.Contains(string(out), "NAME=VALUE") || strings.Contains(string(out), "hunter2") {
		t.Errorf("a malformed file gave %v: %s", err, out)
	}
}
