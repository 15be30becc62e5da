package service

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/coreos/go-systemd/v22/activation"
	"github.com/panjf2000/gnet/v2/pkg/socket"
	"golang.org/x/sys/unix"

	"sluice/cmd/options"
	"sluice/wire/auth"
)

// InheritedAddr is the value of --listen for the socket that `sluice up` passes.
const InheritedAddr = "fd:3"

// Resolve reads the value of an address flag. A port alone is on loopback, and a
// host alone takes defaultPort, unless that is 0.
func Resolve(flag, typed string, defaultPort int) (*net.TCPAddr, error) {
	text := strings.TrimSpace(typed)
	if _, err := strconv.Atoi(text); err == nil {
		text = net.JoinHostPort("127.0.0.1", text)
	} else if text != "" && defaultPort != 0 {
		text = WithPort(text, defaultPort)
	}
	if _, port, err := net.SplitHostPort(text); err != nil || port == "" {
		return nil, fmt.Errorf("--%s %q is not HOST:PORT", flag, typed)
	}
	addr, err := net.ResolveTCPAddr("tcp", text)
	if err != nil {
		return nil, fmt.Errorf("--%s %q: %w", flag, typed, err)
	}
	return addr, nil
}

// WithPort adds a port to an address that is only a host.
func WithPort(addr string, port int) string {
	host := strings.TrimSuffix(strings.TrimPrefix(addr, "["), "]")
	if strings.Contains(host, ":") && net.ParseIP(host) == nil {
		return addr
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}

// A Port is where a server will take connections that carry data.
type Port struct {
	addr      *net.TCPAddr
	inherited *net.TCPListener
}

// FindPort returns the socket that systemd or `sluice up` passed, or else the
// address of --listen. It refuses to serve other machines without a password.
func FindPort(listen string, defaultPort int, password *auth.Password) (p Port, err error) {
	if p.inherited, err = inherit(listen); err != nil {
		return p, err
	}
	if p.inherited != nil {
		p.addr = p.inherited.Addr().(*net.TCPAddr)
	} else if p.addr, err = Resolve("listen", listen, defaultPort); err != nil {
		return p, err
	}
	if password == nil && !p.addr.IP.IsLoopback() {
		return p, fmt.Errorf("%s is open to other machines, so it needs a password: give --password-file or $%s, or listen on 127.0.0.1",
			p.addr, options.PasswordEnv)
	}
	return p, nil
}

func inherit(listen string) (*net.TCPListener, error) {
	files := activation.Files(true)
	if listen == InheritedAddr {
		files = []*os.File{os.NewFile(3, listen)}
	}
	if len(files) == 0 {
		return nil, nil
	}
	defer files[0].Close()
	listener, _ := net.FileListener(files[0])
	if tcp, ok := listener.(*net.TCPListener); ok && len(files) == 1 {
		return tcp, nil
	}
	return nil, errors.New("the sockets passed to this process must be exactly one listening TCP socket")
}

// Wildcard reports whether the port is on all of the machine's addresses.
func (p Port) Wildcard() bool { return p.addr.IP == nil || p.addr.IP.IsUnspecified() }

// Open starts listening.
func (p Port) Open() (*net.TCPListener, error) {
	if p.inherited != nil {
		return p.inherited, nil
	}
	return Listen("listen", p.addr)
}

// Addr returns the address that Open listens on.
func (p Port) Addr() *net.TCPAddr {
	if p.addr.IP == nil {
		return &net.TCPAddr{IP: net.IPv6unspecified, Port: p.addr.Port}
	}
	return p.addr
}

// Reserve tells whether Open would work now, without letting any client connect, and
// replaces port 0 by a real one. The kernel assigns that to nobody else until release.
func (p *Port) Reserve() (release func(), err error) {
	if p.inherited != nil {
		return func() {}, nil
	}
	family, local := unix.AF_INET, unix.Sockaddr(&unix.SockaddrInet4{Port: p.addr.Port})
	if ip := p.addr.IP.To4(); ip != nil {
		local = &unix.SockaddrInet4{Port: p.addr.Port, Addr: [4]byte(ip)}
	} else if p.addr.IP != nil {
		var zoneID uint32
		if device, err := net.InterfaceByName(p.addr.Zone); err == nil {
			zoneID = uint32(device.Index)
		}
		family, local = unix.AF_INET6, &unix.SockaddrInet6{Port: p.addr.Port, Addr: [16]byte(p.addr.IP), ZoneId: zoneID}
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, listenError("listen", p.addr, err)
	}
	release = func() { _ = unix.Close(fd) }
	if err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err == nil {
		err = unix.Bind(fd, local)
	}
	if err == nil {
		local, err = unix.Getsockname(fd)
	}
	if err != nil {
		release()
		return nil, listenError("listen", p.addr, err)
	}
	p.addr = &net.TCPAddr{IP: p.addr.IP, Port: socket.SockaddrToTCPOrUnixAddr(local).(*net.TCPAddr).Port, Zone: p.addr.Zone}
	return release, nil
}

// Listen opens the address of a flag.
func Listen(flag string, addr *net.TCPAddr) (*net.TCPListener, error) {
	network := "tcp"
	if addr.IP.To4() != nil {
		network = "tcp4" // or 0.0.0.0 would open IPv6 too
	}
	listener, err := net.ListenTCP(network, addr)
	return listener, listenError(flag, addr, err)
}

func listenError(flag string, addr *net.TCPAddr, err error) error {
	if err == nil {
		return nil
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return fmt.Errorf("cannot listen on %s: %w; choose another address with --%s", addr, err, flag)
}
