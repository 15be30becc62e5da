package engine

import (
	"errors"
	"strconv"

	"sluice/router/slot"
	handler "sluice/shardd/command"
	"sluice/shardd/rdb"
	"sluice/shardd/script"
	"sluice/wire/resp"
)

var errLibrariesTooLarge = resp.Error("ERR " + slot.ErrSettingsSize.Error())

// A libraryChange applies a FUNCTION subcommand to registry, and writes the client's reply.
type libraryChange func(registry *script.Registry, args [][]byte, reply *resp.Writer) error

// planChange returns a handler that checks a change, and tells the proxy how to publish it. Its reply
// is an array of bulk strings: the client's reply, the Settings.DigestLibraries on which the change
// is based, and the four fields of each slot.Library to store.
//
// The change is in effect only for the rest of the request, which matters in a transaction.
func (f *functions) planChange(change libraryChange) handler.Handler {
	return func(c *handler.Context) error {
		settings, next := f.engine.settings, f.getRegistry().Clone()
		var reply resp.Writer
		if err := change(next, c.Args, &reply); err != nil {
			return err
		}
		plan := []string{string(reply.Buf), settings.DigestLibraries()}
		for _, stored := range settings.ListLibraries() {
			// A library that does not load is in no registry, and goes only with all the others.
			if libraryCount, _ := next.Count(); next.GetLibrary(stored.Name) == nil && (f.loaded.GetLibrary(stored.Name) != nil || libraryCount == 0) {
				plan = append(plan, stored.Name, "", "0", "0")
			}
		}
		version, codeSize := strconv.FormatUint(settings.Epoch+1, 10), 0
		for _, library := range next.ListLibraries() {
			if codeSize += len(library.Code); library != f.loaded.GetLibrary(library.Name) {
				plan = append(plan, library.Name, library.Code, version, strconv.Itoa(library.CountFunctions()))
			}
		}
		if codeSize > slot.MaxSettingsSize {
			return errLibrariesTooLarge
		}
		c.Buf, f.pending = resp.AppendCommand(c.Buf, plan...), next
		return nil
	}
}

func (f *functions) loadLibrary(registry *script.Registry, args [][]byte, reply *resp.Writer) error {
	options, code := args[2:len(args)-1], args[len(args)-1]
	for _, option := range options {
		if !resp.Is(option, "replace") {
			return resp.Error("ERR Unknown option given: " + string(resp.BeforeNUL(option)))
		}
	}
	name, err := f.addCode(registry, code, len(options) > 0)
	reply.BulkString(name)
	return err
}

// addCode loads a library into registry, and returns its name.
func (f *functions) addCode(registry *script.Registry, code []byte, replaces bool) (string, error) {
	if len(code) > slot.MaxSettingsSize {
		return "", errLibrariesTooLarge
	}
	library, err := script.ParseLibrary(string(code))
	if err != nil {
		return "", err
	}
	if registry.Remove(library.Name) && !replaces {
		return "", resp.Error("ERR Library '" + library.Name + "' already exists")
	}
	return library.Name, f.addLibrary(registry, library)
}

func deleteLibrary(registry *script.Registry, args [][]byte, reply *resp.Writer) error {
	if !registry.Remove(string(args[2])) {
		return resp.Error("ERR Library not found")
	}
	reply.OK()
	return nil
}

func flushLibraries(registry *script.Registry, args [][]byte, reply *resp.Writer) error {
	switch {
	case len(args) > 3:
		return resp.SubcommandError(args)
	case len(args) == 3 && !resp.Is(args[2], "sync") && !resp.Is(args[2], "async"):
		return resp.Error("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
	}
	registry.Clear()
	reply.OK()
	return nil
}

func (f *functions) restoreLibraries(registry *script.Registry, args [][]byte, reply *resp.Writer) error {
	if len(args) > 4 {
		return resp.SubcommandError(args)
	}
	hasPolicy := func(name string) bool { return len(args) == 4 && resp.Is(args[3], name) }
	if len(args) == 4 && !hasPolicy("append") && !hasPolicy("replace") && !hasPolicy("flush") {
		return resp.Error("ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.")
	}
	restored, err := f.loadPayload(args[2])
	if err != nil {
		return err
	}
	if hasPolicy("flush") {
		registry.Clear()
	}
	for _, library := range restored {
		if registry.Remove(library.Name) && !hasPolicy("replace") {
			return resp.Error("ERR Library " + library.Name + " already exists")
		}
	}
	for _, library := range restored {
		if err := registry.Add(library); err != nil {
			return err
		}
	}
	reply.OK()
	return nil
}

func (f *functions) loadPayload(payload []byte) ([]*script.Library, error) {
	registry, codeSize := f.runner.NewRegistry(), 0
	for code, err := range rdb.DecodeLibraries(payload) {
		switch codeSize += len(code); {
		case errors.Is(err, rdb.ErrFooter):
			return nil, resp.Error("ERR DUMP payload version or checksum are wrong")
		case err != nil:
			return nil, resp.Error("ERR " + err.Error())
		case codeSize > slot.MaxSettingsSize:
			return nil, errLibrariesTooLarge
		}
		if _, err := f.addCode(registry, code, false); err != nil {
			return nil, err
		}
	}
	return registry.ListLibraries(), nil
}
