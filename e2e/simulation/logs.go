package simulation

import (
	"crypto/sha1"
	"encoding/hex"
	"slices"
	"strconv"
	"time"

	"sluice/e2e/simulation/virtual"
	"sluice/router/slot"
	"sluice/wire/link"
)

// pairScript appends two tokens, and works between them for ARGV[3] polls of its host.
// rawequal is charged for the length of its argument, and takes no time.
const pairScript = `redis.call('RPUSH', KEYS[1], ARGV[1])
local s = string.rep('x', 110000)
for i = 1, 30 * tonumber(ARGV[3]) do rawequal(s, 0) end
return redis.call('RPUSH', KEYS[1], ARGV[2])`

var pairScriptSHA = func() string {
	sum := sha1.Sum([]byte(pairScript))
	return hex.EncodeToString(sum[:])
}()

// logs are lists that writers append unique tokens to, so the final lists show
// which writes ran, how often and in what order.
type logs struct {
	scenario *scenario
	database int
	lists    []*logList
	writes   []*logWrite
}

type logList struct {
	key    string
	slot   slot.ID
	tokens []string // at the audit
}

// A logWrite appends tokens atomically.
type logWrite struct {
	list   *logList
	tokens []string
	last   *call // whose reply ends with the list's length
	// push and pop, if set, precede it. The pop must get what the push has added.
	push, pop *call
	// absent is the fault for which its pipeline must be held, if any.
	absent *fault
}

func (s *scenario) newLogs(listCount int) *logs {
	l := &logs{scenario: s, database: s.drawDatabase()}
	for range listCount {
		list := new(logList)
		list.key, list.slot = s.drawKey(l.database, "log")
		l.lists = append(l.lists, list)
	}
	return l
}

func (s *scenario) startLogs() workload {
	l := s.newLogs(1 + s.plan.Rand.IntN(3))
	for range 1 + s.plan.Rand.IntN(3) {
		s.startActor("writer", l.database, l.write)
	}
	return l
}

func (l *logs) newWrite(tokenCount int) *logWrite {
	write := &logWrite{list: l.scenario.world.Choose(l.lists...)}
	for range tokenCount {
		write.tokens = append(write.tokens, l.scenario.newToken("entry"))
	}
	return write
}

// drawWrite returns a write and its commands.
func (l *logs) drawWrite() (*logWrite, []*call) {
	choice := l.scenario.world.Rand.IntN(12)
	write := l.newWrite(2)
	key, first, second := write.list.key, write.tokens[0], write.tokens[1]
	var calls []*call
	switch choice {
	case 0, 1:
		calls = []*call{newCall("MULTI"), newCall("RPUSH", key, first), newCall("RPUSH", key, second), newCall("EXEC")}
	case 2:
		calls = []*call{newCall("EVAL", pairScript, "1", key, first, second, "0")}
	case 3:
		calls = []*call{newCall("SCRIPT", "LOAD", pairScript), newCall("EVALSHA", pairScriptSHA, "1", key, first, second, "0")}
	case 4: // commands at which a proxy has to stop and wait
		spareKey := key + first
		pop := newCall("BRPOP", spareKey, "0.1")
		pop.blocks, pop.leases, pop.timeout = true, true, 100*time.Millisecond
		write.push, write.pop = newCall("LPUSH", spareKey, "1"), pop
		calls = []*call{newCall("HELLO"), write.push, pop, newCall("RPUSH", key, first, second)}
	default:
		calls = []*call{newCall("RPUSH", key, first, second+l.scenario.world.Choose("", "", padding))}
	}
	write.last = calls[len(calls)-1]
	return write, calls
}

func (l *logs) write(a *actor) {
	s, w := l.scenario, l.scenario.world
	// Some writers close without reading, and some give up after a timeout.
	timeout := s.plan.Choose(never, never, s.plan.DrawDuration(100*time.Millisecond, 5*time.Second))
	for a.awaitStep() {
		c := a.connect()
		var pipeline []*call
		var absent *fault
		firstIndex := len(l.writes)
		for range w.Choose(1, 1, 2, 3, 6) {
			write, calls := l.drawWrite()
			if absent == nil {
				absent = s.findKnownAbsence(write.list.slot)
			}
			write.absent = absent
			l.writes, pipeline = append(l.writes, write), append(pipeline, calls...)
		}
		if isOneSegment := w.Network.SplitChance == 0 && w.Network.BufferSize > 64<<10; isOneSegment &&
			!slices.ContainsFunc(pipeline, func(c *call) bool { return c.blocks }) {
			for _, write := range l.writes[firstIndex:] {
				write.absent = absent
			}
		}
		switch c.send(pipeline...); {
		case w.Chance(0.1) && c.conn.Unsent() == 0:
			c.close("by the client, without reading", (*virtual.Conn).Close)
		case !a.awaitReplies(timeout):
			c.close("the client gives up", (*virtual.Conn).Close)
		}
	}
}

// findKnownAbsence returns the fault that has killed a slot's owner so long ago that every proxy knows.
func (s *scenario) findKnownAbsence(id slot.ID) *fault {
	owner := s.cluster.store.Current().Owner(id)
	for _, f := range s.faults {
		if f.kind.name == killNodeName && f.end == never && f.node.shard.id == owner.ID && f.node.shard.nodeCount == 1 && s.world.Now() > f.start+link.FenceTimeout {
			return f
		}
	}
	return nil
}

// runLongScript is a fault: it keeps a shard busy for up to twice the usual shard timeout.
func (s *scenario) runLongScript(f *fault) {
	l := s.newLogs(1)
	if len(s.slots) > 1 && s.world.Chance(0.8) {
		l.shareSlot(s.world.Choose(s.slots...))
	}
	s.workloads = append(s.workloads, l)
	s.longScriptCount++
	s.startActor("scripter", l.database, func(a *actor) {
		write := l.newWrite(2)
		pollCount := int(s.world.DrawDuration(2*time.Second, 20*time.Second) / scriptPollTime)
		write.last = newCall("EVAL", pairScript, "1", write.list.key, write.tokens[0], write.tokens[1], strconv.Itoa(pollCount))
		write.last.expectedError = "ERR"
		a.connect().send(write.last)
		l.writes = append(l.writes, write)
		if a.awaitReplies(never) {
			s.longScriptCount--
		} else { // it may run yet
			a.sleep(time.Duration(pollCount) * scriptPollTime)
		}
		s.endFault(f)
	})
}

// shareSlot puts the only list on a slot that is in use.
func (l *logs) shareSlot(id slot.ID) {
	l.database = id.Database()
	l.lists[0].key, l.lists[0].slot = l.scenario.findKey(id, "log"), id
}

func (l *logs) audit(a *actor) {
	a.selectDatabase(l.database)
	for _, list := range l.lists {
		list.tokens = listTokens(a.executeUntilAnswered("LRANGE", list.key, "0", "-1").listTexts())
	}
}

func (l *logs) check() {
	s := l.scenario
	type stream struct {
		connection *connection
		list       *logList
	}
	lastIndexes := map[stream]int{}
	for _, write := range l.writes {
		if write.pop != nil && write.push.hasSucceeded() && write.pop.reply.isNil() && !s.hasFault(makesShardAbsent, write.pop.getPeriod()) {
			s.failf("commands reordered", "%s got nil, although %s preceded it", write.pop, write.push)
		}
		index := l.checkWrite(write)
		if index < 0 {
			continue
		}
		from := stream{write.last.connection, write.list}
		if index < lastIndexes[from] && !s.hasLoss(write.list.slot, allTime) {
			s.failf("writes reordered", "%s ran before an earlier write of its connection: %v", write.last, write.list.tokens)
		}
		lastIndexes[from] = index
	}
}

// checkWrite returns the write's index in its list, or -1.
func (l *logs) checkWrite(write *logWrite) int {
	s, list, last := l.scenario, write.list, write.last
	index := slices.Index(list.tokens, write.tokens[0])
	texts := last.reply.listTexts()
	isRefused := last.reply.isError() || len(last.reply.items) > 0 && last.reply.items[0].isError()
	switch {
	case index < 0 && slices.Contains(list.tokens, write.tokens[1]),
		index >= 0 && !slices.Equal(list.tokens[index:min(index+2, len(list.tokens))], write.tokens):
		if last.expectedError == "" || !s.hasShardWithoutJournal() {
			s.failf("write not atomic", "%s ran in part: %v", last, list.tokens)
		}
	case index >= 0 && slices.Contains(list.tokens[index+1:], write.tokens[0]):
		s.failf("write repeated", "%s ran twice: %v", last, list.tokens)
	case index >= 0 && isRefused:
		s.failf("refused write ran", "%s got %q, but ran", last, texts)
	case isRefused || s.hasLoss(list.slot, period{last.sentAt, last.answeredAt}):
	case index < 0 && last.isAnswered():
		s.failf("write lost", "%s was acknowledged, but is not in %v", last, list.tokens)
	case last.isAnswered():
		if texts[len(texts)-1] != strconv.Itoa(index+2) {
			s.failf("wrong reply", "%s got %q, but its first token has index %d", last, texts, index)
		}
	default:
		l.checkAbandonedWrite(write, index >= 0)
	}
	return index
}

// checkAbandonedWrite checks a write whose client closed before the reply.
func (l *logs) checkAbandonedWrite(write *logWrite, hasRun bool) {
	s, c := l.scenario, write.last.connection
	// A second is ample for the close to reach the proxy.
	faults := s.listFaults(period{write.last.sentAt, c.closedAt + time.Second})
	switch {
	case !c.closedByClient:
	case len(faults) == 0 && c.conn.Peer.CountRead() == len(c.conn.Output()) && c.conn.Sent() == int64(c.sentCount):
		if s.cover("pipeline sent before a close"); !hasRun {
			s.failf("write dropped", "%s was sent before its client closed, and did not run", write.last)
		}
	case len(faults) == 1 && faults[0] == write.absent && write.absent.end > c.closedAt+time.Second:
		if s.cover("pipeline for an absent shard abandoned"); hasRun {
			s.failf("abandoned write ran", "%s ran, although its pipeline needed an absent shard and its client closed", write.last)
		}
	}
}
