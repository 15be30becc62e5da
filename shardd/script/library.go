package script

import (
	"errors"
	"fmt"
	"strings"

	"sluice/shardd/script/compile"
	"sluice/shardd/script/vm"
	"sluice/wire/resp"
)

const (
	// maxLoadPolls replaces Redis's limit of 500 ms. It counts work, so that a library loads on every shard or on none.
	maxLoadPolls = 500

	errMetadata    resp.Error = "ERR Invalid library metadata"
	errLoadTimeout resp.Error = "ERR FUNCTION LOAD timeout"

	invalidName = "Library names can only contain letters, numbers, or underscores(_) and must be at least one character long"
)

// A Library is Lua code that has registered functions.
type Library struct {
	Name, Code string
	Version    uint64 // for the caller, to tell apart two loads of the same code

	source    string // Code without its first line
	functions []*Script
	heap      *vm.Heap // nil until it is loaded, and after dropState
	loadSize  int      // of heap right after loading, and of functions
}

// libraryLoad is the state of the Runner while a library's top-level code runs.
type libraryLoad struct {
	library   *Library // nil at other times
	names     map[string]bool
	pollCount int
}

// ParseLibrary reads the first line of code, and returns a library that is not loaded yet.
func ParseLibrary(code string) (*Library, error) {
	if !strings.HasPrefix(code, "#!") {
		return nil, resp.Error("ERR Missing library metadata")
	}
	line, _, hasNewline := strings.Cut(vm.TrimAtNUL(code), "\n")
	words, ok := resp.SplitWords([]byte(line), nil)
	if !hasNewline || !ok {
		return nil, errMetadata
	}
	library, hasName := &Library{Code: code, source: code[len(line):]}, false
	for _, word := range words[1:] {
		option, name, hasValue := strings.Cut(string(word), "=")
		switch {
		case !hasValue || !resp.Is([]byte(option), "name"):
			return nil, resp.Error("ERR Invalid metadata value given: " + vm.TrimAtNUL(string(word)))
		case hasName:
			return nil, resp.Error("ERR Invalid metadata value, name argument was given multiple times")
		}
		library.Name, hasName = name, true
	}
	switch engine := words[0][len("#!"):]; {
	case !hasName:
		return nil, resp.Error("ERR Library name was not given")
	case !isValidName(library.Name):
		return nil, resp.Error("ERR " + invalidName)
	case !resp.Is(engine, "lua"):
		return nil, resp.Error("ERR Engine '" + string(engine) + "' not found")
	}
	return library, nil
}

func isValidName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(c rune) bool {
		return c != '_' && (c < '0' || c > '9') && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z')
	})
}

// CountFunctions returns the number of functions that l has registered.
func (l *Library) CountFunctions() int { return len(l.functions) }

// dropState frees the Lua objects of the library, which must be loaded again before its next call.
func (l *Library) dropState() {
	l.heap = nil
	for _, function := range l.functions {
		function.main = nil
	}
}

func (r *Runner) newFunctionGlobals(strict *vm.Table) *vm.Table {
	m := r.machine
	globals := m.NewTable(0, 0)
	for name, v := range m.Pairs(m.Globals) {
		m.RawSet(globals, name, v)
	}
	m.SetField(globals, "_G", globals.Value())
	m.SetField(globals, "redis", r.newFunctionLibrary().Value())
	m.SetMetatable(globals, strict)
	m.Freeze(globals)
	return globals
}

func (r *Runner) newLoadGlobals(strict *vm.Table) *vm.Table {
	m, redis := r.machine, r.newBaseLibrary()
	m.SetField(redis, "register_function", m.NewNative(r.registerFunction))
	globals := m.NewRecord(vm.String("redis"), redis.Value())
	m.SetMetatable(redis, strict)
	m.SetMetatable(globals, strict)
	m.Freeze(globals)
	return globals
}

func (r *Runner) poll() error {
	if r.loading.library != nil {
		if r.loading.pollCount++; r.loading.pollCount > maxLoadPolls {
			return errLoadTimeout
		}
	}
	return r.config.Host.Poll()
}

// load runs the top-level code of library, which must be as ParseLibrary has returned it.
//
// The compiler turns globals into constants, and the code sees other globals now than in later calls. So it is compiled twice.
func (r *Runner) load(library *Library) error {
	m := r.machine
	defer func() { m.Globals = r.scriptGlobals }()
	var forLoad, forCalls *vm.Prototype
	var err error
	m.Globals = r.functionGlobals
	if forCalls, err = compile.Compile(m, library.source, "@user_function"); err == nil {
		m.Globals = r.loadGlobals
		forLoad, err = compile.Compile(m, library.source, "@user_function")
	}
	if err != nil {
		return resp.Error("ERR Error compiling function: " + err.Error())
	}
	library.heap = vm.NewHeap()
	r.loading, r.request = libraryLoad{library: library, names: map[string]bool{}}, Request{Script: &Script{name: library.Name}}
	if failure := m.Run(library.heap, func(l *vm.Thread) { l.CallFunction(vm.NewMainFunction(forLoad).Value()) }); failure != nil {
		err = r.describeLoadFailure(failure)
	}
	r.loading = libraryLoad{}
	switch r.reset(); {
	case err != nil:
		return err
	case len(library.functions) == 0:
		return resp.Error("ERR No functions registered")
	}
	forLoad.ReplaceCode(forCalls)
	m.Seal(library.heap, maxLibraryMemory)
	library.loadSize = library.heap.GetSize()
	for _, function := range library.functions {
		library.loadSize += function.size
	}
	return nil
}

func (r *Runner) describeLoadFailure(failure *vm.Failure) error {
	var text string
	switch {
	case failure.Cause == nil:
		text, _ = r.formatError(failure.Value)
	case errors.Is(failure.Cause, errLoadTimeout):
		text = failure.Cause.Error()
	default:
		text = fmt.Sprintf("ERR %v", failure.Cause)
	}
	return resp.Error("ERR Error registering functions: " + text)
}

// reload gives a library whose state was dropped its initial state.
func (r *Runner) reload(library *Library) error {
	loaded := &Library{Name: library.Name, source: library.source}
	if err := r.load(loaded); err != nil {
		return err
	}
	for i, function := range library.functions { // loading is deterministic
		function.main = loaded.functions[i].main
	}
	library.heap = loaded.heap
	return nil
}

func (r *Runner) registerFunction(l *vm.Thread) int {
	library := r.loading.library
	if library == nil {
		r.raise("redis.register_function can only be called on FUNCTION LOAD command")
	}
	function := &Script{library: library, flags: shebang}
	switch l.GetTop() {
	case 1:
		r.readNamedArguments(function, l.Get(1).Table())
	case 2:
		function.name = r.readString(l.Get(1), "first argument to redis.register_function must be a string")
		if function.main = l.Get(2).Function(); function.main == nil {
			r.raise("second argument to redis.register_function must be a function")
		}
	default:
		r.raise("wrong number of arguments to redis.register_function")
	}
	if l.AddWork(100 + 4*len(function.name)); !isValidName(function.name) {
		r.raise(invalidName)
	}
	if r.loading.names[function.name] {
		r.raise("Function already exists in the library")
	}
	r.loading.names[function.name], function.Digest = true, digestOf(function.name)
	library.functions = append(library.functions, function)
	library.heap.AddRoot(function.main.Value())
	function.countMetadata(l)
	return 0
}

// countMetadata adds the memory that a function takes outside of the machine to the size of its library.
func (s *Script) countMetadata(l *vm.Thread) {
	const entryBytes = 256
	if s.size = entryBytes + 2*len(s.name); s.description != nil {
		s.size += len(*s.description)
	}
	l.AddExternalMemory(s.size)
}

// readString returns a string or a number as text, and raises message for other values.
func (r *Runner) readString(v vm.Value, message string) string {
	text, ok := r.machine.ToString(v)
	if !ok {
		r.raise(message)
	}
	return text
}

func (r *Runner) readNamedArguments(function *Script, arguments *vm.Table) {
	if arguments == nil {
		r.raise("calling redis.register_function with a single argument is only applicable to Lua table (representing named arguments).")
	}
	hasName := false
	for key, v := range r.machine.Pairs(arguments) {
		switch strings.ToLower(vm.TrimAtNUL(r.readString(key, "named argument key given to redis.register_function is not a string"))) {
		case "function_name":
			function.name, hasName = r.readString(v, "function_name argument given to redis.register_function must be a string"), true
		case "description":
			function.description = new(r.readString(v, "description argument given to redis.register_function must be a string"))
		case "callback":
			if function.main = v.Function(); function.main == nil {
				r.raise("callback argument given to redis.register_function must be a function")
			}
		case "flags":
			function.flags |= r.readFlags(v.Table())
		default:
			r.raise("unknown argument given to redis.register_function")
		}
	}
	if !hasName {
		r.raise("redis.register_function must get a function name argument")
	}
	if function.main == nil {
		r.raise("redis.register_function must get a callback argument")
	}
}

func (r *Runner) readFlags(names *vm.Table) (all flags) {
	if names == nil {
		r.raise("flags argument to redis.register_function must be a table representing function flags")
	}
	for i := 1; !r.machine.GetInt(names, i).IsNil(); i++ {
		r.machine.AddWork(valueWork)
		flag := parseFlag(strings.ToLower(vm.TrimAtNUL(r.machine.GetInt(names, i).Text())))
		if all |= flag; flag == 0 {
			r.raise("unknown flag given")
		}
	}
	return all
}
