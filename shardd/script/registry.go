package script

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"sluice/wire/resp"
)

const (
	// maxLibraryMemory bounds the Lua objects of all libraries after loading, and again what calls add to those.
	maxLibraryMemory = 64 << 20

	errLibraryMemory resp.Error = "ERR the loaded libraries would exceed their memory limit of 64 MiB"
)

// A Registry is a set of loaded libraries whose function names differ.
type Registry struct {
	runner    *Runner
	libraries map[string]*Library
	functions map[string]*Script // by name in lower case
	loadSize  int
	lowerName []byte
}

// NewRegistry returns an empty registry.
func (r *Runner) NewRegistry() *Registry {
	return &Registry{runner: r, libraries: map[string]*Library{}, functions: map[string]*Script{}}
}

// Clone returns a registry that shares the libraries of g, and their state.
func (g *Registry) Clone() *Registry {
	return &Registry{runner: g.runner, libraries: maps.Clone(g.libraries), functions: maps.Clone(g.functions), loadSize: g.loadSize}
}

// Count returns the number of libraries and of functions.
func (g *Registry) Count() (libraryCount, functionCount int) {
	return len(g.libraries), len(g.functions)
}

// GetLibrary returns the library with a name, or nil.
func (g *Registry) GetLibrary(name string) *Library { return g.libraries[name] }

// ListLibraries returns the libraries in the order of their names.
func (g *Registry) ListLibraries() []*Library {
	return slices.SortedFunc(maps.Values(g.libraries), func(a, b *Library) int { return strings.Compare(a.Name, b.Name) })
}

// Add loads library unless it has been loaded before. No library of g may have its name. After an error g is unchanged.
func (g *Registry) Add(library *Library) error {
	if library.functions == nil {
		if err := g.runner.load(library); err != nil {
			return err
		}
	}
	for _, function := range library.functions {
		if g.functions[strings.ToLower(function.name)] != nil {
			return resp.Error("ERR Function " + function.name + " already exists")
		}
	}
	if g.loadSize+library.loadSize > maxLibraryMemory {
		return errLibraryMemory
	}
	for _, function := range library.functions {
		g.functions[strings.ToLower(function.name)] = function
	}
	g.libraries[library.Name], g.loadSize = library, g.loadSize+library.loadSize
	return nil
}

// Remove removes the library with a name, and reports whether there was one.
func (g *Registry) Remove(name string) bool {
	library := g.libraries[name]
	if library == nil {
		return false
	}
	for _, function := range library.functions {
		delete(g.functions, strings.ToLower(function.name))
	}
	delete(g.libraries, name)
	g.loadSize -= library.loadSize
	return true
}

// Clear removes all libraries.
func (g *Registry) Clear() { *g = *g.runner.NewRegistry() }

// FindFunction returns the function with a name in any letter case, ready for Runner.Run.
func (g *Registry) FindFunction(name []byte) (*Script, error) {
	const maxKeptLength = 1 << 10
	lower := g.lowerName[:0]
	lower = append(lower, name...)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	if cap(lower) <= maxKeptLength {
		g.lowerName = lower
	}
	switch function := g.functions[string(lower)]; {
	case function == nil:
		return nil, resp.Error("ERR Function not found")
	case function.library.heap == nil:
		return function, g.runner.reload(function.library)
	default:
		return function, nil
	}
}

// LimitState must follow each run of a function. While the libraries have grown by more
// than maxLibraryMemory in all, it resets the one that has grown most.
func (g *Registry) LimitState(function *Script) {
	heap := function.library.heap
	if heap == nil || !heap.NeedsMeasurement() {
		return
	}
	g.runner.machine.MeasureHeap(heap, function.library.loadSize+maxLibraryMemory)
	for {
		var largest *Library
		total := 0
		for _, library := range g.libraries {
			growth := library.getGrowth()
			if total += growth; largest == nil || growth > largest.getGrowth() || growth == largest.getGrowth() && library.Name < largest.Name {
				largest = library
			}
		}
		if total <= maxLibraryMemory {
			return
		}
		g.runner.config.Log.Warn("resetting the local variables of a function library: libraries keep too much data between calls",
			"library", largest.Name, "bytes", total, "limit", maxLibraryMemory)
		largest.dropState()
	}
}

func (l *Library) getGrowth() int {
	if l.heap == nil {
		return 0
	}
	return max(l.heap.GetSize()-l.loadSize, 0)
}

// GetSize estimates the bytes that the libraries take.
func (g *Registry) GetSize() int {
	size := g.loadSize
	for _, library := range g.libraries {
		size += library.getGrowth()
	}
	return size
}

// WriteList writes the reply to FUNCTION LIST with the libraries whose names match pattern in any letter case.
func (g *Registry) WriteList(w *resp.Writer, pattern []byte, withCode bool) {
	pattern = bytes.ToLower(pattern)
	libraries := slices.DeleteFunc(g.ListLibraries(), func(l *Library) bool { return !resp.Match(pattern, []byte(strings.ToLower(l.Name))) })
	w.Array(len(libraries))
	for _, library := range libraries {
		if withCode {
			w.Map(4)
		} else {
			w.Map(3)
		}
		writeStrings(w, "library_name", library.Name, "engine", "LUA", "functions")
		w.Array(len(library.functions))
		for _, function := range library.functions {
			function.writeDescription(w)
		}
		if withCode {
			writeStrings(w, "library_code", library.Code)
		}
	}
}

func (s *Script) writeDescription(w *resp.Writer) {
	w.Map(3)
	if writeStrings(w, "name", s.name, "description"); s.description == nil {
		w.Null()
	} else {
		w.BulkString(*s.description)
	}
	w.BulkString("flags")
	mark, count := w.Mark(), 0
	for _, name := range flagNames {
		if s.flags&parseFlag(name) != 0 {
			w.Status(name)
			count++
		}
	}
	w.SetAt(mark, count)
}

func writeStrings(w *resp.Writer, texts ...string) {
	for _, text := range texts {
		w.BulkString(text)
	}
}
