// Package lib has the parts of Lua 5.1's standard library that Redis offers to
// scripts, and its bit and struct libraries. None of it reaches files, the
// operating system or the network, and all of it keeps to the machine's limits.
package lib

import "sluice/shardd/script/vm"

// Libraries holds the libraries' state.
type Libraries struct{ random generator }

// Open adds the libraries to the globals of m.
func Open(m *vm.Machine) *Libraries {
	libs := &Libraries{random: newGenerator()}
	addBaseFunctions(m)
	strings := newStringLibrary(m)
	m.StringMetatable = m.NewRecord(vm.String("__index"), strings.Value())
	m.Freeze(m.StringMetatable)
	m.SetField(m.Globals, "_G", m.Globals.Value())
	m.SetField(m.Globals, "_VERSION", vm.String("Lua 5.1"))
	m.SetField(m.Globals, "string", strings.Value())
	m.SetField(m.Globals, "table", newTableLibrary(m).Value())
	m.SetField(m.Globals, "math", libs.newMathLibrary(m).Value())
	m.SetField(m.Globals, "coroutine", newCoroutineLibrary(m).Value())
	m.SetField(m.Globals, "bit", newBitLibrary(m).Value())
	m.SetField(m.Globals, "struct", newStructLibrary(m).Value())
	m.SetField(m.Globals, "os", m.NewLibrary(functions{
		"clock": func(l *vm.Thread) int { return l.Return(vm.Number(l.GetClock())) },
	}).Value())
	return libs
}

// Reset undoes what a script has set.
func (libs *Libraries) Reset() { libs.random.seeded = false }

type functions = map[string]vm.Native

// checkResultCount fails unless n more values may be returned.
func checkResultCount(l *vm.Thread, n int, message string) {
	if n < 0 || n > vm.MaxResults-l.GetTop() {
		vm.Fail(l, "%s", message)
	}
}
