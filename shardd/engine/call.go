package engine

import (
	"math/rand/v2"

	"sluice/router/command"
	"sluice/router/slot"
	handler "sluice/shardd/command"
	"sluice/shardd/record"
	"sluice/shardd/store"
	"sluice/wire/resp"
)

const (
	errNotHere   resp.Error = "ERR this command is not allowed here"
	errNoKeys    resp.Error = "ERR on database 0, a script that declares no keys cannot access any"
	errOtherSlot resp.Error = "ERR Script attempted to access keys that do not hash to the same slot"
	errAllSlots  resp.Error = "ERR this command spans slots, so a transaction or script cannot run it"
)

// An executor runs one command at a time, for clients, transactions, scripts,
// waiters and replay alike, and records what it changes.
type executor struct {
	engine   *Engine
	handlers []handler.Handler // by command ID
	records  *record.Batch     // Config.Records, unless a script has been suspended
	export   *Export           // of the slots being sent to another shard, if any

	// The request being run.
	handler.Context
	request resp.Request
	inner   resp.Request // a transaction's, a waiter's or a record's command
	slotID  slot.ID      // or noSlot
	client  uint64
	// trackingSession is the client's session if it tracks the keys that it reads, or else 0.
	trackingSession int64
	changed         bool // it has changed something, so its reply must be retained

	scratch          *store.Keyspace // for dry runs; always empty
	discarded        []byte          // takes the replies of replayed commands
	expiryCommand    []byte          // the buffer of onExpireFields
	eventText        []byte          // the buffer of notify
	keyIndexes       []int           // the buffer of touchKeys
	maxExecReplySize int
	changeCount      int64
}

func (x *executor) init(e *Engine, random *rand.Rand) {
	x.engine, x.records, x.Keyspace, x.Rand, x.maxExecReplySize = e, e.config.Records, e.keys, random, resp.MaxGathered
	e.keys.OnExpire, e.keys.OnExpireFields, e.keys.OnHashExpired = x.onExpire, x.onExpireFields, x.onHashExpired
	e.keys.OnWake = func(id slot.ID, key []byte) { e.waiters.MarkReady(id, key) }
	x.AdmitGrowth = e.memory.admitGrowth
	own := e.listOwnHandlers()
	for _, cmd := range command.Commands() {
		h := own[cmd.Name]
		if h == nil {
			h = handler.Find(cmd.Name)
		}
		x.handlers = append(x.handlers, h)
	}
}

func (x *executor) setUnixMilli(ms int64) { x.Now, x.Keyspace.Now = ms, ms }

// call runs a command on the request's slot, and writes its reply. It returns the
// command's error if the command has changed nothing.
func (x *executor) call(cmd *command.Command, req *resp.Request) error {
	x.Args, x.Slot = req.Args, nil
	if x.slotID != noSlot {
		x.Slot = x.Keyspace.Slot(x.slotID)
	}
	x.Reset()
	counts := &x.engine.stats.commands[cmd.ID]
	if !x.Woken {
		if counts.Calls++; x.slotID != noSlot && !x.Keyspace.Replaying {
			x.engine.stats.databases[x.slotID.Database()].commandCount++
		}
	}
	start, err := len(x.Buf), error(errNotHere)
	if h := x.handlers[cmd.ID]; h != nil {
		err = h(&x.Context)
	}
	if err != nil {
		x.Buf = x.Buf[:start]
		counts.Failed++
		x.fail(err)
	}
	if memory := &x.engine.memory; memory.tracks {
		memory.recordCommand(cmd, x.Dirty)
	} else if x.Dirty {
		memory.clients.noteChange(cmd)
	}
	if x.Dirty {
		x.changeCount++
		if err, x.changed = nil, true; x.recording() {
			x.recordCommand(req)
		}
	}
	if x.announce(); x.engine.memory.evicts {
		x.touchKeys(cmd, req.Args)
	}
	if x.trackingSession != 0 {
		x.engine.tracking.rememberKeys(cmd, req.Args)
	}
	return err
}

// recordCommand records the command that has just run. A script's has no Raw form yet.
func (x *executor) recordCommand(req *resp.Request) {
	body := x.Effect
	if len(body) == 0 {
		if body = req.Raw; len(body) == 0 {
			x.Effect = resp.AppendCommand(x.Effect, req.Args...)
			body = x.Effect
		}
	}
	x.recordData(&record.Record{Type: record.Command, Slot: x.slotID, Time: x.Now, Body: body})
	x.Effect = record.Recycle(x.Effect)
}

// recording reports whether anybody needs records.
func (x *executor) recording() bool {
	return (x.records.Enabled || x.export != nil) && !x.Keyspace.Replaying
}

func (x *executor) record(r *record.Record) {
	if !x.Keyspace.Replaying {
		x.records.Add(r)
	}
}

// recordData records a change to a slot's keys.
func (x *executor) recordData(r *record.Record) {
	if x.record(r); x.export != nil && x.export.slots.Has(r.Slot) {
		x.export.add(r)
	}
}

// announce tells watchers, tracking clients and waiters of the keys that a handler changed. It
// uses up the outcome, so that an EVAL does not repeat its last command's.
func (x *executor) announce() {
	e := x.engine
	if len(e.watches.byKey) > 0 {
		for _, key := range x.Touched {
			e.watches.trip(x.slotID, key)
		}
	}
	if e.tracking.isActive {
		for _, key := range x.Touched {
			e.tracking.invalidate(x.slotID, key, x.client)
		}
	}
	for _, key := range x.Ready {
		e.waiters.MarkReady(x.slotID, key)
	}
	x.Dirty, x.Touched, x.Ready = false, x.Touched[:0], x.Ready[:0]
}

// checkSlot says whether a command inside a script or transaction stays within the request's slot.
func (x *executor) checkSlot(cmd *command.Command, args [][]byte) error {
	numbered := x.slotID != noSlot && x.slotID >= slot.HashCount
	if cmd.Route == command.AllSlots || cmd.Route == command.ByCursor {
		if !numbered || cmd.Name == "flushall" {
			return errAllSlots
		}
	}
	if numbered || cmd.Is(command.Publishes) {
		return nil
	}
	switch id, spread := cmd.Slot(args); {
	case spread == command.NoKeys:
		return nil
	case x.slotID == noSlot:
		return errNoKeys
	case spread == command.CrossSlot || id != x.slotID:
		return errOtherSlot
	}
	return nil
}

// onExpire hears of each key that the keyspace frees. Replay lets nothing expire
// by itself, so the deletion is recorded. It does not make a read a write.
func (x *executor) onExpire(id slot.ID, key []byte) {
	x.engine.stats.expired++
	x.notify(command.ExpiredEvents, "expired", id, key)
	x.recordRemoval(id, key)
}

// recordRemoval announces and records the deletion of a key that expired or was evicted.
func (x *executor) recordRemoval(id slot.ID, key []byte) {
	e := x.engine
	e.watches.trip(id, key)
	e.tracking.invalidate(id, key, 0)
	e.waiters.MarkReady(id, key)
	if x.recording() {
		x.recordData(&record.Record{Type: record.Expire, Slot: id, Body: key})
	}
}

// onExpireFields is onExpire for the fields of a hash, whose deletion is recorded as an HDEL.
func (x *executor) onExpireFields(id slot.ID, key []byte, fields [][]byte) {
	x.engine.stats.expiredFields += int64(len(fields))
	x.engine.watches.trip(id, key)
	if !x.recording() {
		return
	}
	w := resp.Writer{Buf: x.expiryCommand}
	w.Array(2 + len(fields))
	w.BulkString("HDEL")
	w.Bulk(key)
	for _, field := range fields {
		w.Bulk(field)
	}
	x.recordData(&record.Record{Type: record.Command, Slot: id, Time: x.Now, Body: w.Buf})
	x.expiryCommand = record.Recycle(w.Buf)
}

// fail writes an error reply, unless err is nil.
func (x *executor) fail(err error) {
	if err != nil {
		x.Error(err.Error())
		x.engine.stats.countError(err.Error())
	}
}

// reject answers a command that does not get to run; cmd may be nil.
func (x *executor) reject(cmd *command.Command, err error) {
	if cmd != nil {
		x.engine.stats.commands[cmd.ID].Rejected++
	}
	x.fail(err)
}
