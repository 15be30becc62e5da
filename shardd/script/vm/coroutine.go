package vm

// A Status is the state of a thread.
type Status uint8

// The statuses of a thread.
const (
	Suspended Status = iota
	Running
	Normal // it has resumed another thread
	Dead
)

func (s Status) String() string { return [...]string{"suspended", "running", "normal", "dead"}[s] }

// NewCoroutine returns a coroutine that will run the Lua function body. It needs no
// goroutine, because Lua 5.1 cannot yield across a call through Go.
func (m *Machine) NewCoroutine(body *Function) *Thread {
	m.Allocate(threadBytes)
	t := &Thread{Machine: m, header: header{id: m.newID()}}
	t.Push(body.Value())
	return t
}

// GetStatus returns the status of t.
func (t *Thread) GetStatus() Status { return t.status }

// IsMain reports whether t is not a coroutine.
func (t *Thread) IsMain() bool { return t == t.main }

// Resume replaces the top argCount values of t with what coroutine yields or returns when given them.
func (t *Thread) Resume(coroutine *Thread, argCount int) *Error {
	switch {
	case coroutine.status != Suspended:
		return &Error{String("cannot resume " + coroutine.status.String() + " coroutine")}
	case t.nesting >= MaxNesting:
		return &Error{String(errNesting)}
	}
	t.moveValues(coroutine, argCount)
	t.status, coroutine.status, t.current = Normal, Running, coroutine
	t.nesting++
	coroutine.resumeNesting = t.nesting
	err := t.catchError(func() { coroutine.continueExecution(argCount) })
	t.nesting--
	t.status, t.current = Running, t
	if coroutine.status == Suspended {
		t.receiveResults(coroutine, coroutine.GetTop())
		return nil
	}
	coroutine.status = Dead
	if err == nil {
		t.receiveResults(coroutine, coroutine.top)
	}
	coroutine.closeUpvalues(0)
	coroutine.stack, coroutine.frames, coroutine.top = nil, nil, 0
	return err
}

func (t *Thread) continueExecution(argCount int) {
	if len(t.frames) == 0 {
		t.beginCall(0, AllResults)
		t.getFrame().isEntry = true
	} else {
		t.finishCall(t.top-argCount, argCount) // of yield
	}
	t.execute(0)
}

func (t *Thread) receiveResults(coroutine *Thread, count int) {
	if count >= MaxResults-t.GetTop() {
		coroutine.top -= count
		Fail(t, "too many results to resume")
	}
	coroutine.moveValues(t, count)
}

func (t *Thread) moveValues(target *Thread, count int) {
	t.AddWork(callWork + count)
	target.reserveStack(target.top + count)
	t.top -= count
	target.top += copy(target.stack[target.top:], t.stack[t.top:t.top+count])
}

// Yield is coroutine.yield.
func Yield(t *Thread) int {
	if t.IsMain() || t.nesting != t.resumeNesting {
		t.raise("attempt to yield across metamethod/C-call boundary")
	}
	t.status = Suspended
	return 0
}
