package harness

import (
	"encoding/json"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"sluice/router/slot"
)

// A Server is a process and the address at which it serves RESP.
type Server struct {
	*Process
	Addr string
}

// Dial connects a new client.
func (s *Server) Dial() *Client {
	s.t.Helper()
	return Dial(s.t, s.Addr)
}

// Redis starts the redis-server on PATH, with as many databases as Sluice has and no persistence.
func Redis(t T, flags ...string) *Server {
	t.Helper()
	return startRedis(t, "redis-server", flags)
}

// Redis8 is Redis for version 8.8, which is redis-server-8 on PATH.
func Redis8(t T, flags ...string) *Server {
	t.Helper()
	return startRedis(t, "redis-server-8", flags)
}

func startRedis(t T, program string, flags []string) *Server {
	t.Helper()
	addr := FreeAddr(t)
	host, port, _ := strings.Cut(addr, ":")
	args := []string{"--bind", host, "--port", port, "--dir", TempDir(t), "--save", "", "--databases", strconv.Itoa(slot.DatabaseCount)}
	p := Start(t, nil, program, append(args, flags...)...)
	p.Await("Redis listens", func() bool { return Listening(addr) })
	return &Server{p, addr}
}

// Listening reports whether something accepts connections at an address.
func Listening(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	return err == nil && conn.Close() == nil
}

// A Cluster is a running Sluice. Its Server is `sluice up`, or else its first proxy.
type Cluster struct {
	*Server
	Dir string   // for --dir
	Env []string // for every process that the cluster starts

	BinaryDirectory string // of another build to run; empty for the one under test

	Control *Process           // `sluice control`, if started by Separate
	Shards  map[string]*Server // by id: those that are no children of `sluice up`

	t T
}

// NewCluster returns a cluster that has a directory and no processes yet.
func NewCluster(t T, env ...string) *Cluster {
	t.Helper()
	return &Cluster{t: t, Env: env, Dir: filepath.Join(TempDir(t), "data"), Shards: map[string]*Server{}}
}

// Up starts `sluice up` in a new directory, and waits until it serves.
func Up(t T, flags ...string) *Cluster {
	t.Helper()
	return NewCluster(t).Up(flags...)
}

// Up starts `sluice up` in the cluster's directory, and waits until it serves.
// It may be called again once that has stopped; the address changes.
func (c *Cluster) Up(flags ...string) *Cluster {
	c.t.Helper()
	var announced []ProxyStatus
	p := c.start("sluice", []string{"up", "--listen", anyPort}, flags)
	c.Server = &Server{Process: p}
	p.Await("sluice up serves", func() bool {
		status, _ := c.TryStatus()
		announced = slices.DeleteFunc(status.Proxies, func(s ProxyStatus) bool { return !strings.Contains(p.Output(), s.Addr) })
		return len(announced) > 0
	})
	c.Addr = announced[0].Addr
	return c
}

// Separate starts etcd, shards "1" to "n" and one proxy as processes of their
// own, which nothing restarts. The flags are for the shards.
func Separate(t T, shards int, flags ...string) *Cluster {
	t.Helper()
	return NewCluster(t).Separate(shards, flags...)
}

// Separate is the function Separate for a cluster that has no processes yet.
func (c *Cluster) Separate(shards int, flags ...string) *Cluster {
	c.t.Helper()
	c.StartControl()
	for id := 1; id <= shards; id++ {
		c.AddShard(strconv.Itoa(id), flags...)
	}
	c.Init()
	return c
}

// Init spreads the slots over the shards that were added, and starts the first proxy.
func (c *Cluster) Init() {
	c.t.Helper()
	c.MustRun("init")
	c.Server = c.AddProxy()
}

// StartControl starts `sluice control`.
func (c *Cluster) StartControl() {
	c.t.Helper()
	c.Control = c.start("sluice", []string{"control"}, nil)
}

// AddProxy starts one more proxy, and waits until it is announced. It keeps its address when restarted.
func (c *Cluster) AddProxy(flags ...string) *Server {
	c.t.Helper()
	addr := FreeAddr(c.t)
	p := c.start("sluice", []string{"proxy", "--listen", addr}, flags)
	p.Await("the proxy is announced", func() bool {
		status, _ := c.TryStatus()
		return slices.ContainsFunc(status.Proxies, func(s ProxyStatus) bool { return s.PID == p.PID() })
	})
	return &Server{p, addr}
}

// AddShard starts a shard, and waits until it has joined. It keeps its address when restarted.
func (c *Cluster) AddShard(id string, flags ...string) *Server {
	c.t.Helper()
	addr := FreeAddr(c.t)
	p := c.start("shardd", []string{"--id", id, "--listen", addr, "--data", c.ShardDir(id)}, flags)
	p.Await("the shard has joined", func() bool {
		status, _ := c.TryStatus()
		return status.Shard(id).PID == p.PID() || status.Node(id).PID == p.PID()
	})
	c.Shards[id] = &Server{p, addr}
	return c.Shards[id]
}

// ShardDir returns the data directory of a shard that AddShard starts.
func (c *Cluster) ShardDir(id string) string {
	return filepath.Join(filepath.Dir(c.Dir), "shard-"+id)
}

func (c *Cluster) start(program string, args, flags []string) *Process {
	c.t.Helper()
	return Start(c.t, c.Env, c.findBinary(program), slices.Concat(args, []string{"--dir", c.Dir}, flags)...)
}

// Begin starts a subcommand such as "move" on the cluster, without waiting for its end.
func (c *Cluster) Begin(subcommand string, args ...string) *Process {
	c.t.Helper()
	return Start(c.t, c.Env, c.findBinary("sluice"), c.buildArgs(subcommand, args)...)
}

// Run runs a subcommand on the cluster, and returns what it printed. It is safe in any goroutine.
func (c *Cluster) Run(subcommand string, args ...string) (string, error) {
	out, err := Command(c.Env, c.findBinary("sluice"), c.buildArgs(subcommand, args)...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("sluice %s %s: %w\n%s", subcommand, strings.Join(args, " "), err, out)
	}
	return string(out), err
}

// MustRun is Run for a subcommand that has to succeed.
func (c *Cluster) MustRun(subcommand string, args ...string) string {
	c.t.Helper()
	out, err := c.Run(subcommand, args...)
	Must(c.t, err)
	return out
}

func (c *Cluster) buildArgs(subcommand string, args []string) []string {
	return append([]string{subcommand, "--dir", c.Dir}, args...)
}

// Status is the output of `sluice status --json`.
type Status struct {
	Epoch   uint64        `json:"epoch"`
	Shards  []ShardStatus `json:"shards"`
	Proxies []ProxyStatus `json:"proxies"`
	Moves   []struct{}    `json:"moves"`
}

// ShardStatus is a shard's part of Status.
type ShardStatus struct {
	ID    string   `json:"id"`
	Addr  string   `json:"addr"`
	PID   int      `json:"pid"`
	Slots [][2]int `json:"slots"`
	DBs   []int    `json:"dbs"`
	Up    bool     `json:"up"`

	Nodes    []NodeStatus    `json:"nodes"` // the primary is the first
	Replicas []ReplicaStatus `json:"replicas"`
}

// ProxyStatus is a proxy's part of Status.
type ProxyStatus struct {
	Addr string `json:"addr"`
	PID  int    `json:"pid"`
}

// TryStatus runs `sluice status`. It is safe in any goroutine.
func (c *Cluster) TryStatus() (status Status, err error) {
	out, err := Command(c.Env, c.findBinary("sluice"), c.buildArgs("status", []string{"--json"})...).Output()
	if len(out) > 0 {
		err = json.Unmarshal(out, &status)
	}
	return status, err
}

// Status runs `sluice status`, which has to succeed.
func (c *Cluster) Status() Status {
	c.t.Helper()
	status, err := c.TryStatus()
	Must(c.t, err)
	return status
}

// Shard returns the shard with this id, or the zero value.
func (s Status) Shard(id string) ShardStatus {
	return s.find(func(shard ShardStatus) bool { return shard.ID == id })
}

// Owner returns the shard that holds a key, or the zero value.
func (s Status) Owner(db int, key string) ShardStatus {
	slotID := int(slot.ForKey([]byte(key)))
	return s.find(func(shard ShardStatus) bool {
		if db != 0 {
			return slices.Contains(shard.DBs, db)
		}
		return slices.ContainsFunc(shard.Slots, func(r [2]int) bool { return r[0] <= slotID && slotID <= r[1] })
	})
}

func (s Status) find(match func(ShardStatus) bool) ShardStatus {
	if i := slices.IndexFunc(s.Shards, match); i >= 0 {
		return s.Shards[i]
	}
	return ShardStatus{}
}

// SignalShard sends a signal to a shard's process, and returns its pid.
func (c *Cluster) SignalShard(id string, sig syscall.Signal) int {
	c.t.Helper()
	pid := c.awaitShard(id, 0)
	Must(c.t, syscall.Kill(pid, sig))
	return pid
}

// CrashShard kills a shard, and waits until it is back: restarted by `sluice up`, or else from here.
func (c *Cluster) CrashShard(id string) {
	c.t.Helper()
	pid := c.SignalShard(id, syscall.SIGKILL)
	if shard := c.Shards[id]; shard != nil {
		shard.Restart()
	}
	c.awaitShard(id, pid)
}

// awaitShard returns a shard's pid once it runs under another than the former one.
func (c *Cluster) awaitShard(id string, former int) (pid int) {
	c.t.Helper()
	WaitUntil(c.t, "shard "+id+" to run", func() bool {
		status, _ := c.TryStatus()
		pid = status.Shard(id).PID
		return pid > 0 && pid != former && syscall.Kill(pid, 0) == nil
	})
	return pid
}

func (c *Cluster) findBinary(name string) string {
	if c.BinaryDirectory != "" {
		return filepath.Join(c.BinaryDirectory, name)
	}
	return Binary(c.t, name)
}
