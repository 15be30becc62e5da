package vm

const (
	// AllResults is the result count of a call that keeps every result.
	AllResults = -1
	// MaxNesting bounds calls through Go, and the syntax levels of a chunk.
	MaxNesting = 200

	callWork  = 8
	errorWork = 500

	errNesting = "C stack overflow"
)

// Call calls the function that is followed by argCount arguments on top of the
// stack, and replaces them with resultCount results.
func (t *Thread) Call(argCount, resultCount int) {
	if t.nesting++; t.nesting >= MaxNesting {
		t.raise(errNesting)
	}
	base, depth := t.base, len(t.frames)
	if t.beginCall(t.top-argCount-1, resultCount) {
		t.getFrame().isEntry = true
		t.execute(depth)
	}
	t.base = base
	t.nesting--
	t.AddWork(callWork)
}

// CallFunction returns the first result of function(args...).
func (t *Thread) CallFunction(function Value, args ...Value) Value {
	t.reserveStack(t.top + 1 + len(args))
	values := t.stack[t.top:][:1+len(args)]
	values[0] = function
	for i, v := range args {
		values[i+1] = v
	}
	t.top += len(values)
	t.Call(len(args), 1)
	return t.Pop()
}

// GetNesting returns the number of active calls through Go.
func (m *Machine) GetNesting() int { return m.nesting }

// ProtectedCall is Call for all results. After an error, the function and its arguments are removed.
func (t *Thread) ProtectedCall(argCount int) *Error {
	functionIndex, base, depth := t.top-argCount-1, t.base, len(t.frames)
	err := t.catchError(func() { t.Call(argCount, AllResults) })
	if err != nil {
		t.closeUpvalues(functionIndex)
		t.top, t.base, t.frames = functionIndex, base, t.frames[:depth]
	}
	return err
}

func (m *Machine) catchError(body func()) (err *Error) {
	nesting, held := m.nesting, m.held
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		if err, _ = cause.(*Error); err == nil {
			panic(cause)
		}
		m.nesting, m.held = nesting, held
		m.budget -= errorWork
	}()
	body()
	return nil
}

// beginCall calls the value at functionIndex with the arguments up to t.top. It runs a native
// function at once. For a Lua function it pushes a frame and returns true.
func (t *Thread) beginCall(functionIndex, resultCount int) (isLua bool) {
	f := t.stack[functionIndex].Function()
	if f == nil {
		f = t.insertCallHandler(functionIndex)
	}
	if f.prototype != nil {
		t.enterFunction(f, functionIndex, resultCount)
		return true
	}
	*t.pushFrame() = frame{function: f, functionIndex: functionIndex, base: functionIndex + 1, resultCount: int32(resultCount)}
	t.base = functionIndex + 1
	t.budget -= callWork + t.top - functionIndex
	if count := f.native(t); t.status != Suspended {
		t.finishCall(t.top-count, count)
	}
	return false
}

// insertCallHandler puts the __call metamethod of the value at functionIndex below that value.
func (t *Thread) insertCallHandler(functionIndex int) *Function {
	callee := t.stack[functionIndex]
	handler := t.GetMetamethod(callee, keyCall)
	if handler.Function() == nil {
		register := noRegister
		if len(t.frames) > 0 {
			register = functionIndex - t.getFrame().base
		}
		t.raiseTypeError("call", callee, register)
	}
	t.Insert(functionIndex-t.base+1, handler)
	return handler.Function()
}

func (t *Thread) enterFunction(f *Function, functionIndex, resultCount int) {
	p, base := f.prototype, functionIndex+1
	argCount := t.top - base
	t.reserveStack(t.top + p.ParameterCount + p.RegisterCount)
	t.budget -= callWork + len(p.Code) + argCount
	for ; argCount < p.ParameterCount; argCount++ {
		t.stack[t.top] = Nil
		t.top++
	}
	if p.IsVararg { // the extra arguments stay below the registers
		args := t.stack[base:t.top]
		argTable := Nil
		if p.HasArgTable {
			argTable = t.newArgTable(args[p.ParameterCount:])
		}
		base = t.top
		t.top += copy(t.stack[base:], args[:p.ParameterCount]) + 1
		t.stack[t.top-1] = argTable
	}
	*t.pushFrame() = frame{function: f, functionIndex: functionIndex, base: base, resultCount: int32(resultCount)}
}

func (t *Thread) newArgTable(args []Value) Value {
	table := t.NewTable(len(args), 1)
	copy(table.array, args)
	t.SetField(table, "n", Int(len(args)))
	return table.Value()
}

// finishCall pops the running frame, whose results are the count values from the stack index first.
func (t *Thread) finishCall(first, count int) {
	f := t.getFrame()
	target, expected := f.functionIndex, int(f.resultCount)
	t.frames = t.frames[:len(t.frames)-1]
	if expected == 1 && count > 0 {
		t.stack[target], t.top = t.stack[first], target+1
		return
	}
	if t.budget -= count; expected == AllResults {
		expected = count
	}
	t.reserveStack(target + expected)
	results := t.stack[target : target+expected]
	for i := range results {
		if i < count {
			results[i] = t.stack[first+i]
		} else {
			results[i] = Nil
		}
	}
	t.top = target + expected
}

// tailCall replaces the running frame by a call of the Lua function at functionIndex.
// A native function is called normally; the instruction after the call returns its results.
func (t *Thread) tailCall(functionIndex int) {
	f := t.stack[functionIndex].Function()
	if f == nil {
		f = t.insertCallHandler(functionIndex)
	}
	if f.prototype == nil {
		t.beginCall(functionIndex, AllResults)
		return
	}
	replaced := *t.getFrame()
	t.closeUpvalues(replaced.base)
	t.top = replaced.functionIndex + copy(t.stack[replaced.functionIndex:], t.stack[functionIndex:t.top])
	t.frames = t.frames[:len(t.frames)-1]
	t.enterFunction(f, replaced.functionIndex, int(replaced.resultCount))
	entered := t.getFrame()
	entered.isEntry, entered.tailCallCount = replaced.isEntry, replaced.tailCallCount+1
}
