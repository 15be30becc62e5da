package eventloop

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sluice/wire/transport"
)

// recorder is a handler that reports its events on channels, and discards input.
type recorder struct {
	opened chan *Conn
	eof    chan struct{}
	closed chan error
}

func newRecorder() *recorder {
	return &recorder{opened: make(chan *Conn, 1), eof: make(chan struct{}, 1), closed: make(chan error, 1)}
}

func (r *recorder) OnOpen(c transport.Conn) { r.opened <- c.(*Conn) }
func (r *recorder) OnData(data []byte) int  { return len(data) }
func (r *recorder) OnEOF()                  { r.eof <- struct{}{} }
func (r *recorder) OnDrain()                {}
func (r *recorder) OnClose(err error)       { r.closed <- err }

// fixture is a connection on a loop, with a user timeout of an hour, and its peer.
type fixture struct {
	*recorder
	t      *testing.T
	conn   *Conn
	peer   net.Conn
	socket *net.TCPConn // under peer
}

// runWithAndWithoutTLS runs test after 5 bytes, which it passes as base, were acknowledged.
func runWithAndWithoutTLS(t *testing.T, test func(f *fixture, base int64)) {
	for _, name := range []string{"tcp", "tls"} {
		t.Run(name, func(t *testing.T) {
			client, server := newTCPPair(t)
			f := &fixture{recorder: newRecorder(), t: t, peer: client, socket: client.(*net.TCPConn)}
			if name == "tls" {
				f.peer, server = upgradeToTLS(client, server, tls.VersionTLS13)
			}
			must(0, startLoop(t).Adopt(server, f))
			f.conn = <-f.opened
			f.call(func() { f.conn.SetUserTimeout(time.Hour) })
			base := f.write([]byte("hello"))
			must(io.ReadFull(f.peer, make([]byte, 5)))
			f.waitUntilAcknowledged(base, false)
			test(f, base)
		})
	}
}

func (f *fixture) call(task func()) { must(0, f.conn.loop.Call(f.t.Context(), task)) }

func (f *fixture) write(data []byte) (end int64) {
	f.call(func() {
		f.conn.Write(data)
		end = f.conn.End()
	})
	return end
}

func (f *fixture) waitUntilAcknowledged(expected int64, expectedBroken bool) {
	f.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(time.Millisecond) {
		var count int64
		var broken bool
		f.call(func() { count, broken = f.conn.Acknowledged() })
		if count == expected && broken == expectedBroken {
			return
		}
		if count > expected || time.Now().After(deadline) {
			f.t.Fatalf("Acknowledged() = %d, %v; expected %d, %v", count, broken, expected, expectedBroken)
		}
	}
}

// dropPackets makes the peer's kernel drop all that arrives, as if the network were cut.
func (f *fixture) dropPackets() {
	must(0, must(f.socket.SyscallConn()).Control(func(fd uintptr) {
		dropAll := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}
		must(0, unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: 1, Filter: &dropAll}))
	}))
}

func TestAcknowledgedExcludesBytesAnsweredByAReset(t *testing.T) {
	runWithAndWithoutTLS(t, func(f *fixture, base int64) {
		must(0, f.socket.Close())
		<-f.eof
		f.write([]byte("lost"))
		if err := <-f.closed; !errors.Is(err, syscall.EPIPE) {
			f.t.Errorf("OnClose(%v); expected EPIPE", err)
		}
		f.waitUntilAcknowledged(base, true)
	})
}

func TestAcknowledgedSurvivesAReadError(t *testing.T) {
	runWithAndWithoutTLS(t, func(f *fixture, base int64) {
		f.dropPackets()
		f.write([]byte("lost"))
		must(0, errors.Join(f.socket.SetLinger(0), f.socket.Close()))
		if err := <-f.closed; !errors.Is(err, syscall.ECONNRESET) {
			f.t.Errorf("OnClose(%v); expected ECONNRESET", err)
		}
		f.waitUntilAcknowledged(base, true)
	})
}

func TestUserTimeoutFailsTheConnection(t *testing.T) {
	for name, prepare := range map[string]func(*fixture){
		"reading": func(*fixture) {},
		"paused":  func(f *fixture) { f.call(f.conn.Pause) },
		"after EOF": func(f *fixture) {
			must(0, f.socket.CloseWrite())
			<-f.eof
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runWithAndWithoutTLS(t, func(f *fixture, base int64) {
				prepare(f)
				f.call(func() { f.conn.SetUserTimeout(50 * time.Millisecond) })
				f.dropPackets()
				f.write([]byte("lost"))
				if err := <-f.closed; !errors.Is(err, syscall.ETIMEDOUT) {
					f.t.Errorf("OnClose(%v); expected ETIMEDOUT", err)
				}
				f.waitUntilAcknowledged(base, true)
			})
		})
	}
}

func TestAcknowledgedIsCapturedByEveryKindOfClose(t *testing.T) {
	for name, closeConn := range map[string]func(*Conn){"Close": (*Conn).Close, "Finish": (*Conn).Finish, "Abort": (*Conn).Abort} {
		t.Run(name, func(t *testing.T) {
			runWithAndWithoutTLS(t, func(f *fixture, _ int64) {
				end := f.write([]byte("delivered"))
				for must(unix.IoctlGetInt(int(f.conn.fd), unix.SIOCOUTQ)) > 0 { // Acknowledged would cache the count
					time.Sleep(time.Millisecond)
				}
				f.dropPackets()
				f.write([]byte("lost"))
				f.call(func() { closeConn(f.conn) })
				if err := <-f.closed; err != nil {
					f.t.Errorf("OnClose(%v); expected nil", err)
				}
				f.waitUntilAcknowledged(end, true)
			})
		})
	}
}

func TestAbortResetsTheConnection(t *testing.T) {
	runWithAndWithoutTLS(t, func(f *fixture, _ int64) {
		f.call(f.conn.Abort)
		if _, err := io.ReadAll(f.peer); !errors.Is(err, syscall.ECONNRESET) {
			f.t.Errorf("the peer read %v; expected ECONNRESET", err)
		}
	})
}

func TestAUnixSocketAcknowledgesAllThatWasSent(t *testing.T) {
	client, server := newConnPair(t, "unix", t.TempDir()+"/s")
	f := &fixture{recorder: newRecorder(), t: t}
	must(0, startLoop(t).Adopt(server, f))
	f.conn = <-f.opened
	f.waitUntilAcknowledged(f.write([]byte("unread")), false)
	must(0, client.Close())
	f.waitUntilAcknowledged(6, true)
}
