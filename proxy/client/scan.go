package client

import (
	"strconv"

	"sluice/router/slot"
	"sluice/wire/resp"
)

const (
	defaultScanCount = 10
	maxScanStepCount = 256 // shards visited by one SCAN
)

// A scan is a SCAN of database 0. Its cursor is a slot above a position in that
// slot. A shard stops at a slot that it does not own; if too few keys have been
// found by then, the proxy goes on, so a small database takes one call.
type scan struct {
	client        *client
	args          [][]byte
	expectedCount int64
	slot          slot.ID
	stepCount     int
	foundCount    int64
	keys          []byte
}

func startScan(c *client, req *resp.Request) {
	sc := &scan{client: c, args: cloneArgs(req), expectedCount: defaultScanCount}
	for i := 2; i+1 < len(sc.args); i += 2 {
		if resp.Is(sc.args[i], "count") {
			sc.expectedCount, _ = resp.ParseInt(sc.args[i+1])
		}
	}
	c.suspend()
	sc.submitStep()
}

func (sc *scan) submitStep() {
	sc.stepCount++
	sc.slot, _ = parseCursor(sc.args[1])
	sc.client.submitPart(sc.slot, cmdScan, resp.AppendCommand(nil, sc.args...), sc.collectReply)
}

// parseCursor returns a cursor's slot, and whether it points at the start of any
// but the first. For a bad cursor any slot will do, whose shard says what is wrong.
func parseCursor(cursor []byte) (slotID slot.ID, atSlotStart bool) {
	n, err := strconv.ParseUint(string(cursor), 10, 64)
	if err != nil || n>>32 >= slot.HashCount {
		return 0, false
	}
	return slot.ID(n >> 32), n != 0 && uint32(n) == 0
}

func (sc *scan) collectReply(reply []byte) []byte {
	c, pool := sc.client, sc.client.worker.pool
	parts := splitElements(reply)
	if len(parts) != 2 {
		c.resume()
		return reply
	}
	header, keys, _ := resp.NextToken(parts[1])
	sc.foundCount, sc.keys = sc.foundCount+header.N, append(sc.keys, keys...)
	cursor := getText(parts[0])
	next, atSlotStart := parseCursor(cursor)
	if atSlotStart && pool.Route(next) != pool.Route(sc.slot) && sc.foundCount < sc.expectedCount && sc.stepCount < maxScanStepCount {
		c.worker.counters.ByCommand[cmdScan.ID].Calls--
		sc.args[1] = cursor
		sc.submitStep()
		return nil
	}
	c.resume()
	w := c.newWriter()
	w.Array(2)
	w.Bulk(cursor)
	w.Array(int(sc.foundCount))
	w.Raw(sc.keys)
	return w.Buf
}
