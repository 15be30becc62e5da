package engine

import (
	"errors"
	"strings"

	"sluice/router/acl"
	"sluice/router/command"
	"sluice/router/slot"
	handler "sluice/shardd/command"
	"sluice/shardd/store"
	"sluice/wire/link"
	"sluice/wire/resp"
)

const errBadRequest resp.Error = "ERR malformed request on a link"

// Run runs a request for commands, then serves the waiters that it woke. The
// request's slot must exist or be link.NoSlot. A script or transaction may leave the engine Busy.
func (e *Engine) Run(origin *Origin, f *link.Frame) {
	x := &e.executor
	if e.keys.IsPaused() && e.refuseIfPaused(origin, f) || !e.slots.admit(origin, f) {
		return
	}
	if x.slotID != noSlot && f.Kind != link.KindAllSlots {
		e.neighbours.noteRequest(origin, x.slotID.Database(), e.clock.now)
	}
	var cmd *command.Command
	var err error
	isLong := f.Kind == link.KindExec
	if !isLong {
		cmd, err = x.parse(f.Body)
		isLong = err == nil && (cmd.Is(command.Script|command.LoadsLibraries) || isFlush(cmd)) && f.Kind != link.KindCheck
	}
	if isLong {
		e.long.start(origin, f, cmd)
		return
	}
	to := address{origin, f.ID, f.Client, f.User, f.Flags}
	start := x.beginReply(&to, origin.Peer.Buffer())
	cmd = x.dispatch(origin, f, cmd, err)
	size := len(f.Body) + len(x.Buf) - start
	if x.Blocked {
		e.waiters.park(&to, f, cmd, start)
	} else {
		x.endReply(&to, start)
	}
	e.finishRequest(cmd, size)
}

func (e *Engine) finishRequest(cmd *command.Command, size int) {
	if e.publisher.flush(); e.access.denials != nil {
		e.access.sendDenials()
	}
	e.stats.account(cmd, size)
	if e.waiters.serve(); e.memory.evicts {
		e.memory.evictAfterRequest(e.memory.database)
		e.waiters.serve()
	}
}

// parse reads a command into x.request.
func (x *executor) parse(body []byte) (*command.Command, error) {
	if _, ok := x.request.Parse(body); !ok {
		x.request.Args = x.request.Args[:0]
		return nil, errBadRequest
	}
	return command.Lookup(x.request.Args)
}

// dispatch runs a request, given what parse made of it, and returns the command to charge.
func (x *executor) dispatch(origin *Origin, f *link.Frame, cmd *command.Command, err error) *command.Command {
	e, args := x.engine, x.request.Args
	switch {
	case f.Kind == link.KindExec:
		x.exec(origin, f)
		return execCommand
	case err != nil && (f.Kind == link.KindShard || f.Kind == link.KindAllSlots) && len(args) > 0 && resp.Is(args[0], "sluice"):
		x.fail(e.stats.runSluiceCommand(origin, args[1:]))
		return nil
	case err != nil:
	case f.Kind == link.KindCheck:
		err = x.dryRun(cmd, args)
	case f.Kind == link.KindWatch:
		err = e.watches.watch(origin, f, cmd)
	case x.slotID == noSlot && x.checkSlot(cmd, args) != nil:
		err = errBadRequest
	default:
		if f.Kind == link.KindWait { // it may have been parked elsewhere while the rules changed
			if err = e.access.authorize(origin, acl.ContextTopLevel, cmd, args); err != nil {
				break
			}
		}
		if err = e.memory.admitCommand(cmd, args); err == nil {
			x.MayBlock = f.Kind == link.KindWait && cmd.Is(command.Blocking)
			x.Woken = x.MayBlock && f.Flags&link.FlagWasParked != 0
			_ = x.call(cmd, &x.request) // an error is the reply
		}
	}
	if err != nil {
		x.reject(cmd, err)
	}
	return cmd
}

// dryRun returns the error for a command whose keys span slots: its own, if it
// is malformed. Trying it on no data finds that out with the real parser.
func (x *executor) dryRun(cmd *command.Command, args [][]byte) error {
	h := handler.Find(cmd.Name)
	if h == nil {
		return command.ErrCrossSlot
	}
	if x.scratch == nil {
		x.scratch = store.New()
	}
	id := slot.ForDatabase(1)
	if cmd.Name == "copy" { // it compares its DB option with the slot's database
		id = 0
	}
	c := handler.Context{Args: args, Keyspace: x.scratch, Slot: x.scratch.Slot(id), Now: x.Now, Rand: x.Rand}
	defer c.Slot.Clear()
	if err := h(&c); err != nil && strings.HasPrefix(err.Error(), "ERR ") && !errors.Is(err, handler.ErrNoSuchKey) {
		return err
	}
	return command.ErrCrossSlot
}
