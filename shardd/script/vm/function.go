package vm

import (
	"maps"
	"slices"
)

// A Native is a function written in Go. It returns how many values on top of the stack are its results.
type Native func(t *Thread) int

// A Function is a Lua closure or a native function.
type Function struct {
	prototype *Prototype // nil for a native function
	native    Native
	upvalues  []*upvalue
	header
}

// An upvalue is a captured variable. It is open while the variable is on a stack.
type upvalue struct {
	slot   *Value
	closed Value
	thread *Thread // nil once closed
	index  int32   // in the stack of thread
	mark   uint32

	hasBarrier bool // see Heap
}

// IsNative reports whether f is written in Go.
func (f *Function) IsNative() bool { return f.prototype == nil }

// NewMainFunction returns the function of a compiled chunk, which may outlive runs.
func NewMainFunction(p *Prototype) *Function { return &Function{prototype: p} }

// NewNative returns native as a function. captured are the values that native keeps alive.
func (m *Machine) NewNative(native Native, captured ...Value) Value {
	m.Allocate(functionBytes + nativeBytes)
	f := m.functions.get(m.isPooling)
	f.native, f.id = native, m.newID()
	for _, v := range captured {
		u := m.upvalues.get(m.isPooling)
		u.slot, u.closed = &u.closed, v
		f.upvalues = append(f.upvalues, u)
	}
	return f.Value()
}

// NewLibrary returns a table of native functions.
func (m *Machine) NewLibrary(functions map[string]Native) *Table {
	t := m.NewTable(0, len(functions))
	m.AddFunctions(t, functions)
	return t
}

// AddFunctions stores native functions in t.
func (m *Machine) AddFunctions(t *Table, functions map[string]Native) {
	names := slices.AppendSeq(make([]string, 0, len(functions)), maps.Keys(functions))
	slices.Sort(names)
	for _, name := range names {
		m.SetField(t, name, m.NewNative(functions[name]))
	}
}

// NewClosure returns a function for p, which must capture nothing.
func (m *Machine) NewClosure(p *Prototype) *Function {
	m.Allocate(functionBytes + upvalueBytes*len(p.Captures))
	f := m.functions.get(m.isPooling)
	f.prototype, f.id = p, m.newID()
	return f
}

// newChildClosure returns a closure of p, whose enclosing function runs in parent.
func (t *Thread) newChildClosure(parent *frame, p *Prototype) *Function {
	f := t.NewClosure(p)
	f.upvalues = slices.Grow(f.upvalues, len(p.Captures))[:len(p.Captures)]
	for i, capture := range p.Captures {
		if capture.IsRegister {
			f.upvalues[i] = t.openUpvalue(parent.base + int(capture.Index))
		} else {
			f.upvalues[i] = parent.function.upvalues[capture.Index]
		}
	}
	return f
}

func (t *Thread) openUpvalue(index int) *upvalue {
	position := len(t.openUpvalues)
	for ; position > 0 && int(t.openUpvalues[position-1].index) >= index; position-- {
		if u := t.openUpvalues[position-1]; int(u.index) == index {
			return u
		}
	}
	u := t.upvalues.get(t.isPooling)
	u.slot, u.thread, u.index = &t.stack[index], t, int32(index)
	if position == len(t.openUpvalues) {
		t.openUpvalues = append(t.openUpvalues, u)
	} else {
		t.openUpvalues = slices.Insert(t.openUpvalues, position, u)
	}
	return u
}

func (t *Thread) hasOpenUpvalues(fromIndex int) bool {
	return len(t.openUpvalues) > 0 && int(t.openUpvalues[len(t.openUpvalues)-1].index) >= fromIndex
}

func (t *Thread) closeUpvalues(fromIndex int) {
	for t.hasOpenUpvalues(fromIndex) {
		last := len(t.openUpvalues) - 1
		u := t.openUpvalues[last]
		u.closed, u.slot, u.thread = *u.slot, &u.closed, nil
		t.openUpvalues[last], t.openUpvalues = nil, t.openUpvalues[:last]
	}
}

// The iterators of pairs and ipairs. The interpreter recognizes them and skips the call.
// All machines share them, so nothing writes to them.
var (
	NextFunction   = &Function{native: getNextEntry}
	IpairsIterator = &Function{native: getNextElement}
)

func getNextEntry(t *Thread) int {
	key, v := t.Next(TableArg(t, 1), t.Get(2))
	if key.IsNil() {
		return t.Return(Nil)
	}
	return t.ReturnAll(key, v)
}

func getNextElement(t *Thread) int {
	i := IntArg(t, 2) + 1
	if v := t.GetInt(TableArg(t, 1), i); !v.IsNil() {
		return t.ReturnAll(Int(i), v)
	}
	return 0
}
