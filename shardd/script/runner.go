// Package script runs Lua scripts and functions as Redis 7.4 does, and caches them. A script
// reaches nothing but its Host, and is stopped by its Host or at the memory limit. Only
// the local variables of a library keep values from one run to the next.
package script

import (
	"fmt"
	"log/slog"
	"strings"

	"sluice/router/command"
	"sluice/shardd/script/cjson"
	"sluice/shardd/script/cmsgpack"
	"sluice/shardd/script/lib"
	"sluice/shardd/script/vm"
	"sluice/wire/resp"
)

const errMayWrite resp.Error = "ERR Can not execute a script with write flag using *_ro command."

// ErrMemoryLimit is the Cause of a script that exceeded Config.MaxMemory.
var ErrMemoryLimit = vm.ErrMemoryLimit

// Stopped is the error of a script that was stopped before its end.
type Stopped struct {
	Cause error  // the error of Host.Poll, ErrMemoryLimit, or a fault of the interpreter
	Where string // " script: SHA, on @user_script:N.", or empty
}

func (e *Stopped) Error() string { return e.Cause.Error() + e.Where }

// Unwrap returns e.Cause.
func (e *Stopped) Unwrap() error { return e.Cause }

// A Host runs a script's commands.
type Host interface {
	// Admit returns why a command may not run now, if so.
	Admit(cmd *command.Command, args [][]byte) error
	// Call runs a command, and appends its reply to the writer that was given to Run.
	// It reports whether Poll is overdue, since a command can take far longer than its counted work.
	Call(cmd *command.Command, args [][]byte) (pollOverdue bool)
	// Reject counts and appends the error of a command that may not run; cmd is nil if it is unknown.
	Reject(cmd *command.Command, err error)
	// Poll is called after about each millisecond's worth of counted work. It may
	// suspend the run. An error stops the script, and pcall cannot catch it.
	Poll() error
}

// A Counted error ends a script, but was counted when its command failed.
type Counted string

func (e Counted) Error() string { return string(e) }

// Config is what a Runner needs.
type Config struct {
	Host      Host
	MaxMemory int64 // that one run may take
	Log       *slog.Logger

	// DataSize returns the bytes of all keys and values. Their growth counts toward MaxMemory.
	DataSize func() int64

	// Authorize returns the error for a command that the script's user may not run, and
	// IsAllowed checks one without logging it. If they are nil, every command is allowed.
	Authorize func(cmd *command.Command, args [][]byte) error
	IsAllowed func(cmd *command.Command, args [][]byte) bool
}

// A Runner runs one script at a time.
type Runner struct {
	config  Config
	machine *vm.Machine
	libs    *lib.Libraries
	json    *cjson.Settings
	keys    *vm.Table // the same table in every run, so scripts are compiled with it
	argv    *vm.Table

	// A script, a function and a library that is loading each have their own globals.
	scriptGlobals, functionGlobals, loadGlobals *vm.Table
	loading                                     libraryLoad

	// The run.
	request  Request
	out      *resp.Writer
	client   resp.Proto
	proto    resp.Proto // that the script has chosen
	result   error
	inHost   bool
	wrote    bool
	writes   writeUsage
	args     [][]byte
	argBytes []byte
}

// A Request is a script with its arguments.
type Request struct {
	Script     *Script
	Keys, Args [][]byte
	ReadOnly   bool
}

// NewRunner returns a runner with its libraries loaded.
func NewRunner(config Config) *Runner {
	r := &Runner{config: config}
	m := vm.New(vm.Config{MaxMemory: int(config.MaxMemory), Poll: r.poll})
	r.machine, r.libs, r.keys, r.argv = m, lib.Open(m), m.NewTable(0, 0), m.NewTable(0, 0)
	var json *vm.Table
	json, r.json = cjson.New(m)
	m.SetField(m.Globals, "cjson", json.Value())
	m.SetField(m.Globals, "cmsgpack", cmsgpack.New(m).Value())
	strict := m.NewLibrary(map[string]vm.Native{"__index": missingGlobal})
	r.scriptGlobals, r.functionGlobals, r.loadGlobals = m.Globals, r.newFunctionGlobals(strict), r.newLoadGlobals(strict)
	m.SetField(m.Globals, "redis", r.newScriptLibrary().Value())
	m.SetMetatable(m.Globals, strict)
	m.SetField(m.Globals, "KEYS", r.keys.Value())
	m.SetField(m.Globals, "ARGV", r.argv.Value())
	m.Freeze(strict)
	m.Freeze(m.Globals)
	r.keys.Clear() // these two are writable
	r.argv.Clear()
	return r
}

func missingGlobal(l *vm.Thread) int {
	name, ok := l.ToString(l.Get(2))
	if !ok {
		vm.Fail(l, "Second argument to luaProtectedTableError must be a string or number")
	}
	vm.Fail(l, "Script attempted to access nonexistent global variable '%s'", vm.TrimAtNUL(name))
	return 0
}

// Run runs a script, and appends its reply to out or returns its error.
func (r *Runner) Run(out *resp.Writer, request Request) error {
	flags := request.Script.flags
	if request.ReadOnly && flags&(shebang|noWrites) == shebang {
		return errMayWrite
	}
	request.ReadOnly = request.ReadOnly || flags&noWrites != 0
	r.request, r.out, r.client, r.proto, r.result = request, out, out.Proto, resp.RESP2, nil
	start := len(out.Buf)
	r.wrote = false
	var heap *vm.Heap
	library := request.Script.library
	if library != nil {
		heap, r.machine.Globals = library.heap, r.functionGlobals
	}
	failure := r.machine.Run(heap, r.runScript)
	if r.inHost {
		panic(failure.Cause) // a handler's bug, after which the data cannot be trusted
	}
	if failure != nil {
		out.Buf, r.result = out.Buf[:start], r.describe(failure)
	}
	if r.out.Proto = r.client; failure != nil && failure.Cause != nil && heap != nil && heap.IsModified() {
		library.dropState()
	}
	r.reset()
	return r.result
}

func (r *Runner) runScript(l *vm.Thread) {
	if l.Push(r.request.Script.main.Value()); r.request.Script.library != nil {
		l.FillList(l.PushNewTable(), r.request.Keys)
		l.FillList(l.PushNewTable(), r.request.Args)
	} else {
		l.FillList(r.keys, r.request.Keys)
		l.FillList(r.argv, r.request.Args)
	}
	l.Call(l.GetTop()-1, 1)
	r.writeResult(l.Get(1))
}

func (r *Runner) reset() {
	r.request, r.out, r.machine.Globals = Request{}, nil, r.scriptGlobals
	r.keys.Clear()
	r.argv.Clear()
	r.libs.Reset()
	r.json.Reset()
	r.machine.Reset()
}

// Wrote reports whether the current or most recent run has called a command that writes.
func (r *Runner) Wrote() bool { return r.wrote }

// describe words the error that ended the script.
func (r *Runner) describe(failure *vm.Failure) error {
	where := ""
	if failure.Source != "" {
		where = fmt.Sprintf(" script: %s, on %s:%d.", r.request.Script.getName(), failure.Source, failure.Line)
	}
	if failure.Cause != nil {
		return &Stopped{failure.Cause, where}
	}
	text, isCounted := r.formatError(failure.Value)
	return newReplyError(text+where, isCounted)
}

// formatError returns the text of a Lua error, which is valid until the reset.
func (r *Runner) formatError(v vm.Value) (text string, isCounted bool) {
	t := v.Table()
	if t == nil {
		return vm.TrimAtNUL("ERR " + v.String()), false
	}
	text, ok := r.machine.ToString(r.machine.RawGet(t, keyError))
	if !ok {
		text = "ERR unknown error"
	}
	return vm.TrimAtNUL(text), r.isCounted(t)
}

// newReplyError copies text, which may be in the machine's memory.
func newReplyError(text string, counted bool) error {
	if text = strings.Clone(strings.TrimRight(text, "\r\n")); counted {
		return Counted(text)
	}
	return resp.Error(text)
}
