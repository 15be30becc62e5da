package client

import (
	"slices"

	"sluice/proxy/upstream"
	"sluice/router/acl"
	"sluice/router/command"
	"sluice/router/slot"
	"sluice/wire/resp"
)

// screenInput reports whether the commands in data from offset on may run. If any
// needs an absent shard, all are held: a client that gives up repeats them all.
func (c *client) screenInput(data []byte, offset int) bool {
	if !c.login.Authenticated {
		return true
	}
	size, needsAbsent := c.scanInput(data[offset:])
	switch b := &c.input; {
	case !needsAbsent:
		b.screenedSize, b.heldSince = offset+size, 0
	case c.connState != connOpen:
		c.stopCommands()
	default:
		if b.heldSince == 0 {
			b.heldSince = c.worker.pool.Now()
		}
		c.setExecState(execHeld)
		c.worker.scheduler.enqueue(heldInputQueue, c)
	}
	return !needsAbsent
}

// screenBufferedInput drops the buffered commands of a client that has closed, if any needs an
// absent shard. Behind a suspended command they would be screened only once that shard is back.
func (c *client) screenBufferedInput() {
	b := &c.input
	if !b.stalled || !c.login.Authenticated || !c.worker.pool.HasAbsentShard() {
		return
	}
	if _, needsAbsent := c.scanInput(b.data[b.offset:]); needsAbsent {
		c.stopCommands()
	}
}

func (c *client) scanInput(data []byte) (size int, needsAbsent bool) {
	s := screener{worker: c.worker, login: c.login}
	if tx := c.transaction; tx != nil && tx.open {
		s.inTransaction, s.transactionNeedsAbsent = true, tx.keys.isSet && s.isAbsent(tx.keys.slot)
	}
	return s.scan(data)
}

// A screener follows a client's state through commands that have not run yet.
type screener struct {
	worker                 *Worker
	login                  acl.Login
	inTransaction          bool
	transactionNeedsAbsent bool // by the commands queued earlier
}

// scan stops after a blocking command, which has its own timeout and holds back the rest,
// and after one such as AUTH, which may change the database.
func (s *screener) scan(data []byte) (size int, needsAbsent bool) {
	req := &s.worker.scratch.lookahead
	defer func() { clear(req.Args) }()
	for {
		var scanner resp.Scanner
		commandSize, _ := scanner.Next(data[size:], req)
		if commandSize == 0 {
			return size, false
		}
		if size += commandSize; len(req.Args) == 0 {
			continue
		}
		switch cmd, err := command.Lookup(req.Args); {
		case err != nil:
		case !s.inTransaction && (cmd.Blocks(req.Args) || cmd.Is(command.NoAuth)):
			return size, false
		case s.needsAbsentShard(cmd, req.Args):
			return size, true
		case cmd == cmdSelect && !s.inTransaction:
			_ = s.login.Select(req.Args) // after an error the database stays
		case cmd == cmdMulti || cmd == cmdExec || cmd == cmdDiscard:
			s.inTransaction, s.transactionNeedsAbsent = cmd == cmdMulti, false
		}
	}
}

func (s *screener) needsAbsentShard(cmd *command.Command, args [][]byte) bool {
	w, database := s.worker, int(s.login.Database)
	switch {
	case cmd == cmdExec:
		return s.transactionNeedsAbsent
	case cmd.Route == command.Local && cmd != cmdWatch && !cmd.Is(command.Publishes):
		return false
	case cmd == cmdFlushAll || cmd.Route == command.AllSlots && database == 0:
		return slices.ContainsFunc(w.listSlotOwners(), (*upstream.Link).IsAbsent)
	case database != 0:
		return s.isAbsent(slot.ForDatabase(database))
	case cmd.Route == command.ByCursor:
		id, _ := parseCursor(args[1])
		return s.isAbsent(id)
	}
	w.scratch.keyIndexes = cmd.Keys(args, w.scratch.keyIndexes[:0])
	return slices.ContainsFunc(w.scratch.keyIndexes, func(i int) bool { return s.isAbsent(slot.ForKey(args[i])) })
}

func (s *screener) isAbsent(id slot.ID) bool {
	l := s.worker.pool.Route(id)
	return l != nil && l.IsAbsent()
}
