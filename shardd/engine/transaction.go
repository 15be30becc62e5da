package engine

import (
	"sluice/router/acl"
	"sluice/router/command"
	"sluice/wire/link"
	"sluice/wire/resp"
)

const errHugeExec resp.Error = "ERR the transaction ran, but its replies would pass 1 GiB"

var execCommand, execName = command.Named("exec"), []byte("EXEC")

// exec runs a transaction that the proxy has buffered.
func (x *executor) exec(origin *Origin, f *link.Frame) {
	e := x.engine
	e.stats.commands[execCommand.ID].Calls++
	x.request.Args = append(x.request.Args[:0], execName) // for the slow log
	if !e.watches.finish(origin, f) {
		x.NullArray()
		return
	}
	if err := e.memory.admitTransaction(f.Body); err != nil {
		x.fail(resp.Error("EXECABORT Transaction discarded because of: " + err.Error()))
		return
	}
	start, count, huge := x.Mark(), 0, false
	header := x.GuessHeader(1)
	for rest, ok := x.inner.Parse(f.Body); ok && e.long.rollback == nil; rest, ok = x.inner.Parse(rest) {
		replyStart := x.Mark()
		cmd, err := command.Lookup(x.inner.Args)
		if err == nil {
			err = e.access.authorize(origin, acl.ContextTransaction, cmd, x.inner.Args)
		}
		if err == nil && (x.slotID == noSlot || cmd.Route == command.AllSlots || cmd.Route == command.ByCursor) {
			err = x.checkSlot(cmd, x.inner.Args)
		}
		if err == nil {
			err = e.memory.checkGrowth(cmd, x.inner.Args)
		}
		if count++; err != nil {
			x.reject(cmd, err)
		} else {
			e.long.traceCommand(link.TraceTransaction, x.getDatabase(), x.inner.Args)
			_ = x.call(cmd, &x.inner) // an error is the reply
		}
		isQuick := isQuickCommand(cmd, len(x.inner.Raw)+x.Mark()-replyStart)
		if huge = huge || x.Mark()-start > x.maxExecReplySize; huge {
			x.Buf = x.Buf[:start]
		}
		if isQuick && count%maxQuickCommands != 0 {
			continue
		}
		if len(rest) > 0 && !e.long.yieldIfOverdue() {
			return // the engine is closed
		}
	}
	if huge {
		x.fail(errHugeExec)
	} else {
		x.CorrectArray(header, count)
	}
}
