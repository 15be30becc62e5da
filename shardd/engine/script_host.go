package engine

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"sluice/router/acl"
	"sluice/router/command"
	handler "sluice/shardd/command"
	"sluice/shardd/script"
	"sluice/wire/link"
	"sluice/wire/resp"
)

const errUnkillable resp.Error = "UNKILLABLE Sorry the script already executed write commands against the dataset. " +
	"It runs to its end, or to the limit of --script-write-timeout."

const errOtherDatabase resp.Error = "ERR a script can use the keys of only one database"

var (
	errKilled = errors.New("killed")
	errClosed = errors.New("the shard is stopping")
)

// A timeLimit is the cause of a script's stop at that limit.
type timeLimit time.Duration

func (limit timeLimit) Error() string { return "the time limit of " + time.Duration(limit).String() }

func (s *scripts) run(name string, request script.Request) error {
	e, x := s.engine, &s.engine.executor
	if e.keys.IsPaused() && !request.ReadOnly && request.Script.MayWrite() {
		e.stats.commands[command.Named(name).ID].Calls--
		e.long.isPaused = true
		return nil
	}
	s.running, s.killed, x.InScript, e.long.elapsed = request, false, true, 0
	s.database, s.hasUsedDatabase, s.redirect = x.getDatabase(), false, nil
	replyStart := len(x.Buf)
	s.maxOutput = e.long.getOutputSize() + 2*int(s.maxMemory) // a record is larger than its arguments, which the runner counts
	changedBefore := x.changed
	x.changed = false
	err := s.runner.Run(&x.Writer, request)
	s.running, s.request.Args, x.InScript = script.Request{}, nil, false
	if stopped, ok := errors.AsType[*script.Stopped](err); ok {
		err = s.describeStop(stopped, s.runner.Wrote() && x.changed)
	} else if s.redirect != nil { // also if the script has caught the error
		x.Buf, err = x.Buf[:replyStart], s.redirect
	}
	x.changed = x.changed || changedBefore
	if counted, ok := errors.AsType[script.Counted](err); ok {
		e.stats.commands[command.Named(name).ID].Failed++
		x.Error(string(counted))
		return nil
	}
	return err
}

// describeStop returns the error of a stopped script, and arranges for its writes to be undone.
func (s *scripts) describeStop(stopped *script.Stopped, wrote bool) error {
	var cause string
	switch limit, timedOut := errors.AsType[timeLimit](stopped.Cause); {
	case errors.Is(stopped.Cause, errKilled):
		return resp.Error("ERR Script killed by user with SCRIPT KILL..." + stopped.Where)
	case timedOut:
		cause = "at " + limit.Error()
	case errors.Is(stopped.Cause, script.ErrMemoryLimit):
		cause = fmt.Sprintf("at the memory limit of %d MiB", s.maxMemory>>20)
	default:
		cause = fmt.Sprintf("by a fault (%v)", stopped.Cause)
	}
	describe := func(writes string) error {
		return resp.Error("ERR Script stopped " + cause + ". " + writes + stopped.Where)
	}
	switch {
	case !wrote:
		return describe("It had written nothing.")
	case !s.engine.config.Durable:
		return describe("It had written, and those writes stay.")
	}
	s.engine.long.rollback = describe("Its writes were undone.")
	return s.engine.long.rollback
}

// Poll implements script.Host. A script that has written runs on, up to a far higher limit.
func (s *scripts) Poll() error {
	e := s.engine
	if !e.long.yield() {
		return errClosed
	}
	if s.running.Script == nil { // a library is loading, which has its own limit
		return nil
	}
	limit := e.config.ScriptTimeout
	if s.runner.Wrote() {
		limit = max(limit, e.config.ScriptWriteTimeout)
	}
	switch {
	case s.killed:
		return errKilled
	case e.long.elapsed >= limit:
		return timeLimit(limit)
	case e.long.getOutputSize() > s.maxOutput:
		return script.ErrMemoryLimit
	}
	return nil
}

// KillScript is SCRIPT KILL, or FUNCTION KILL if isFunction is set, by the user with userID. It is for a busy engine.
func (e *Engine) KillScript(isFunction bool, userID uint64) error {
	const busyFormat = "BUSY Redis is busy running a script. You can only call %s KILL or SHUTDOWN NOSAVE."
	switch s := &e.scripts; {
	case s.running.Script == nil || !e.access.canSeeRequest(userID):
		return resp.ErrNotBusy
	case s.runner.Wrote():
		return errUnkillable
	case isFunction && e.functions.command == nil:
		return resp.Error(fmt.Sprintf(busyFormat, "SCRIPT"))
	case !isFunction && e.functions.command != nil:
		return resp.Error(fmt.Sprintf(busyFormat, "FUNCTION"))
	default:
		s.killed = true
		return nil
	}
}

// Admit implements script.Host. It keeps a script to its slot.
func (s *scripts) Admit(cmd *command.Command, args [][]byte) error {
	e := s.engine
	isElsewhere := s.database != e.executor.getDatabase() && cmd.Route != command.Local
	if isElsewhere && !s.hasUsedDatabase && s.redirect == nil {
		s.redirect = resp.Error(link.ErrScriptSelected + strconv.Itoa(s.database))
	}
	if isElsewhere || s.redirect != nil {
		return errOtherDatabase
	}
	s.hasUsedDatabase = s.hasUsedDatabase || cmd.Route != command.Local || cmd.Is(command.Publishes)
	if err := e.executor.checkSlot(cmd, args); err != nil {
		return err
	}
	if err := e.memory.checkGrowth(cmd, args); err != nil {
		return err
	}
	if cmd.Is(command.Write) && !s.runner.Wrote() {
		return e.memory.admitScriptWrite(&s.running, cmd)
	}
	return nil
}

// selectDatabase is SELECT in a script. It lasts until the script ends.
func (s *scripts) selectDatabase(c *handler.Context) error {
	login := acl.Login{User: s.engine.access.getUser()}
	if err := login.Select(c.Args); err != nil {
		return err
	}
	s.database = int(login.Database)
	c.OK()
	return nil
}

// getDatabase returns the database of the request.
func (x *executor) getDatabase() int {
	if x.slotID == noSlot {
		return 0
	}
	return x.slotID.Database()
}

// Call implements script.Host.
func (s *scripts) Call(cmd *command.Command, args [][]byte) (pollOverdue bool) {
	e := s.engine
	s.request.Args = args
	e.long.traceCommand(link.TraceScript, s.database, args)
	_ = e.executor.call(cmd, &s.request) // an error is the reply
	return e.long.getOutputSize() > s.maxOutput || !cmd.Is(command.Fast) && e.long.isSliceOverdue()
}

// Reject implements script.Host.
func (s *scripts) Reject(cmd *command.Command, err error) { s.engine.executor.reject(cmd, err) }
