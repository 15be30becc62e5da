package cluster

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"sluice/e2e/harness"
)

// commandLine runs a program in a directory, and returns what it printed.
func commandLine(t *testing.T, dir, line string, env ...string) (string, error) {
	words := strings.Fields(line)
	cmd := harness.Command(env, harness.Binary(t, words[0]), words[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestMistakesGetOneLine(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	busy := taken.Addr().String()
	for line, says := range map[string]string{
		"sluice up --listen " + busy:                        "address already in use",
		"sluice proxy --listen " + busy:                     "address already in use",
		"shardd --id 1 --listen " + busy:                    "address already in use",
		"sluice up --listen 0 --metrics " + busy:            "choose another address with --metrics",
		"sluice up --listen 0.0.0.0:0":                      "needs a password",
		"sluice proxy --listen :0":                          "needs a password",
		"shardd --id 1 --listen [::]:0":                     "needs a password",
		"sluice up --listen 127.0.0.1:99999":                "--listen",
		"sluice up --shard 3":                               "not defined: -shard",
		"sluice up --shards 0":                              "--shards must be from 1",
		"sluice up --shards two":                            `invalid value "two"`,
		"sluice up 3":                                       `unexpected argument "3"`,
		"sluice up --durability sometimes":                  "always, everysec or none",
		"sluice up --listen 0 --max-memory much":            "such as 512mb",
		"sluice up --shard-timeout 10":                      "with its unit",
		"sluice up --log-level loud":                        "debug, info",
		"sluice up --listen 0 --pprof":                      "--pprof needs --metrics",
		"sluice up --password-file absent":                  "cannot read the password",
		"sluice up --tls-cert cert.pem":                     "go together",
		"sluice upp":                                        `no command "upp"`,
		"sluice status":                                     "no cluster is running in sluice-data",
		"sluice status --etcd nowhere":                      "is not HOST:PORT",
		"sluice drain 3 --dir elsewhere":                    "no cluster is running in elsewhere",
		"sluice drain 3 --dri elsewhere":                    "not defined: -dri",
		"shardd":                                            "needs --id",
		"shardd --id ../x":                                  "letters, digits",
		"shardd --id east":                                  "is not HOST:PORT",
		"shardd --id 1 --listen 0 --advertise 0.0.0.0:7401": "that others can reach",
	} {
		out, err := commandLine(t, harness.TempDir(t), line)
		if err == nil || !strings.Contains(out, says) || strings.Count(out, "\n") != 1 {
			t.Errorf("%s: got %q (%v), want one line with %q", line, out, err, says)
		}
	}
	if out, _ := commandLine(t, harness.TempDir(t), "shardd --id 1 --listen 0.0.0.0:0", "SLUICE_PASSWORD=x"); !strings.Contains(out, "--advertise") {
		t.Errorf("a shard on a wildcard address said %q", out)
	}
}

func TestEveryFlagHasAVariableAndIsDocumented(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/command-line.md")
	if err != nil {
		t.Fatal(err)
	}
	flagLine := regexp.MustCompile(`(?m)^ +(--[a-z-]+).*?(?:\[\$([A-Z_]+)\])?$`)
	for _, command := range []string{
		"shardd", "shardd backup", "sluice up", "sluice proxy", "sluice control", "sluice status", "sluice init",
		"sluice move", "sluice rebalance", "sluice drain", "sluice backup", "sluice import", "sluice export", "sluice failover", "sluice remove",
		"sluice reset-default-user",
	} {
		help, err := commandLine(t, "", command+" --help")
		flags := flagLine.FindAllStringSubmatch(help, -1)
		if err != nil || len(flags) < 2 {
			t.Fatalf("%s --help: %v\n%s", command, err, help)
		}
		for _, match := range flags {
			flag, variable := match[1], match[2]
			if flag != "--help" && flag != "--version" && (variable == "" || !strings.Contains(string(page), "`"+flag)) {
				t.Errorf("%s %s has the variable %q, and must be on the command line page", command, flag, variable)
			}
		}
	}
}

func TestUpTakesItsSettingsFromTheEnvironment(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, "SLUICE_SHARDS=3", "SLUICE_DURABILITY= None", "SLUICE_MAX_MEMORY=3mb", "SLUICE_MAX_WAITERS_PER_KEY=1")
	c.Dir = filepath.Join(c.Dir, strings.Repeat("a long path ", 15))
	c.Up()
	shards := c.Status().Shards
	if len(shards) != 3 || !reflect.DeepEqual(shards[1].Slots, [][2]int{{5462, 10922}}) || shards[1].DBs[1] != 5 {
		t.Fatalf("the shards are %v", shards)
	}
	stats := harness.Dial(t, shards[0].Addr).Do("SLUICE", "STATS").Text
	if !strings.Contains(stats, `"durability":"none"`) || !strings.Contains(stats, `"max_memory":1048576`) {
		t.Errorf("a shard says %s", stats)
	}
	client := c.Dial()
	c.Dial().Send("BLPOP", "jobs", "0")
	client.AwaitBlocked(1)
	if reply := client.Do("BLPOP", "jobs", "0"); !reply.IsError() {
		t.Errorf("a second waiter got %s", reply)
	}
	if info, err := os.Stat(c.Dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the directory is not private: %v, %v", info, err)
	}
	expectRefusal(t, c, "in use by another sluice", "up", "--listen=127.0.0.1:0")
}

func children(c *harness.Cluster) (pids []int) {
	status := c.Status()
	for _, shard := range status.Shards {
		pids = append(pids, shard.PID)
	}
	return append(pids, status.Proxies[0].PID)
}

// ended reports whether a process is gone, or only waits to be reaped.
func ended(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err != nil || strings.Contains(string(stat), ") Z ")
}

func TestUpRestartsItsChildren(t *testing.T) {
	t.Parallel()
	c := harness.Up(t)
	fillKeys(c.Dial(), 100)
	addr := c.Status().Shard("1").Addr
	for _, pid := range children(c) {
		if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		harness.WaitUntil(t, "a child to end", func() bool { return ended(pid) })
		checkKeys(t, c.Dial(), 100) // the port stays open meanwhile
	}
	if status := c.Status(); status.Shard("1").Addr != addr || len(status.Proxies) != 1 {
		t.Errorf("after the restarts: %+v", status)
	}
}

func TestChildrenEndWithUp(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t)
	for signal, want := range map[syscall.Signal]int{syscall.SIGINT: 0, syscall.SIGTERM: 0, syscall.SIGKILL: -1} {
		pids := children(c.Up())
		c.Dial().Send("BLPOP", "jobs", "0")
		c.Dial().AwaitBlocked(1)
		c.Signal(signal)
		if code := c.Wait(); code != want || strings.Contains(c.Output(), "level=") {
			t.Errorf("after %s the exit code is %d, and the output:\n%s", signal, code, c.Output())
		}
		for _, pid := range pids {
			harness.WaitUntil(t, "a child to end", func() bool { return ended(pid) })
		}
	}
}

func TestUpEndsWithTheMessageOfAShardThatCannotStart(t *testing.T) {
	t.Parallel()
	c := harness.Up(t)
	c.Stop()
	directory := filepath.Join(c.Dir, "shard-2")
	away := directory + ".away"
	if err := os.Rename(directory, away); err != nil {
		t.Fatal(err)
	}
	expectRefusal(t, c, "shard 2 cannot start: wrong data directory", "up", "--listen=127.0.0.1:0")
	if err := errors.Join(os.RemoveAll(directory), os.Rename(away, directory)); err != nil {
		t.Fatal(err)
	}
	c.Up().Dial().Expect("0", "DBSIZE")
}

func TestShardRefusesAnIDInUse(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 1, "--durability=none")
	if out, err := commandLine(t, "", "shardd --id 1 --listen 0 --durability none --dir "+c.Dir); !strings.Contains(out, "already running") {
		t.Errorf("got %q (%v)", out, err)
	}
}

func TestBashCompletion(t *testing.T) {
	t.Parallel()
	sluice := harness.Binary(t, "sluice")
	for typed, want := range map[string]string{"reb": "rebalance", "up --dura": "--durability", "drain 3 --di": "--dir"} {
		script := `eval "$("$0" completion bash)"; COMP_WORDS=("$0" $1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _sluice; echo -n "${COMPREPLY[@]}"`
		if got, err := harness.Command(nil, "bash", "-c", script, sluice, typed).CombinedOutput(); string(got) != want {
			t.Errorf("%q is completed to %q (%v), want %q", typed, got, err, want)
		}
	}
}
