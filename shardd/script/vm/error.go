package vm

import (
	"cmp"
	"fmt"
	"slices"
)

// An Error is a Lua error. It travels as a panic.
type Error struct{ Value Value }

const noRegister = -1

// Throw raises v as an error.
func Throw(v Value) { panic(&Error{v}) }

// Fail raises a message that starts with the position of the running native function's caller.
func Fail(t *Thread, format string, args ...any) {
	Throw(t.CopyString(t.FormatPosition(1) + fmt.Sprintf(format, args...)))
}

// raise raises a message that starts with the position of the running function, if that is a Lua function.
func (t *Thread) raise(message string) { Throw(t.CopyString(t.FormatPosition(0) + message)) }

// raiseTypeError raises the error for an operation on v, which is in register or in noRegister.
func (t *Thread) raiseTypeError(operation string, v Value, register int) {
	if name := t.getFrameAt(0).findOperandName(register); name.Scope != 0 {
		t.raise(fmt.Sprintf("attempt to %s %s '%s' (a %s value)", operation, name.Scope, TrimAtNUL(name.Name), v.Kind()))
	}
	t.raise(fmt.Sprintf("attempt to %s a %s value", operation, v.Kind()))
}

// getFrameAt returns the frame that is level calls above the running one.
// It returns nil if there is none, or if a tail call has replaced it.
func (t *Thread) getFrameAt(level int) *frame {
	for i := len(t.frames) - 1; i >= 0 && level >= 0; i-- {
		if t.budget--; level == 0 {
			return &t.frames[i]
		}
		level -= 1 + t.frames[i].tailCallCount
	}
	return nil
}

func (f *frame) isLua() bool { return f != nil && f.function.prototype != nil }

func (f *frame) getLine() int { return int(f.function.prototype.Lines[max(f.pc-1, 0)]) }

// findOperandName returns the name of a register of the frame's current instruction, if it has one.
func (f *frame) findOperandName(register int) OperandName {
	if !f.isLua() {
		return OperandName{}
	}
	names, pc := f.function.prototype.Names, int32(f.pc-1)
	i, _ := slices.BinarySearchFunc(names, pc, func(name OperandName, pc int32) int { return cmp.Compare(name.PC, pc) })
	for ; i < len(names) && names[i].PC == pc; i++ {
		if int(names[i].Register) == register {
			return names[i]
		}
	}
	return OperandName{}
}

// findCalleeName returns the name of the function that the frame's current instruction calls, if it has one.
func (f *frame) findCalleeName() OperandName {
	if f.isLua() {
		if in := &f.function.prototype.Code[f.pc-1]; in.Op == OpCall || in.Op == OpTailCall || in.Op == OpIterate {
			return f.findOperandName(int(in.A))
		}
	}
	return OperandName{}
}

// FormatPosition returns "chunk:line: " for the function that is level calls above the running one, or "".
func (t *Thread) FormatPosition(level int) string {
	if f := t.getFrameAt(level); f.isLua() {
		return fmt.Sprintf("%s:%d: ", f.function.prototype.Chunk.Name, f.getLine())
	}
	return ""
}

// locateError returns the position that Redis reports for an uncaught error: that of
// the running function or, if that is native, of its caller.
func (t *Thread) locateError() (source string, line int) {
	f := t.getFrameAt(0)
	if !f.isLua() {
		f = t.getFrameAt(1)
	}
	switch {
	case f == nil:
		return "", 0
	case !f.isLua():
		return "=[C]", -1
	}
	return f.function.prototype.Chunk.Source, f.getLine()
}

// locateLuaFunction returns the position of the innermost Lua function.
func (t *Thread) locateLuaFunction() (source string, line int) {
	for _, f := range slices.Backward(t.frames) {
		if f.isLua() {
			return f.function.prototype.Chunk.Source, f.getLine()
		}
	}
	return "", 0
}
