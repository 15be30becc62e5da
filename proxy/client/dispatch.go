package client

import (
	"bytes"
	"fmt"

	"sluice/proxy/upstream"
	"sluice/router/acl"
	"sluice/router/command"
	"sluice/router/slot"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// dispatch runs or forwards one command. It returns false, having done nothing,
// if the command must come again once the pipeline is empty, or a pause has ended.
func (c *client) dispatch(req *resp.Request) bool {
	previousMode := c.replyMode
	c.replyMode = previousMode.advance()
	cmd, err := command.Lookup(req.Args)
	if err == nil {
		err = c.checkPermitted(cmd, req.Args)
	}
	switch {
	case err != nil:
		c.reject(cmd, req.Args, err)
	case c.worker.pause.Deadline != 0 && c.waitForPause(cmd):
		c.replyMode = previousMode
		return false
	case c.transaction != nil && c.transaction.open && !controlsTransaction(cmd):
		c.addToTransaction(cmd, req)
	default:
		if c.worker.monitors.isActive {
			c.routeMonitored(cmd, req)
		} else {
			c.route(cmd, req)
		}
		if c.execState == execAwaitingReplies {
			c.replyMode = previousMode
			return false
		}
	}
	if cmd != nil {
		c.lastCommand = uint16(cmd.ID + 1)
	}
	if c.tracker != nil {
		c.tracker.endCommand(cmd)
	}
	c.worker.counters.Commands++
	return true
}

// checkPermitted checks a command against the state of the connection.
func (c *client) checkPermitted(cmd *command.Command, args [][]byte) error {
	login := &c.login
	if tx := c.transaction; tx != nil && tx.open && tx.database != login.Database { // a queued SELECT has chosen another
		login = &acl.Login{User: login.User, Authenticated: login.Authenticated, Database: tx.database}
	}
	if err := login.Permit(cmd, args); err != nil || c.subscriber == nil {
		return err
	}
	if c.isMonitor() && cmd.Is(command.ReadOnly|command.Write|command.Script|command.Publishes) {
		return errMonitorUsesKeys
	}
	if c.isSubscribedInRESP2() && !cmd.Is(command.WhileSubscribed) {
		return resp.Error("ERR Can't execute '" + cmd.Name +
			"': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context")
	}
	return nil
}

// reject refuses a command before it runs, which also aborts a transaction.
func (c *client) reject(cmd *command.Command, args [][]byte, err error) {
	switch {
	case cmd != nil:
		c.worker.counters.ByCommand[cmd.ID].Rejected++
		c.logIfDenied(cmd, err)
	case acl.IsHTTP(args[0]):
		c.evict("closing a client that speaks HTTP; this port speaks the Redis protocol")
		return
	default:
		c.worker.counters.Unknown.Rejected++
	}
	if cmd == cmdExec {
		c.discardTransaction()
		err = makeExecAbortError(err)
	} else if c.transaction != nil && c.transaction.open {
		c.transaction.aborted = true
	}
	c.replyError(err)
}

func (c *client) route(cmd *command.Command, req *resp.Request) {
	switch database := c.login.Database; {
	case cmd.Route == command.Local:
		c.runLocal(cmd, req)
	case cmd.Route == command.AllSlots && (database == 0 || cmd == cmdFlushAll):
		c.runOnAllSlots(cmd, req)
	case database != 0:
		c.runOnSlot(slot.ForDatabase(int(database)), cmd, req)
	case cmd.Route == command.ByCursor:
		startScan(c, req)
	default:
		c.routeByKeys(cmd, req)
	}
}

func (c *client) routeByKeys(cmd *command.Command, req *resp.Request) {
	switch id, spread := cmd.Slot(req.Args); {
	case spread == command.OneSlot:
		c.runOnSlot(id, cmd, req)
	case spread == command.NoKeys && cmd.Is(command.Script):
		c.runOnSlot(upstream.NoSlot, cmd, req)
	case spread == command.NoKeys: // malformed, and its handler will say how
		c.runOnSlot(0, cmd, req)
	case cmd.Route == command.Split:
		startSplit(c, cmd, req)
	case cmd.Route == command.InOrder:
		startOrderedPop(c, cmd, req)
	default:
		c.refuseCrossSlot(cmd, req)
	}
}

// getDatabaseSlot returns the slot of the client's database, which database 0 does not have.
func (c *client) getDatabaseSlot() slot.ID {
	if c.login.Database == 0 {
		return upstream.NoSlot
	}
	return slot.ForDatabase(int(c.login.Database))
}

func (c *client) runOnSlot(id slot.ID, cmd *command.Command, req *resp.Request) {
	traits := commandTraits[cmd.ID]
	switch {
	case cmd.Is(command.Script):
		scriptTraits, maySelect := c.prepareScript(cmd, req.Args)
		if traits |= scriptTraits; maySelect {
			c.runSelectingScript(id, cmd, traits, req)
			return
		}
	case cmd.Is(command.Blocking) && cmd.Blocks(req.Args):
		c.startWait(c.newRequest(link.KindWait, id, cmd, traits|upstream.Blocks, req.Raw))
		return
	}
	c.pipeline.Submit(c.newRequest(link.KindCommand, id, cmd, traits, req.Raw))
}

// commandTraits is indexed by command ID.
var commandTraits = func() []upstream.Traits {
	traits := make([]upstream.Traits, len(command.Commands()))
	for id, cmd := range command.Commands() {
		if cmd.Is(command.Write|command.Script|command.Publishes) && !cmd.Is(command.ReadOnly) {
			traits[id] = upstream.Writes
		}
		if cmd.Is(command.Publishes) {
			traits[id] |= upstream.Publishes
		}
		if cmd.Is(command.Script | command.Publishes) {
			traits[id] |= upstream.Signals
		}
	}
	for _, name := range []string{"lpush", "lpushx", "rpush", "rpushx", "lmove", "rpoplpush", "zadd", "xadd", "exec"} {
		traits[command.Named(name).ID] |= upstream.Signals
	}
	for _, name := range []string{"blpop", "brpop", "blmpop", "bzpopmin", "bzpopmax", "bzmpop"} {
		traits[command.Named(name).ID] |= upstream.Leases
	}
	traits[command.Named("xread").ID] |= upstream.Consumes
	return traits
}()

// newRequest appends a request to the pipeline. The caller submits it.
func (c *client) newRequest(kind link.Kind, id slot.ID, cmd *command.Command, traits upstream.Traits, body []byte) *upstream.Request {
	if c.replyMode.isMuted() {
		traits |= upstream.Muted
	}
	return c.pipeline.Append(kind, id, cmd.ID, traits, link.ProtoFlag(c.login.Proto)|c.requestFlags, body)
}

// submitPart submits part of a command, whose reply goes to transform.
func (c *client) submitPart(id slot.ID, cmd *command.Command, body []byte, transform func(reply []byte) []byte) {
	r := c.newRequest(link.KindCommand, id, cmd, commandTraits[cmd.ID], body)
	r.Transform = transform
	c.pipeline.Submit(r)
}

var crossSlotReply = encodeError(command.ErrCrossSlot)

// refuseCrossSlot lets a shard look at the command first, because a malformed
// one gets its own error.
func (c *client) refuseCrossSlot(cmd *command.Command, req *resp.Request) {
	keys := describeKeys(cmd, req.Args)
	if cmd.Is(command.Script) || c.worker.pool.Route(upstream.NoSlot) == nil {
		c.worker.counters.ByCommand[cmd.ID].Rejected++
		c.replyError(c.noteCrossSlot(cmd, keys))
		return
	}
	r := c.newRequest(link.KindCheck, upstream.NoSlot, cmd, 0, req.Raw)
	r.Transform = func(reply []byte) []byte {
		if bytes.Equal(reply, crossSlotReply) {
			_ = c.noteCrossSlot(cmd, keys)
		}
		return reply
	}
	c.pipeline.Submit(r)
}

// describeKeys quotes a command's first keys for the log.
func describeKeys(cmd *command.Command, args [][]byte) string {
	const maxKeyCount = 8
	indexes := cmd.Keys(args, nil)
	var keys [][]byte
	for _, index := range indexes[:min(len(indexes), maxKeyCount)] {
		keys = append(keys, args[index])
	}
	return fmt.Sprintf("%.100q", keys)
}

// noteCrossSlot counts and logs a refusal, and returns its error.
func (c *client) noteCrossSlot(cmd *command.Command, keys string) error {
	c.worker.counters.CrossSlot++
	c.logWarning("refused with CROSSSLOT; give the keys one hash tag, as in {app}:jobs, or use a numbered database, as in redis://host/1",
		"command", cmd.Name, "keys", keys)
	return command.ErrCrossSlot
}
