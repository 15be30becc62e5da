package client

import (
	"bytes"
	"fmt"
	"strings"

	"sluice/proxy/upstream"
	"sluice/router/command"
	"sluice/router/slot"
	"sluice/wire/buffer"
	"sluice/wire/link"
	"sluice/wire/resp"
)

const (
	errExecAbort           resp.Error = "EXECABORT Transaction discarded because of previous errors."
	errTwoDatabases        resp.Error = "ERR a transaction cannot use keys of two databases"
	errTenantChange        resp.Error = "ERR a transaction cannot change to or from the user of a tenant"
	errTransactionTooLarge resp.Error = "ERR a transaction may hold at most 1 GiB of commands"
)

var queuedReply = []byte("+QUEUED\r\n")

// A transaction is a client's WATCH and MULTI state. The commands wait here
// until EXEC, and go to one shard as one request.
type transaction struct {
	watchCount  int64
	watchedKeys keyPlacement
	hasWatched  bool // ever, so that a shard may have something to forget

	open, aborted bool
	database      uint16 // that the queued SELECTs have chosen
	keyDatabase   uint16 // of the keys and scripts, if usesDatabase
	usesDatabase  bool
	keys          keyPlacement
	traits        upstream.Traits
	commands      []byte // those for the shard
	commandCount  int    // of those
	size          int
	localCommands []queuedLocalCommand

	splice *execSplice // while EXEC's reply is being written
}

// A keyPlacement tracks whether keys share a slot.
type keyPlacement struct {
	slot         slot.ID
	isSet        bool
	crossesSlots bool
	examples     []byte // a key of the slot, and if crossesSlots, one of another, for the log
}

func (p *keyPlacement) add(id slot.ID, key []byte) {
	const maxExampleLength = 100
	key = key[:min(len(key), maxExampleLength)]
	switch {
	case !p.isSet:
		p.slot, p.isSet, p.examples = id, true, append(p.examples[:0], key...)
	case p.slot != id && !p.crossesSlots:
		p.crossesSlots, p.examples = true, append(append(p.examples, ' '), key...)
	}
}

func (p *keyPlacement) clear() { *p = keyPlacement{examples: p.examples[:0]} }

// clearCommands drops what was queued since MULTI.
func (tx *transaction) clearCommands() {
	buffer.Release(tx.commands)
	tx.open, tx.aborted, tx.traits, tx.commands, tx.commandCount, tx.size, tx.localCommands = false, false, 0, nil, 0, 0, nil
	tx.usesDatabase = false
	tx.keys.clear()
}

func (tx *transaction) clearWatches() {
	tx.watchCount = 0
	tx.watchedKeys.clear()
}

// controlsTransaction reports whether a command runs at once even inside MULTI.
func controlsTransaction(cmd *command.Command) bool {
	return cmd == cmdExec || cmd == cmdMulti || cmd == cmdDiscard || cmd == cmdWatch || cmd == cmdQuit || cmd == cmdReset
}

func makeExecAbortError(cause error) error {
	return resp.Error("EXECABORT Transaction discarded because of: " + strings.TrimPrefix(cause.Error(), "ERR "))
}

func (c *client) editTransaction() *transaction {
	if c.transaction == nil {
		c.transaction = new(transaction)
	}
	return c.transaction
}

func runMulti(c *client, w *resp.Writer, _ *resp.Request) error {
	tx := c.editTransaction()
	if tx.open {
		return resp.Error("ERR MULTI calls can not be nested")
	}
	tx.open, tx.database = true, c.login.Database
	w.OK()
	return nil
}

func (c *client) addToTransaction(cmd *command.Command, req *resp.Request) {
	tx := c.transaction
	if err := tx.placeKeys(c, cmd, req); err != nil {
		c.reject(cmd, req.Args, err)
		return
	}
	tx.size += len(req.Raw)
	c.noteQueuedCommand(cmd)
	switch {
	case tx.aborted:
	case changesLibraries(cmd): // the shard applies it to the rest of the transaction, and the proxy publishes it afterwards
		tx.localCommands = append(tx.localCommands, queuedLocalCommand{index: tx.commandCount, command: bytes.Clone(req.Raw), replacesReply: true})
		tx.commands = buffer.Append(tx.commands, req.Raw)
		tx.commandCount++
	case cmd.Route == command.Local && !localCommands[cmd.ID].onShard:
		tx.localCommands = append(tx.localCommands, queuedLocalCommand{index: tx.commandCount, command: bytes.Clone(req.Raw)})
	default:
		if cmd.Is(command.Script) {
			traits, _ := c.prepareScript(cmd, req.Args)
			tx.traits |= traits
		} else if cmd == cmdScriptLoad {
			c.shareScript(c.worker.scripts.Add(req.Args[2], true))
		}
		tx.traits |= commandTraits[cmd.ID] & (upstream.Writes | upstream.Publishes)
		tx.commands = buffer.Append(tx.commands, req.Raw)
		tx.commandCount++
	}
	c.reply(queuedReply)
}

// placeKeys notes which slot a command needs, or says why it cannot be queued.
func (tx *transaction) placeKeys(c *client, cmd *command.Command, req *resp.Request) error {
	needsAllSlots := cmd.Route == command.AllSlots || cmd.Route == command.ByCursor
	switch {
	case tx.size+len(req.Raw) > maxInputSize:
		return errTransactionTooLarge
	case cmd.Is(command.NoMulti) || cmd == cmdClientReply || cmd == cmdFlushAll:
		return resp.Error("ERR Command not allowed inside a transaction")
	case (cmd == cmdAuth || cmd == cmdHello) && c.login.MayChangeTenant(&c.worker.config.Policy, req.Args):
		return errTenantChange // the shard would run the later commands as the earlier user, in that user's database
	case needsAllSlots && tx.database == 0:
		return resp.Error("ERR " + cmd.Title() + " spans all slots of database 0; in a transaction it needs a numbered database")
	case cmd == cmdSelect: // it runs again in its turn, for its reply and for the connection
		if login := c.login; login.Select(req.Args) == nil {
			tx.database = login.Database
		}
		return nil
	case cmd.Route == command.Local:
		return nil
	case tx.usesDatabase && tx.keyDatabase != tx.database:
		return errTwoDatabases
	}
	if tx.usesDatabase, tx.keyDatabase = true, tx.database; tx.database != 0 {
		tx.keys.add(slot.ForDatabase(int(tx.database)), nil)
		return nil
	}
	switch id, spread := cmd.Slot(req.Args); spread {
	case command.CrossSlot:
		return c.noteCrossSlot(cmd, describeKeys(cmd, req.Args))
	case command.OneSlot:
		if scratch := &c.worker.scratch; !tx.keys.isSet || tx.keys.slot != id {
			scratch.keyIndexes = cmd.Keys(req.Args, scratch.keyIndexes[:0])
			tx.keys.add(id, req.Args[scratch.keyIndexes[0]])
		}
	}
	return nil
}

func runExec(c *client, _ *resp.Writer, _ *resp.Request) error {
	tx := c.transaction
	if tx == nil || !tx.open {
		return resp.Error("ERR EXEC without MULTI")
	}
	id, err := tx.findSlot(c)
	if err != nil {
		c.discardTransaction()
		return err
	}
	local := tx.localCommands
	if len(local) > 0 && !c.awaitPipelineDrain() {
		return nil
	}
	r := c.newRequest(link.KindExec, id, cmdExec, tx.traits|commandTraits[cmdExec.ID], tx.commands)
	r.SetWatchCount(tx.watchCount)
	tx.clearCommands()
	tx.clearWatches()
	if len(local) > 0 {
		c.suspend()
		r.Transform = func(reply []byte) []byte { return c.startSplice(reply, local) }
	}
	c.pipeline.Submit(r)
	return nil
}

func (tx *transaction) findSlot(c *client) (slot.ID, error) {
	if tx.aborted {
		return 0, errExecAbort
	}
	if tx.watchedKeys.isSet {
		if tx.usesDatabase && tx.watchedKeys.slot.Database() != int(tx.keyDatabase) {
			return 0, errTwoDatabases
		}
		tx.keys.add(tx.watchedKeys.slot, tx.watchedKeys.examples)
	}
	switch {
	case tx.keys.crossesSlots || tx.watchedKeys.crossesSlots:
		return 0, c.noteCrossSlot(cmdExec, fmt.Sprintf("%q", tx.keys.examples))
	case tx.keys.isSet:
		return tx.keys.slot, nil
	case tx.usesDatabase: // a script without keys on database 0
		return upstream.NoSlot, nil
	}
	return c.getDatabaseSlot(), nil
}

func runDiscard(c *client, w *resp.Writer, _ *resp.Request) error {
	if c.transaction == nil || !c.transaction.open {
		return resp.Error("ERR DISCARD without MULTI")
	}
	c.discardTransaction()
	w.OK()
	return nil
}

func (c *client) discardTransaction() {
	if c.transaction != nil {
		c.unwatchKeys()
		c.transaction.clearCommands()
	}
}

// forgetTransaction tells every shard, for a WATCH may have been left behind by a move or a resend.
func (c *client) forgetTransaction() {
	if tx := c.transaction; tx != nil {
		if tx.clearCommands(); tx.hasWatched {
			c.worker.pool.SendToAll(&link.Frame{Kind: link.KindUnwatch, Client: c.getID()})
		}
		c.transaction = nil
	}
}

func runWatch(c *client, w *resp.Writer, req *resp.Request) error {
	tx := c.editTransaction()
	if tx.open {
		return resp.Error("ERR WATCH inside MULTI is not allowed")
	}
	id, spread := c.getDatabaseSlot(), command.OneSlot
	if c.login.Database == 0 {
		id, spread = cmdWatch.Slot(req.Args)
	}
	if spread == command.CrossSlot {
		return c.noteCrossSlot(cmdWatch, describeKeys(cmdWatch, req.Args))
	}
	if tx.watchedKeys.add(id, req.Args[1]); tx.watchedKeys.crossesSlots {
		w.OK() // and EXEC will fail
		return nil
	}
	r := c.newRequest(link.KindWatch, id, cmdWatch, 0, req.Raw)
	r.SetWatchCount(tx.watchCount)
	tx.watchCount, tx.hasWatched = tx.watchCount+1, true
	c.pipeline.Submit(r)
	return nil
}

func runUnwatch(c *client, w *resp.Writer, _ *resp.Request) error {
	c.unwatchKeys()
	w.OK()
	return nil
}

// unwatchKeys tells the shard only to save its memory, so not if that could overtake a held EXEC.
func (c *client) unwatchKeys() {
	tx := c.transaction
	if tx == nil || !tx.watchedKeys.isSet {
		return
	}
	if l := c.worker.pool.Route(tx.watchedKeys.slot); l != nil && !c.pipeline.NeedsRelease() {
		l.Send(&link.Frame{Kind: link.KindUnwatch, Client: c.getID()})
	}
	tx.clearWatches()
}
