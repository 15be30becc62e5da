package admin

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"sluice/router/slot"
	"sluice/router/topology"
	"sluice/wire/link"
)

// statusTimeout is short, because the status matters most when a shard is stuck.
const statusTimeout = 2 * time.Second

// Status is a view of the cluster. Its JSON is the output of `sluice status --json`.
type Status struct {
	Cluster  string        `json:"cluster"`
	Epoch    uint64        `json:"epoch"`
	Shards   []ShardStatus `json:"shards"`
	Proxies  []ProxyStatus `json:"proxies"`
	Moves    []MoveStatus  `json:"moves"`
	Warnings []string      `json:"warnings"`
}

// ShardStatus describes a shard. Its figures are 0 if there is an Error.
type ShardStatus struct {
	ID         string       `json:"id"`
	Addr       string       `json:"addr"`
	PID        int          `json:"pid"`
	Slots      [][2]slot.ID `json:"slots"`
	Databases  []int        `json:"dbs"`
	Durability string       `json:"durability"`
	Up         bool         `json:"up"`
	Error      string       `json:"error,omitempty"`
	Keys       int64        `json:"keys"`
	Memory     int64        `json:"memory"`
	MaxMemory  int64        `json:"max_memory"`
	Waiters    int          `json:"waiters"`

	Nodes    []NodeStatus    `json:"nodes"` // the primary, and then the replicas
	Replicas []ReplicaStatus `json:"replicas"`
}

// NodeStatus is a node's standing in the map.
type NodeStatus struct {
	ID     string `json:"id"`
	Role   string `json:"role"`
	InSync bool   `json:"in_sync"`
	PID    int    `json:"pid"`
}

// ReplicaStatus is a replica's progress.
type ReplicaStatus struct {
	ID         string  `json:"id"`
	Addr       string  `json:"addr"`
	State      string  `json:"state"`       // a link.ReplicaState or stateDown; "up" without the password
	LagBatches *uint64 `json:"lag_batches"` // nil unless its primary streams to it
}

const stateDown = "down"

// ProxyStatus describes a proxy.
type ProxyStatus struct {
	Addr string `json:"addr"`
	PID  int    `json:"pid"`
}

// MoveStatus describes a move under way.
type MoveStatus struct {
	From      string       `json:"from"`
	To        string       `json:"to"`
	Slots     [][2]slot.ID `json:"slots"`
	Databases []int        `json:"dbs"`
	Committed bool         `json:"flipped"`

	text string
}

// Status gathers what etcd and the shards know.
func (c *Cluster) Status(ctx context.Context) (*Status, error) {
	m, err := c.Map(ctx)
	if err != nil {
		return nil, err
	}
	status := &Status{Cluster: m.Cluster, Epoch: m.Epoch, Proxies: []ProxyStatus{}, Moves: []MoveStatus{}, Warnings: listWarnings(m.Shards)}
	if status.Shards, err = c.shardStatus(ctx, m.Shards); err != nil {
		return nil, err
	}
	proxies, err := c.present(ctx, topology.RoleProxy)
	for _, p := range proxies {
		status.Proxies = append(status.Proxies, ProxyStatus{Addr: p.Addr, PID: p.PID})
	}
	for _, move := range m.Moves {
		ranges, databases := move.Slots.Split()
		status.Moves = append(status.Moves, MoveStatus{move.From, move.To, ranges, databases, move.Committed, describeMove(&move)})
	}
	return status, err
}

func (c *Cluster) shardStatus(ctx context.Context, shards []slot.Shard) ([]ShardStatus, error) {
	reports := c.Shards.QueryAllNodes(ctx, shards)
	present, err := c.present(ctx, topology.RoleShard)
	all := make([]ShardStatus, len(shards))
	for i, shard := range shards {
		s, primary := &all[i], &reports[i][0]
		s.ID, s.Addr, s.Durability, s.Up = shard.ID, shard.Addr, shard.Durability, primary.IsServing()
		s.Slots, s.Databases = shard.Slots.Split()
		s.addNodes(reports[i], present)
		if err := primary.checkServing(); err != nil {
			s.Error = err.Error()
			continue
		}
		stats := &primary.Stats
		s.Keys, s.Memory, s.MaxMemory, s.Waiters = stats.TotalKeys(), stats.Memory, stats.MaxMemory, stats.TotalWaiters()
	}
	return all, err
}

func (s *ShardStatus) addNodes(reports []NodeReport, present []topology.Presence) {
	s.Replicas = []ReplicaStatus{}
	for i, report := range reports {
		node := NodeStatus{ID: report.ID, Role: link.RoleReplica, InSync: report.InSync}
		if p := findPresence(present, report.ID); p != nil {
			node.PID = p.PID
		}
		if i == 0 {
			node.Role, s.PID = link.RolePrimary, node.PID
		} else {
			s.Replicas = append(s.Replicas, describeReplica(&report, reports[0].Stats.Replication.Replicas))
		}
		s.Nodes = append(s.Nodes, node)
	}
}

func describeReplica(report *NodeReport, primaryView []link.ReplicaStats) ReplicaStatus {
	replica := ReplicaStatus{ID: report.ID, Addr: report.Addr, State: cmp.Or(string(report.Stats.Replication.State), "up")}
	if !running(report.Err) {
		replica.State = stateDown
	}
	for _, seen := range primaryView {
		if seen.Node == report.ID && seen.State == link.ReplicaStreaming {
			replica.LagBatches = &seen.LagBatches
		}
	}
	return replica
}

// listWarnings names the shards that the loss of one node, or of one host, would take down.
func listWarnings(shards []slot.Shard) []string {
	var withoutSpareCopy, onOneHost []string
	for _, shard := range shards {
		if shard.Slots.Len() > 0 && shard.CountInSyncReplicas() == 0 {
			withoutSpareCopy = append(withoutSpareCopy, shard.ID)
		}
		isElsewhere := func(replica slot.Node) bool { return getHost(replica.Addr) != getHost(shard.Addr) }
		if len(shard.Replicas) > 0 && !slices.ContainsFunc(shard.Replicas, isElsewhere) {
			onOneHost = append(onOneHost, shard.ID)
		}
	}
	warnings := []string{}
	if len(withoutSpareCopy) > 0 {
		warnings = append(warnings, "there is no spare copy of "+nameShards(withoutSpareCopy)+": no replica is in sync")
	}
	if len(onOneHost) > 0 {
		warnings = append(warnings, "all nodes of "+nameShards(onOneHost)+" share a host")
	}
	return warnings
}

// getHost returns the host of an address, and one name for all of loopback.
func getHost(addr string) string {
	host, _, _ := net.SplitHostPort(addr) // a node has checked its address
	if net.ParseIP(host).IsLoopback() {
		return "localhost"
	}
	return strings.ToLower(host)
}

func nameShards(ids []string) string {
	return english.PluralWord(len(ids), "shard", "") + " " + strings.Join(ids, ",")
}

// CheckServed returns an error unless every slot is served.
func (s *Status) CheckServed() error {
	var isAssigned bool
	var downIDs []string
	for _, shard := range s.Shards {
		hasSlots := len(shard.Slots)+len(shard.Databases) > 0
		if isAssigned = isAssigned || hasSlots; hasSlots && !shard.Up {
			downIDs = append(downIDs, shard.ID)
		}
	}
	switch {
	case !isAssigned:
		return errNoSlots
	case len(downIDs) > 0:
		return fmt.Errorf("the slots of %s are not served", nameShards(downIDs))
	}
	return nil
}
