// Package frameworks runs real queue libraries against Sluice. Each driver
// checks itself, prints the step it is at, and exits with 0 only if all went well.
//
// A driver finds the server in the variables PORT and DB, a key prefix in TAG, any user and
// password in ACL_USER and PASSWORD, and a scratch directory in WORK. The script "install" fetches the libraries.
package frameworks

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"sluice/e2e/harness"
)

// A Target is where a program keeps its keys.
type Target struct {
	Addr string // on 127.0.0.1
	DB   int
	Tag  string // if not empty, the library's key prefix
}

// Start runs a .js, .py or .rb file, whose path is relative to the e2e
// directory. It first installs that language's libraries, if they are missing.
func Start(t harness.T, script string, target Target, env ...string) *harness.Process {
	t.Helper()
	_, port, err := net.SplitHostPort(target.Addr)
	if err != nil {
		t.Fatalf("%v", err)
	}
	env = append([]string{"PORT=" + port, "DB=" + strconv.Itoa(target.DB), "TAG=" + target.Tag, "WORK=" + harness.TempDir(t)}, env...)

	e2e := filepath.Join(output(t, "go", "list", "-m", "-f", "{{.Dir}}"), "e2e")
	install := func(language string) string { return output(t, filepath.Join(e2e, "frameworks", "install"), language) }
	script = filepath.Join(e2e, script)
	var interpreter string
	switch filepath.Ext(script) {
	case ".js":
		interpreter = "node"
		env = append(env, "NODE_PATH="+install("node")+"/node_modules")
	case ".py":
		interpreter = install("python") + "/env/bin/python"
		env = append(env, "PYTHONPATH="+filepath.Dir(script)+":"+filepath.Join(e2e, "frameworks", "python"), "PYTHONUNBUFFERED=1", "PYTHONDONTWRITEBYTECODE=1")
	case ".rb":
		dir := install("ruby")
		interpreter = dir + "/env/bin/ruby"
		gems := "sidekiq7"
		if target.Tag != "" {
			gems = "sidekiq6" // the last with a key prefix
		}
		env = append(env, "RUBYLIB="+filepath.Join(dir, gems))
	default:
		t.Fatalf("no interpreter for %s", script)
	}
	return harness.Start(t, env, interpreter, script)
}

// Succeed waits for a program, and fails the test unless it exits with 0.
func Succeed(t harness.T, p *harness.Process) {
	t.Helper()
	if code := p.Wait(); code != 0 {
		t.Errorf("%s exited with %d", p, code)
	}
}

func output(t harness.T, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", cmd, err)
	}
	return strings.TrimSpace(string(out))
}
