package client

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"sluice/wire/link"
	"sluice/wire/resp"
)

const (
	// maxClosedSlowClients bounds the closed clients that a worker can still name in SLOWLOG GET.
	maxClosedSlowClients = 1024
	// unknownAddr is what Redis shows for a peer that it cannot name.
	unknownAddr = "?:0"
)

// The fields of a slow log entry. A shard knows only the client's id, and sends that as the address.
const (
	slowlogTimeField  = 1
	slowlogAddrField  = 4
	slowlogFieldCount = 6
)

// An identity names a client in the slow log.
type identity struct {
	ID         uint64
	Addr, Name string
}

// noteLatency keeps the address of a client that a shard may have logged as slow, since a closed socket has none.
func (c *client) noteLatency(latency time.Duration) {
	if latency >= link.SlowlogThreshold && c.connState.hasSocket() {
		p := c.editProfile()
		p.remoteAddr, p.localAddr = c.getAddrs()
		p.hadSlowReply = true
	}
}

func (c *client) getIdentity() identity {
	addr, _ := c.getAddrs()
	return identity{ID: c.getID(), Addr: addr, Name: cmp.Or(c.profile, new(profile)).name}
}

// keepIdentity is called when the socket has closed.
func (c *client) keepIdentity() {
	if w := c.worker; c.profile != nil && c.profile.hadSlowReply {
		w.closedSlowClients = append(w.closedSlowClients[max(0, len(w.closedSlowClients)+1-maxClosedSlowClients):], c.getIdentity())
	}
}

// findIdentities returns those of the clients with the given sorted ids that the worker knows.
func (w *Worker) findIdentities(ids []uint64) (found []identity) {
	for _, id := range ids {
		if c := w.clients[id]; c != nil {
			found = append(found, c.getIdentity())
		}
	}
	for _, closed := range w.closedSlowClients {
		if _, isListed := slices.BinarySearch(ids, closed.ID); isListed {
			found = append(found, closed)
		}
	}
	return found
}

// A slowlogEntry has its fields as the shard encoded them.
type slowlogEntry [][]byte

func (e slowlogEntry) getTime() int64 {
	token, _, _ := resp.NextToken(e[slowlogTimeField])
	return token.N
}

func (e slowlogEntry) getClientID() uint64 {
	id, _ := strconv.ParseUint(string(getText(e[slowlogAddrField])), 10, 64) // 0 is no client's
	return id
}

// mergeSlowlogs returns the newest count entries of the shards' replies, or all if count is negative.
func mergeSlowlogs(replies [][]byte, count int64) (entries []slowlogEntry) {
	for _, reply := range replies {
		for _, encoded := range splitElements(slices.Clone(reply)) {
			if entry := splitElements(encoded); len(entry) == slowlogFieldCount {
				entries = append(entries, entry)
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b slowlogEntry) int { return cmp.Compare(b.getTime(), a.getTime()) })
	if count >= 0 {
		entries = entries[:min(int64(len(entries)), count)]
	}
	return entries
}

// replyWithSlowlog asks all proxies who the entries' clients are, and then resumes c.
func (c *client) replyWithSlowlog(entries []slowlogEntry) {
	identities := map[uint64]identity{}
	for _, entry := range entries {
		identities[entry.getClientID()] = identity{}
	}
	reply := func(answers []answer) {
		for _, a := range answers {
			for _, found := range a.Identities {
				identities[found.ID] = found
			}
		}
		w := c.newWriter()
		w.Array(len(entries))
		for _, entry := range entries {
			w.Array(slowlogFieldCount)
			for _, field := range entry[:slowlogAddrField] {
				w.Raw(field)
			}
			found := identities[entry.getClientID()]
			w.BulkString(cmp.Or(found.Addr, unknownAddr))
			w.BulkString(found.Name)
		}
		c.resumeWith(w.Buf)
	}
	if len(entries) == 0 {
		reply(nil)
		return
	}
	c.worker.broadcast(query{Action: actionIdentify, Filter: clientFilter{IDs: slices.Sorted(maps.Keys(identities))}}, reply)
}
