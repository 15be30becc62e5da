package client

import (
	"log/slog"
	"time"

	"sluice/proxy/info"
	"sluice/router/acl"
	"sluice/router/slot"
)

// Config describes a worker. ShardTimeout, Log and NewNonce are required.
type Config struct {
	// ShardTimeout is how long a request waits for an absent shard before its client is disconnected.
	ShardTimeout time.Duration
	Policy       acl.Policy // its password opens the links too; the worker sets its Users
	Log          *slog.Logger
	Seed         uint64        // for RANDOMKEY
	NewNonce     func() string // for the handshake with a shard
	// MaxRequestBytes bounds the requests of all clients together. 0 selects a default.
	MaxRequestBytes int
	Process         Process
}

// Process is what a worker needs of the proxy that it is part of. Every field may be zero,
// but commands that change the cluster's settings need UpdateMap.
type Process struct {
	info.Server
	ClientTLS bool

	// GetRejectedCount and ResetRejectedCount are set for one worker of each proxy.
	GetRejectedCount   func() int64
	ResetRejectedCount func()

	// UpdateMap is topology.Store's Update.
	UpdateMap func(change func(*slot.Map) error, done func(*slot.Map, error))

	// OnReady is called once, when the worker has first reached the owner of every slot.
	OnReady func()
	// OnClientClosed is called once for each handler of NewClient that was opened.
	OnClientClosed func()
	// QuerySiblings calls AnswerQuery on the proxy's other workers, and then done on
	// this one's loop. It replaces a broadcast while no shard can be reached.
	QuerySiblings func(query []byte, done func(answers [][]byte))
}
