package client

import (
	"math"
	"time"

	"sluice/proxy/info"
	"sluice/router/command"
	"sluice/router/slot"
	"sluice/wire/link"
	"sluice/wire/resp"
)

const copyPollInterval = 50 * time.Millisecond

func runRole(c *client, _ *resp.Writer, _ *resp.Request) error {
	c.suspend()
	collectShardStats(c, statsQuery{parts: link.StatsProcess}, func(shards []link.ShardStats) {
		writer := c.newWriter()
		(&info.Page{Map: c.worker.pool.Map(), Shards: shards}).WriteRole(writer)
		c.resumeWith(writer.Buf)
	})
	return nil
}

// A copyWait is a WAIT or a WAITAOF. It polls the shards of the client's database until
// each has enough copies of all that it had run at the start. A replica that is in
// sync has every answered write, so the first answers usually suffice.
type copyWait struct {
	client    *client
	needsSync bool // WAITAOF: only copies that are synced to disk count
	required  copyCount
	deadline  time.Duration     // 0 disables it
	indexes   map[string]uint64 // by shard, its last batch at the start
}

type copyCount struct{ primaries, replicas int64 }

func runWait(c *client, _ *resp.Writer, req *resp.Request) error {
	replicaCount, ok := resp.ParseInt(req.Args[1])
	if !ok {
		return resp.ErrNotInteger
	}
	return (&copyWait{client: c, required: copyCount{0, replicaCount}}).start(req.Args[2])
}

func runWaitAOF(c *client, _ *resp.Writer, req *resp.Request) error {
	primaryCount, ok := resp.ParseInt(req.Args[1])
	if !ok {
		return resp.ErrNotInteger
	} else if primaryCount < 0 || primaryCount > 1 {
		return resp.Error("ERR value is out of range, value must between 0 and 1")
	}
	replicaCount, ok := resp.ParseInt(req.Args[2])
	if !ok || replicaCount < 0 {
		return resp.Error("ERR value is out of range, must be positive")
	}
	return (&copyWait{client: c, needsSync: true, required: copyCount{primaryCount, replicaCount}}).start(req.Args[3])
}

func (w *copyWait) start(timeoutArg []byte) error {
	c, pool := w.client, w.client.worker.pool
	timeout, err := command.ParseTimeoutMillis(timeoutArg, c.worker.loop.WallTime().UnixMilli())
	if err != nil {
		return err
	}
	for i := range pool.Map().Shards {
		if shard := &pool.Map().Shards[i]; w.required.primaries > 0 && shard.Durability == "none" && c.usesShard(shard) {
			return resp.Error("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.")
		}
	}
	if c.execState == execSplicing { // nothing waits in a transaction
		w.required = copyCount{}
	} else if timeout > 0 {
		w.deadline = pool.Now() + timeout
	}
	w.indexes = map[string]uint64{}
	c.suspend()
	w.poll()
	return nil
}

func (w *copyWait) poll() {
	c, pool := w.client, w.client.worker.pool
	collectShardStats(c, statsQuery{parts: link.StatsProcess, isOfDatabase: true}, func(shards []link.ShardStats) {
		least := w.countLeast(shards)
		delay := copyPollInterval
		if w.deadline > 0 {
			delay = min(delay, w.deadline-pool.Now())
		}
		if isReached := least.primaries >= w.required.primaries && least.replicas >= w.required.replicas; !isReached && delay > 0 && c.connState == connOpen {
			pool.RunAfter(delay, w.poll)
			return
		}
		writer := c.newWriter()
		if w.needsSync {
			writer.Array(2)
			writer.Int(least.primaries)
		}
		writer.Int(least.replicas)
		c.resumeWith(writer.Buf)
	})
}

// countLeast returns the copies that all of the shards have.
func (w *copyWait) countLeast(shards []link.ShardStats) copyCount {
	if len(shards) == 0 {
		return copyCount{}
	}
	least := copyCount{1, math.MaxInt64}
	for i := range shards {
		count := w.countCopies(&shards[i])
		least = copyCount{min(least.primaries, count.primaries), min(least.replicas, count.replicas)}
	}
	return least
}

func (w *copyWait) countCopies(stats *link.ShardStats) (count copyCount) {
	index, isKnown := w.indexes[stats.ID]
	if !isKnown {
		index, w.indexes[stats.ID] = stats.Replication.LastIndex, stats.Replication.LastIndex
	}
	// The figures leave a shard only after its earlier batches are committed, which under always means synced.
	isSynced := func(durability string, syncedIndex uint64) bool {
		return durability == "always" || durability == "everysec" && syncedIndex >= index
	}
	if isSynced(stats.Durability, stats.Replication.SyncedIndex) {
		count.primaries = 1
	}
	for _, replica := range stats.Replication.Replicas {
		if replica.InSync && (!w.needsSync || isSynced(replica.Durability, replica.SyncedIndex)) {
			count.replicas++
		}
	}
	return count
}

// usesShard reports whether a shard has a slot of the client's database.
func (c *client) usesShard(shard *slot.Shard) bool {
	if c.login.Database != 0 {
		return shard.Slots.Has(c.getDatabaseSlot())
	}
	for id := range shard.Slots.All() {
		return id < slot.HashCount // the lowest
	}
	return false
}
