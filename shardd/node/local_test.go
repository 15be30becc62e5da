package node

import (
	"errors"
	"strings"
	"testing"
	"time"

	"sluice/wire/auth"
	"sluice/wire/link"
)

// exchange sends inline commands to the node's own port, and returns the replies.
func (f *fixture) exchange(c *fakeConn, commands ...string) string {
	c.output = nil
	c.receive([]byte(strings.Join(commands, "\r\n") + "\r\n"))
	f.settle()
	return strings.Join(strings.Fields(string(c.output)), " ")
}

func TestOwnPortLogsInAsTheProxyDoes(t *testing.T) {
	f := startFixture(t)
	f.policy.Password = auth.NewPassword("secret")
	c := f.dial()
	for _, step := range [][2]string{
		{"GET k", "-NOAUTH"},
		{"SLUICE STATS", "-NOAUTH"},
		{"HELLO 3 AUTH default wrong", "-WRONGPASS"},
		{"HELLO 3 AUTH default secret SETNAME x", "%7 $6 server $5 redis"},
		{"SELECT x", "-ERR value is not an integer"},
		{"GET k", "-MOVED"},
		{"SELECT 1", "+OK"},
		{"GET k", "_"},
	} {
		if step[1] == "-MOVED" {
			next := f.current.Clone()
			next.Epoch++
			next.Shards[1].Slots.AddRange(0, database-1)
			f.setMap(next)
			step[1] = "-MOVED 7629 [::1]:2"
		}
		if got := f.exchange(c, step[0]); !strings.HasPrefix(got, step[1]) {
			t.Errorf("%s got %s, expected %s", step[0], got, step[1])
		}
	}
}

func TestALocalPopIsLeasedUntilItsBytesAreAcknowledged(t *testing.T) {
	for _, c := range []struct {
		name         string
		acknowledged bool
		end          func(*fixture, *fakeConn)
	}{
		{"delivered", true, func(_ *fixture, c *fakeConn) { c.handler.OnClose(nil) }},
		{"connection lost", false, func(_ *fixture, c *fakeConn) { c.handler.OnClose(nil) }},
		{"crash", false, func(f *fixture, _ *fakeConn) { f.crash() }},
		{"stop", false, func(f *fixture, _ *fakeConn) { f.Stop(func() {}); f.settle(); f.crash() }},
	} {
		f := startFixture(t)
		conn := f.dial()
		if got := f.exchange(conn, "SELECT 1", "RPUSH q job", "BLPOP q 0", "LLEN q"); got != "+OK :1 *2 $1 q $3 job :0" {
			t.Fatalf("got %s", got)
		}
		expected := "+OK :1"
		if c.acknowledged {
			conn.acknowledged, expected = conn.sent, "+OK :0"
		}
		c.end(f, conn)
		f.advance(time.Second)
		if got := f.exchange(f.dial(), "SELECT 1", "LLEN q"); got != expected {
			t.Errorf("%s: got %s, expected %s", c.name, got, expected)
		}
	}
}

func TestHandshake(t *testing.T) {
	f := startFixture(t)
	f.Node.config.Password, f.policy.Password = auth.NewPassword("old", "secret"), auth.NewPassword("old", "secret")
	for _, c := range []struct {
		addr, password string
		expected       error
	}{{"[::1]:1", "secret", nil}, {"[::1]:1", "wrong", link.ErrProof}, {"[::1]:9", "secret", errOtherShard}} {
		handshake, conn := link.Handshake{Addr: c.addr, Nonce: "n", Password: auth.NewPassword(c.password), Request: []string{link.PurposeLink, "test", "1", "0", "0"}}, f.dial()
		var err error
		for output := handshake.Begin(); err == nil && !handshake.Done(); conn.output = nil {
			if conn.receive(output); strings.Contains(string(output), "secret") {
				t.Fatalf("the password was sent: %q", output)
			}
			_, output, err = handshake.Receive(conn.output)
		}
		if !errors.Is(err, c.expected) {
			t.Errorf("%+v got %v", c, err)
		}
	}
	for _, greeting := range []string{"SLUICE HELLO 3", "SLUICE LINK 1 5 0 test 1"} {
		if got := f.exchange(f.dial(), greeting); got != "-"+string(link.ErrVersion) {
			t.Errorf("%s got %s", greeting, got)
		}
	}
}
