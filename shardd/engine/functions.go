package engine

import (
	"time"

	"sluice/router/slot"
	handler "sluice/shardd/command"
	"sluice/shardd/rdb"
	"sluice/shardd/script"
	"sluice/wire/resp"
)

// functions has the function libraries of the cluster's settings. It loads them at their first
// use, because that runs Lua code, which only a longRequest can suspend.
type functions struct {
	*scripts
	loaded      *script.Registry
	loadedEpoch uint64 // of the settings that loaded has
	// pending is loaded with the changes of the current request, which the proxy has yet to publish. It may be nil.
	pending *script.Registry
	command [][]byte // the FCALL that is running
}

func (f *functions) listHandlers() map[string]handler.Handler {
	return map[string]handler.Handler{
		"fcall":            func(c *handler.Context) error { return f.call(c, "fcall", false) },
		"fcall_ro":         func(c *handler.Context) error { return f.call(c, "fcall_ro", true) },
		"function|load":    f.planChange(f.loadLibrary),
		"function|delete":  f.planChange(deleteLibrary),
		"function|flush":   f.planChange(flushLibraries),
		"function|restore": f.planChange(f.restoreLibraries),
		"function|list":    f.list,
		"function|dump":    f.dump,
		"function|stats": func(c *handler.Context) error {
			f.getRegistry()
			f.writeStats(&c.Writer)
			return nil
		},
	}
}

func (f *functions) isCurrent() bool { return f.loadedEpoch == f.engine.settings.Epoch }

// getRegistry returns the libraries that the current request sees.
func (f *functions) getRegistry() *script.Registry {
	if f.pending != nil {
		return f.pending
	}
	if !f.isCurrent() {
		f.loadSettings(f.engine.settings)
	}
	return f.loaded
}

// loadSettings keeps the state of the libraries that have not changed.
func (f *functions) loadSettings(settings slot.Settings) {
	next := f.runner.NewRegistry()
	for _, stored := range settings.ListLibraries() {
		var err error
		library := f.loaded.GetLibrary(stored.Name)
		if library == nil || library.Code != stored.Code || library.Version != stored.Version {
			library, err = script.ParseLibrary(stored.Code)
		}
		if err == nil {
			library.Name, library.Version = stored.Name, stored.Version
			err = f.addLibrary(next, library)
		}
		if err != nil {
			f.engine.config.Log.Error("a function library of the cluster does not load: replace it, or run FUNCTION FLUSH", "library", stored.Name, "err", err)
		}
	}
	f.loaded, f.loadedEpoch = next, settings.Epoch
}

func (f *functions) addLibrary(registry *script.Registry, library *script.Library) error {
	if !f.engine.long.yieldIfOverdue() {
		return errClosed
	}
	return registry.Add(library)
}

func (f *functions) call(c *handler.Context, name string, readOnly bool) error {
	registry := f.getRegistry()
	function, err := registry.FindFunction(c.Args[1])
	if err != nil {
		return err
	}
	if _, ok := resp.ParseInt(c.Args[2]); !ok {
		return resp.Error("ERR Bad number of keys provided")
	}
	request, err := scriptRequest(c.Args, readOnly)
	if err != nil {
		return err
	}
	request.Script, f.command = function, c.Args
	err = f.run(name, request)
	f.command = nil
	registry.LimitState(function)
	return err
}

func (f *functions) list(c *handler.Context) error {
	pattern, hasPattern, withCode := []byte("*"), false, false
	for args := c.Args[2:]; len(args) > 0; args = args[1:] {
		switch {
		case !withCode && resp.Is(args[0], "withcode"):
			withCode = true
		case hasPattern || !resp.Is(args[0], "libraryname"):
			return resp.Error("ERR Unknown argument " + string(resp.BeforeNUL(args[0])))
		case len(args) == 1:
			return resp.Error("ERR library name argument was not given")
		default:
			pattern, hasPattern, args = args[1], true, args[1:]
		}
	}
	f.getRegistry().WriteList(&c.Writer, pattern, withCode)
	return nil
}

func (f *functions) dump(c *handler.Context) error {
	var codes []string
	for _, library := range f.getRegistry().ListLibraries() {
		codes = append(codes, library.Code)
	}
	c.Bulk(rdb.EncodeLibraries(codes))
	return nil
}

func (f *functions) writeStats(w *resp.Writer) {
	w.Map(2)
	if w.BulkString("running_script"); f.command == nil {
		w.Null()
	} else {
		w.Map(3)
		w.BulkString("name")
		w.BulkString(f.running.Script.FunctionName())
		w.BulkString("command")
		w.Buf = resp.AppendCommand(w.Buf, f.command...)
		w.BulkString("duration_ms")
		w.Int(int64(f.engine.long.elapsed / time.Millisecond))
	}
	libraryCount, functionCount := f.loaded.Count()
	w.BulkString("engines")
	w.Map(1)
	w.BulkString("LUA")
	w.Map(2)
	w.BulkString("libraries_count")
	w.Len(libraryCount)
	w.BulkString("functions_count")
	w.Len(functionCount)
}

// WriteFunctionStats is FUNCTION STATS for a busy engine. It writes nothing and returns false if libraries must be loaded first.
func (e *Engine) WriteFunctionStats(w *resp.Writer) bool {
	if !e.functions.isCurrent() {
		return false
	}
	e.functions.writeStats(w)
	return true
}
