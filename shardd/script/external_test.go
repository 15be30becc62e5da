//go:build external

package script

import (
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/wire/resp"
)

var (
	update = flag.Bool("update", false, "write Redis's replies to the case files")
	rounds = flag.Int("rounds", 500, "of random scripts")
)

// An oracle is a connection to a Redis of its own.
type oracle struct {
	t     *testing.T
	conn  net.Conn
	proto resp.Proto
	buf   [64 << 10]byte
}

func startRedis(t *testing.T) *oracle {
	dir := t.TempDir()
	server := exec.CommandContext(t.Context(), "redis-server", "--port", "0", "--unixsocket", "socket", "--save", "")
	server.Dir = dir
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() }) // the context has killed it
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		conn, err := new(net.Dialer).DialContext(t.Context(), "unix", filepath.Join(dir, "socket"))
		if err == nil {
			return &oracle{t: t, conn: conn}
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func (o *oracle) do(args ...string) string {
	_ = o.conn.SetDeadline(time.Now().Add(time.Minute))
	_, err := o.conn.Write(resp.AppendCommand(nil, args...))
	var reply []byte
	for err == nil {
		if _, _, whole := resp.CutReply(reply); whole {
			return string(reply)
		}
		var n int
		n, err = o.conn.Read(o.buf[:])
		reply = append(reply, o.buf[:n]...)
	}
	o.t.Fatalf("%q: %v", args, err)
	return ""
}

func (o *oracle) eval(proto resp.Proto, body string) string {
	if proto != o.proto {
		o.do("HELLO", strconv.Itoa(int(proto)))
		o.proto = proto
	}
	if strings.Contains(body, "redis") {
		o.do("FLUSHALL")
	}
	return withoutDigest(o.do(append([]string{"EVAL", body, "2"}, strings.Fields(caseKeys+" "+caseArgs)...)...), body)
}

// compare runs a script in Redis and here.
func (o *oracle) compare(r *fixture, body string) {
	if got, expected := r.eval(resp.RESP2, body), o.eval(resp.RESP2, body); got != expected {
		o.t.Errorf("%s\ngot  %.900q\nexpected %.900q", body, got, expected)
	}
}

func TestExternalCases(t *testing.T) {
	for _, f := range caseFiles(t) {
		redis := startRedis(t)
		var text []byte
		for i, body := range f.scripts {
			reply := redis.eval(f.proto, body)
			text = fmt.Appendf(text, "%s\n\t%q\n", strings.ReplaceAll(body, "\n", "␤"), reply)
			if !*update && reply != f.replies[i] {
				t.Errorf("%s\nRedis %q\nfile  %q", body, reply, f.replies[i])
			}
		}
		if *update {
			if err := os.WriteFile(f.path, text, 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestExternalMoreCases(t *testing.T) {
	dir := os.Getenv("SLUICE_SHARED")
	if dir == "" {
		t.Skip("SLUICE_SHARED does not name a directory with compat/lua-cases.txt")
	}
	redis, r := startRedis(t), newFixture(Config{})
	for _, body := range readCases(t, filepath.Join(dir, "compat", "lua-cases.txt")).scripts {
		redis.compare(r, body)
	}
}
