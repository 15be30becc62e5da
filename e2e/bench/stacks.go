package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"sluice/e2e/harness"
)

// A stack is something that serves the Redis protocol.
type stack struct {
	name    string
	program string // must be on PATH, or the stack is left out
	launch  func(b *bench, s *stack, durable bool)

	// Once it runs.
	addr     string
	front    []int            // the pids of proxies
	backends []int            // and of the processes that hold the data
	flush    []string         // the addresses that take FLUSHALL
	cluster  *harness.Cluster // Sluice's
	server   *harness.Server  // a lone Redis's
}

func (s *stack) pids() []int { return slices.Concat(s.front, s.backends) }

var (
	sluice    = sluiceWith("Sluice")
	baseline  = sluiceFrom("Baseline", os.Getenv("SLUICE_BASELINE"))
	redis     = stack{name: "Redis", program: "redis-server", launch: launchAlone}
	valkey    = stack{name: "Valkey", program: "valkey-server", launch: launchAlone}
	predixy   = stack{name: "predixy + Redis", program: "predixy", launch: launchPredixy}
	twemproxy = stack{name: "twemproxy + Redis", program: "nutcracker", launch: launchTwemproxy}
)

// available returns the stacks that can run here, not yet started.
func (b *bench) available(kinds ...stack) (stacks []*stack) {
	for _, s := range kinds {
		_, err := exec.LookPath(s.program)
		unwanted := slices.ContainsFunc(b.without, func(prefix string) bool { return strings.HasPrefix(strings.ToLower(s.name), strings.ToLower(prefix)) })
		if s.program == "" || (err == nil && !unwanted) {
			stacks = append(stacks, &s)
		}
	}
	return stacks
}

// running returns the available stacks, started without persistence.
func (b *bench) running(kinds ...stack) []*stack { return b.startAvailable(false, kinds...) }

// startAvailable starts the stacks that can run here.
func (b *bench) startAvailable(durable bool, kinds ...stack) []*stack {
	stacks := b.available(kinds...)
	for i, s := range stacks {
		stacks[i] = b.start(s, durable)
	}
	return stacks
}

// start runs a fresh stack until the current scope ends. A durable one syncs before every reply.
func (b *bench) start(kind *stack, durable bool) *stack {
	s := &stack{name: kind.name, program: kind.program, launch: kind.launch}
	b.onStackCore(func() { s.launch(b, s, durable) })
	return s
}

func (b *bench) flushAll(s *stack) {
	for _, addr := range s.flush {
		harness.Dial(b, addr).Expect("+OK", "FLUSHALL")
	}
}

// sluiceFrom is another build of Sluice. It is left out unless binaryDirectory holds one.
func sluiceFrom(name, binaryDirectory string) stack {
	s := sluiceWith(name)
	s.program = filepath.Join("/", binaryDirectory, "sluice")
	return s
}

func sluiceWith(name string, flags ...string) stack {
	return stack{name: name, launch: func(b *bench, s *stack, durable bool) {
		mode := "none"
		if durable {
			mode = "always"
		}
		s.cluster = harness.NewCluster(b)
		if s.program != "" {
			s.cluster.BinaryDirectory = filepath.Dir(s.program)
		}
		s.cluster.Up(append([]string{"--durability", mode}, flags...)...)
		s.addr, s.flush = s.cluster.Addr, []string{s.cluster.Addr}
		status := s.cluster.Status()
		s.front = []int{s.cluster.PID(), status.Proxies[0].PID}
		for _, shard := range status.Shards {
			s.backends = append(s.backends, shard.PID)
		}
	}}
}

// addBackend starts a Redis or Valkey, and returns the path of its Unix socket.
func addBackend(b *bench, s *stack, program string, durable bool, flags ...string) string {
	dir, addr := harness.TempDir(b), harness.FreeAddr(b)
	host, port, _ := strings.Cut(addr, ":")
	socket := filepath.Join(dir, "socket")
	flags = append(flags, "--bind", host, "--port", port, "--unixsocket", socket, "--dir", dir, "--save", "", "--maxclients", "19000")
	if durable {
		flags = append(flags, "--appendonly", "yes", "--appendfsync", "always")
	}
	s.server = serve(b, addr, program, flags...)
	s.backends, s.flush = append(s.backends, s.server.PID()), append(s.flush, addr)
	return socket
}

func serve(b *bench, addr, program string, args ...string) *harness.Server {
	p := harness.Start(b, nil, program, args...)
	p.Await(program+" listens", func() bool { return harness.Listening(addr) })
	return &harness.Server{Process: p, Addr: addr}
}

func launchAlone(b *bench, s *stack, durable bool) {
	addBackend(b, s, s.program, durable)
	s.addr = s.server.Addr
}

func launchPredixy(b *bench, s *stack, durable bool) {
	launchProxy(b, s, durable, `Bind %s
WorkerThreads 1
StandaloneServerPool {
  Hash crc16
  HashTag "{}"
  Distribution modula
  RefreshMethod fixed
  Group a {
    + %s
  }
  Group b {
    + %s
  }
}
`)
}

func launchTwemproxy(b *bench, s *stack, durable bool) {
	_, statsPort, _ := strings.Cut(harness.FreeAddr(b), ":")
	launchProxy(b, s, durable, `pool:
  listen: %s
  redis: true
  hash_tag: "{}"
  distribution: modula
  servers:
    - %s:1 a
    - %s:1 b
`, "--stats-addr=127.0.0.1", "--stats-port="+statsPort, "--conf-file")
}

// launchProxy puts a proxy before two Redis. Its config has a place for its address and for their sockets.
func launchProxy(b *bench, s *stack, durable bool, config string, flags ...string) {
	first, second := addBackend(b, s, "redis-server", durable), addBackend(b, s, "redis-server", durable)
	s.addr = harness.FreeAddr(b)
	path := filepath.Join(harness.TempDir(b), "proxy.conf")
	b.must(os.WriteFile(path, fmt.Appendf(nil, config, s.addr, first, second), 0o600))
	s.front = []int{serve(b, s.addr, s.program, append(flags, path)...).PID()}
}
