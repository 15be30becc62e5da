package script

import (
	"context"
	"log/slog"
	"math"
	"strings"

	"sluice/router/command"
	"sluice/shardd/script/vm"
	"sluice/wire/resp"
)

const (
	errNoCommand  resp.Error = "ERR Please specify at least one argument for this redis lib call"
	errBadArg     resp.Error = "ERR Lua redis lib command arguments must be strings or integers"
	errUnknown    resp.Error = "ERR Unknown Redis command called from script"
	errArity      resp.Error = "ERR Wrong number of args calling Redis command from script"
	errNotAllowed resp.Error = "ERR This Redis command is not allowed from script"
	errReadOnly   resp.Error = "ERR Write commands are not allowed from read-only scripts."

	keptArgBytes = 64 << 10
	commandWork  = 400
	logWork      = 1000
	longestLog   = 1024
)

// newBaseLibrary returns the part of the table "redis" that is also available while a library loads.
func (r *Runner) newBaseLibrary() *vm.Table {
	m := r.machine
	t := m.NewLibrary(map[string]vm.Native{"log": r.log})
	for level, name := range []string{"LOG_DEBUG", "LOG_VERBOSE", "LOG_NOTICE", "LOG_WARNING"} {
		m.SetField(t, name, vm.Int(level))
	}
	m.SetField(t, "REDIS_VERSION", vm.String(resp.RedisVersion))
	m.SetField(t, "REDIS_VERSION_NUM", vm.Int(0x070400))
	return t
}

// newFunctionLibrary returns the table "redis" of functions.
func (r *Runner) newFunctionLibrary() *vm.Table {
	m, t := r.machine, r.newBaseLibrary()
	m.AddFunctions(t, map[string]vm.Native{
		"call":  func(l *vm.Thread) int { return r.call(l, true) },
		"pcall": func(l *vm.Thread) int { return r.call(l, false) },

		"error_reply": r.errorReply, "status_reply": r.statusReply, "sha1hex": r.sha1Hex,
		"setresp": r.setResp, "set_repl": r.setRepl, "acl_check_cmd": r.aclCheck,
	})
	for targets, name := range []string{"REPL_NONE", "REPL_AOF", "REPL_REPLICA", "REPL_ALL"} {
		m.SetField(t, name, vm.Int(targets))
	}
	m.SetField(t, "REPL_SLAVE", vm.Int(2))
	return t
}

// newScriptLibrary returns the table "redis" of scripts.
func (r *Runner) newScriptLibrary() *vm.Table {
	t := r.newFunctionLibrary()
	r.machine.AddFunctions(t, map[string]vm.Native{
		// What these answer in Redis when it replicates effects and no debugger is attached.
		"replicate_commands": func(l *vm.Thread) int { return l.Return(vm.True) },
		"breakpoint":         func(l *vm.Thread) int { return l.Return(vm.False) },
		"debug":              func(*vm.Thread) int { return 0 },
	})
	return t
}

// call runs a command. An error is raised or returned; any other reply is converted only if the script uses it.
func (r *Runner) call(l *vm.Thread, raises bool) int {
	start := len(r.out.Buf)
	var v vm.Value
	failed := true
	if err := r.execute(l); err != nil {
		v = r.newErrorTable(err.Error(), false)
	} else {
		reply := r.out.Buf[start:]
		r.out.Buf = r.out.Buf[:start]
		l.AddWork(len(reply) / 4)
		if failed = reply[0] == '-'; !failed && l.AreResultsDiscarded() {
			return 0
		}
		v, _ = r.fromReply(l, reply)
	}
	if failed && raises {
		vm.Throw(v)
	}
	return l.Return(v)
}

// execute appends a command's reply to r.out, unless the arguments make no command.
func (r *Runner) execute(l *vm.Thread) error {
	if err := r.readArgs(l); err != nil {
		return err
	}
	l.AddWork(commandWork + len(r.argBytes)/16)
	cmd, err := command.Lookup(r.args)
	if err = r.admit(cmd, err); err != nil {
		r.config.Host.Reject(cmd, err)
	} else {
		r.callHost(cmd)
	}
	if cap(r.argBytes) > keptArgBytes {
		r.args, r.argBytes = nil, nil
	}
	return nil
}

func (r *Runner) callHost(cmd *command.Command) {
	isWrite := cmd.Is(command.Write)
	if isWrite && !r.wrote {
		r.wrote, r.writes = true, writeUsage{initialDataSize: r.config.DataSize()}
	}
	r.out.Proto, r.inHost = r.proto, true
	if r.config.Host.Call(cmd, r.args) {
		r.machine.ExhaustBudget()
	}
	if r.inHost = false; isWrite {
		r.machine.AddExternalMemory(r.writes.add(len(r.argBytes), r.config.DataSize()))
	}
}

// writeUsage is the memory that the writes of a run take: the growth of the data or, if that
// is more, their arguments, which the journal holds until the script ends.
type writeUsage struct {
	initialDataSize int64
	argBytes        int
	countedBytes    int
}

// add records a write, and returns the bytes that are not yet counted.
func (u *writeUsage) add(argBytes int, dataSize int64) int {
	u.argBytes += argBytes
	increase := max(max(u.argBytes, int(dataSize-u.initialDataSize))-u.countedBytes, 0)
	u.countedBytes += increase
	return increase
}

// admit returns why a script may not run a command, given what looking it up said.
func (r *Runner) admit(cmd *command.Command, err error) error {
	switch {
	case cmd == nil:
		return errUnknown
	case err != nil:
		return errArity
	case cmd.Is(command.NoScript):
		return errNotAllowed
	case r.config.Authorize != nil:
		if err := r.config.Authorize(cmd, r.args); err != nil {
			return err
		}
	}
	if r.request.ReadOnly && (cmd.Is(command.Write) || cmd.Is(command.Publishes)) {
		return errReadOnly
	}
	return r.config.Host.Admit(cmd, r.args)
}

// readArgs copies a call's arguments to r.args. Numbers keep all their digits.
func (r *Runner) readArgs(l *vm.Thread) error {
	n := l.GetTop()
	if n == 0 {
		return errNoCommand
	}
	args, buf := r.args[:0], r.argBytes[:0]
	for i := range n {
		start := len(buf)
		switch v := l.Get(i + 1); {
		case v.IsString():
			buf = l.Append(buf, v.Text())
		case v.IsNumber():
			buf = appendArgument(buf, v.Float())
		default:
			return errBadArg
		}
		args = append(args, buf[start:len(buf):len(buf)])
	}
	r.args, r.argBytes = args, buf
	return nil
}

func appendArgument(dst []byte, f float64) []byte {
	switch {
	case f == 0:
		return append(dst, '0')
	case math.IsNaN(f):
		return vm.AppendNumber(dst, f)
	}
	return resp.AppendFloat(dst, f)
}

// newErrorTable returns an error as scripts see it.
func (r *Runner) newErrorTable(text string, counted bool) vm.Value {
	t := r.machine.NewRecord(keyError, r.machine.CopyString(text))
	if counted {
		r.machine.RawSet(t, keyCounted, vm.True)
	}
	return t.Value()
}

func (r *Runner) isCounted(t *vm.Table) bool { return r.machine.RawGet(t, keyCounted) == vm.True }

func (r *Runner) raise(message string) { vm.Throw(r.newErrorTable("ERR "+message, false)) }

func onlyString(l *vm.Thread) (string, bool) {
	return l.Get(1).Text(), l.Get(1).IsString() && l.GetTop() == 1
}

const wrongArguments = "ERR wrong number or type of arguments"

func (r *Runner) errorReply(l *vm.Thread) int {
	text, ok := onlyString(l)
	if !ok {
		text = wrongArguments
	}
	code, message, found := strings.Cut(strings.TrimPrefix(vm.TrimAtNUL(text), "-"), " ")
	if !found {
		code, message = "ERR", code
	}
	return l.Return(r.newErrorTable(code+" "+strings.Trim(message, "\r\n"), false))
}

func (r *Runner) statusReply(l *vm.Thread) int {
	if _, ok := onlyString(l); !ok {
		return l.Return(r.newErrorTable(wrongArguments, false))
	}
	return l.Return(l.NewRecord(keyStatus, l.Get(1)).Value())
}

func (r *Runner) sha1Hex(l *vm.Thread) int {
	if l.GetTop() != 1 {
		r.raise("wrong number of arguments")
	}
	text, _ := l.ToString(l.Get(1))
	l.AddWork(100 + len(text))
	return l.Return(l.CopyString(digestOf(text).String()))
}

var logLevels = []slog.Level{slog.LevelDebug, slog.LevelDebug, slog.LevelInfo, slog.LevelWarn}

func (r *Runner) log(l *vm.Thread) int {
	if l.GetTop() < 2 {
		r.raise("redis.log() requires two arguments or more.")
	}
	if _, ok := l.ToNumber(l.Get(1)); !ok {
		r.raise("First argument must be a number (log level).")
	}
	level := vm.IntArg(l, 1)
	if level < 0 || level >= len(logLevels) {
		r.raise("Invalid log level.")
	}
	var text []byte
	for i := 2; i <= l.GetTop() && len(text) < longestLog; i++ {
		if word, ok := l.ToString(l.Get(i)); ok {
			text = append(append(text, word[:min(len(word), longestLog-len(text))]...), ' ')
		}
	}
	l.AddWork(logWork)
	r.config.Log.Log(context.Background(), logLevels[level], "script log",
		"script", r.request.Script.getName(), "text", strings.TrimSuffix(string(text), " "))
	return 0
}

// onlyInt returns a function's one argument. What is no number counts as 0.
func (r *Runner) onlyInt(l *vm.Thread, function string) int64 {
	if l.GetTop() != 1 {
		r.raise("redis." + function + "() requires one argument.")
	}
	f, _ := l.ToNumber(l.Get(1))
	return vm.Truncate(f)
}

func (r *Runner) setResp(l *vm.Thread) int {
	version := r.onlyInt(l, "setresp")
	if version != 2 && version != 3 {
		r.raise("RESP version must be 2 or 3.")
	}
	r.proto = resp.Proto(version)
	return 0
}

// setRepl only checks its argument: a write that is left out of the journal would be lost.
func (r *Runner) setRepl(l *vm.Thread) int {
	if r.onlyInt(l, "set_repl")&^3 != 0 {
		r.raise("Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
	}
	return 0
}

func (r *Runner) aclCheck(l *vm.Thread) int {
	if err := r.readArgs(l); err != nil {
		vm.Throw(r.newErrorTable(err.Error(), false))
	}
	cmd, _ := command.Lookup(r.args)
	if cmd == nil {
		r.raise("Invalid command passed to redis.acl_check_cmd()")
	}
	if r.config.IsAllowed != nil && !r.config.IsAllowed(cmd, r.args) {
		return l.Return(vm.False)
	}
	return l.Return(vm.True)
}
