package vm

const (
	// MaxResults bounds the stack of one native function, as in Lua.
	MaxResults = 8000

	maxFrames     = 20_000
	maxStackSlots = 1 << 22
	windowSize    = 256 // any uint8 indexes a window without a bounds check

	retainedStackSlots = 2048
	retainedFrames     = 64
)

// A Thread is the main thread or a coroutine. A native function sees its own
// part of the stack, with indexes from 1, which at first holds its arguments.
type Thread struct {
	*Machine
	stack        []Value // its length is the high-water mark; its capacity is at least windowSize more
	top          int     // valid in a native function, and after an instruction with a variable result count
	base         int     // of the running native function
	frames       []frame
	openUpvalues []*upvalue // sorted by index
	header

	status        Status
	resumeNesting int // Machine.nesting while the coroutine's own Lua code runs
}

// A frame is the state of one call.
type frame struct {
	function      *Function
	functionIndex int // in the stack; the results go there
	base          int
	pc            int   // of the next instruction
	tailCallCount int   // of the frames that this one replaced
	resultCount   int32 // that the caller expects, or AllResults
	isEntry       bool  // Go code made the call
}

// getEnd returns the stack index after the frame's registers.
func (f *frame) getEnd() int {
	if p := f.function.prototype; p != nil {
		return f.base + p.RegisterCount
	}
	return f.base
}

func (t *Thread) getFrame() *frame { return &t.frames[len(t.frames)-1] }

func (t *Thread) reset() {
	t.stack = clearSlice(t.stack, retainedStackSlots)
	t.frames = clearSlice(t.frames[:cap(t.frames)], retainedFrames)
	t.openUpvalues = clearSlice(t.openUpvalues, MaxRegisters)
	t.top, t.base, t.status = 0, 0, Running
}

// reserveStack makes the slots below end valid.
func (t *Thread) reserveStack(end int) {
	if end > len(t.stack) {
		t.growStack(end)
	}
}

// growStack makes the slots up to end valid, and a few more.
func (t *Thread) growStack(end int) {
	if end > maxStackSlots {
		t.current.raise("stack overflow")
	}
	const step = 8
	if end += step; end+windowSize > cap(t.stack) {
		capacity := 2*end + windowSize
		t.Allocate((capacity - cap(t.stack)) * valueBytes)
		t.stack = append(make([]Value, 0, capacity), t.stack...)
		for _, u := range t.openUpvalues {
			u.slot = &t.stack[u.index]
		}
	}
	t.stack = t.stack[:end]
}

// pushFrame returns a new frame, whose fields the caller must set.
func (t *Thread) pushFrame() *frame {
	if len(t.frames) == cap(t.frames) {
		t.growFrames()
	}
	t.frames = t.frames[:len(t.frames)+1]
	return t.getFrame()
}

func (t *Thread) growFrames() {
	if len(t.frames) >= maxFrames {
		t.raise("stack overflow")
	}
	capacity := min(max(2*len(t.frames), 4), maxFrames)
	t.Allocate((capacity - len(t.frames)) * frameBytes)
	t.frames = append(make([]frame, 0, capacity), t.frames...)
}

// GetTop returns the number of values on the stack of the running native function.
func (t *Thread) GetTop() int { return t.top - t.base }

// SetTop truncates the stack to count values, or extends it with nils.
func (t *Thread) SetTop(count int) {
	for t.GetTop() < count {
		t.Push(Nil)
	}
	t.top = t.base + count
}

// Get returns the value at index, or nil above the top.
func (t *Thread) Get(index int) Value {
	if i := t.base + index - 1; i < t.top {
		return t.stack[i]
	}
	return Nil
}

// Replace sets the value at index.
func (t *Thread) Replace(index int, v Value) { t.stack[t.base+index-1] = v }

// Push adds v to the stack.
func (t *Thread) Push(v Value) {
	if t.top == len(t.stack) {
		t.growStack(t.top)
	}
	t.stack[t.top] = v
	t.top++
}

// PushNewTable returns an empty table on top of the stack, where its contents count as reachable while Go code fills it.
func (t *Thread) PushNewTable() *Table {
	table := t.NewTable(0, 0)
	t.Push(table.Value())
	return table
}

// Pop removes and returns the top value.
func (t *Thread) Pop() Value {
	t.top--
	return t.stack[t.top]
}

// Insert adds v at index, and shifts the values from there up.
func (t *Thread) Insert(index int, v Value) {
	t.Push(Nil)
	values := t.stack[t.base+index-1 : t.top]
	copy(values[1:], values)
	values[0] = v
}

// Return pushes v as the only result of a native function.
func (t *Thread) Return(v Value) int {
	t.Push(v)
	return 1
}

// ReturnAll pushes values as the results of a native function.
func (t *Thread) ReturnAll(values ...Value) int {
	for _, v := range values {
		t.Push(v)
	}
	return len(values)
}

// AreResultsDiscarded reports whether the caller of the running native function ignores its results.
func (t *Thread) AreResultsDiscarded() bool { return t.getFrame().resultCount == 0 }
