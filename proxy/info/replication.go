package info

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sluice/wire/link"
	"sluice/wire/resp"
)

// A replica is a spare copy, as ROLE and INFO list it.
type replica struct {
	host, port string
	offset     int64
}

// describeReplication presents the shards as one Redis. The offset counts the batches
// of all shards. The replicas are those in sync of the shard that has the fewest, so
// that their number is one which WAIT can reach on any key.
func (p *Page) describeReplication() (offset int64, replicas []replica) {
	offset = sumBy(p.Shards, func(s *link.ShardStats) int64 { return int64(s.Replication.LastIndex) })
	var isFound bool
	for i := range p.Map.Shards {
		shard := &p.Map.Shards[i]
		if shard.Slots.Len() == 0 {
			continue
		}
		var own []replica
		if at := slices.IndexFunc(p.Shards, func(s link.ShardStats) bool { return s.ID == shard.ID }); at >= 0 {
			for _, r := range p.Shards[at].Replication.Replicas {
				if host, port, _ := strings.CutLast(r.Addr, ":"); r.InSync {
					own = append(own, replica{strings.Trim(host, "[]"), port, offset - int64(r.LagBatches)})
				}
			}
		}
		if !isFound || len(own) < len(replicas) {
			isFound, replicas = true, own
		}
	}
	return offset, replicas
}

func (p *Page) writeReplication() {
	const idLength = 40
	offset, replicas := p.describeReplication()
	p.writeField("role", "master")
	p.writeField("connected_slaves", len(replicas))
	for i, r := range replicas {
		p.writeField("slave"+strconv.Itoa(i), fmt.Sprintf("ip=%s,port=%s,state=online,offset=%d,lag=0", r.host, r.port, r.offset))
	}
	p.writeField("master_failover_state", "no-failover") // a shard that hands over does not answer
	p.writeField("master_replid", (fmt.Sprintf("%x", p.Map.Cluster) + strings.Repeat("0", idLength))[:idLength])
	p.writeField("master_replid2", strings.Repeat("0", idLength))
	p.writeField("master_repl_offset", offset)
	p.writeField("second_repl_offset", -1)
	p.writeField("repl_backlog_active", p.findMax(func(s *link.ShardStats) int { return boolToInt(len(s.Replication.Replicas) > 0) }))
	p.writeField("repl_backlog_histlen", p.sumBacklogs())
}

func (p *Page) sumBacklogs() int64 {
	return sumBy(p.Shards, func(s *link.ShardStats) int64 { return s.Replication.BacklogBytes })
}

// WriteRole writes the reply to ROLE. It needs Map, and Shards with link.StatsProcess.
func (p *Page) WriteRole(w *resp.Writer) {
	offset, replicas := p.describeReplication()
	w.Array(3)
	w.BulkString("master")
	w.Int(offset)
	w.Array(len(replicas))
	for _, r := range replicas {
		w.Array(3)
		w.BulkString(r.host)
		w.BulkString(r.port)
		w.BulkString(strconv.FormatInt(r.offset, 10))
	}
}
