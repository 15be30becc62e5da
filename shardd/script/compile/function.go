package compile

import (
	"fmt"
	"slices"

	"sluice/shardd/script/vm"
)

const (
	maxLocals   = 200
	maxUpvalues = 60
)

// A function is the state of one function under compilation.
type function struct {
	parent    *function
	prototype *vm.Prototype
	firstLine int

	locals       []local // by register; those from activeCount on are declared but not yet in scope
	activeCount  int
	freeRegister int
	loop         *loop    // the innermost one
	zero         vm.Value // the function's first zero constant, which in Lua stands for both 0 and -0
}

type local struct {
	name       vm.Value // interned; nil for the hidden state of a loop
	isCaptured bool
}

type loop struct {
	parent     *loop
	firstLocal int
	breaks     jumpList
}

func (c *compiler) openFunction(firstLine int) {
	c.function = &function{parent: c.function, prototype: &vm.Prototype{Chunk: c.chunk, RegisterCount: 2}, firstLine: firstLine}
}

func (c *compiler) closeFunction() *vm.Prototype {
	c.emit(vm.Instruction{Op: vm.OpReturn, B: 1})
	p := c.prototype
	c.chunk.Size += prototypeBytes + len(p.Code)*instructionBytes + len(p.Names)*nameBytes
	c.function = c.parent
	return p
}

func (c *compiler) declareLocal(name vm.Value) {
	c.checkLimit(c.function, len(c.locals)+1, maxLocals, "local variables")
	c.locals = append(c.locals, local{name: name})
}

// closeScope ends the scope of the locals from the register firstLocal on.
func (c *compiler) closeScope(firstLocal int) {
	c.emitClose(firstLocal)
	c.locals, c.activeCount, c.freeRegister = c.locals[:firstLocal], firstLocal, firstLocal
}

// emitClose closes the upvalues of the locals from the register firstLocal on, if they have any.
func (c *compiler) emitClose(firstLocal int) {
	if slices.ContainsFunc(c.locals[firstLocal:], func(l local) bool { return l.isCaptured }) {
		c.emit(vm.Instruction{Op: vm.OpClose, A: uint8(firstLocal)})
	}
}

func (c *compiler) resolveName(name vm.Value) expression {
	capture, found := c.findVariable(c.function, name)
	switch {
	case !found:
		return expression{kind: kindFrozenField, table: c.machine.Globals, value: name, name: operandName{vm.ScopeGlobal, name.Text()}}
	case capture.IsRegister:
		return expression{kind: kindLocal, index: int(capture.Index), name: operandName{vm.ScopeLocal, name.Text()}}
	}
	return expression{kind: kindUpvalue, index: int(capture.Index), name: operandName{vm.ScopeUpvalue, name.Text()}}
}

// findVariable locates name in f, and adds upvalues if it belongs to an enclosing function.
func (c *compiler) findVariable(f *function, name vm.Value) (_ vm.Capture, found bool) {
	if f == nil {
		return vm.Capture{}, false
	}
	for register := f.activeCount - 1; register >= 0; register-- {
		if f.locals[register].name == name {
			return vm.Capture{Index: uint8(register), IsRegister: true}, true
		}
	}
	outer, found := c.findVariable(f.parent, name)
	if !found {
		return outer, false
	}
	if outer.IsRegister {
		f.parent.locals[outer.Index].isCaptured = true
	}
	index := slices.Index(f.prototype.Captures, outer)
	if index < 0 {
		index = len(f.prototype.Captures)
		c.checkLimit(f, index+1, maxUpvalues, "upvalues")
		f.prototype.Captures = append(f.prototype.Captures, outer)
	}
	return vm.Capture{Index: uint8(index)}, true
}

// reserveRegisters returns the first of count new temporary registers.
func (c *compiler) reserveRegisters(count int) int {
	c.requireRegisters(count)
	c.freeRegister += count
	return c.freeRegister - count
}

// requireRegisters makes the frame large enough for count more registers.
func (c *compiler) requireRegisters(count int) {
	if c.freeRegister+count >= vm.MaxRegisters {
		c.failAtToken("function or expression too complex")
	}
	c.prototype.RegisterCount = max(c.prototype.RegisterCount, c.freeRegister+count)
}

// releaseRegister frees register if it is a temporary. Temporaries form a stack.
func (c *compiler) releaseRegister(register int) {
	if register >= c.activeCount {
		c.freeRegister--
	}
}

func (c *compiler) getPC() int { return len(c.prototype.Code) }

func (c *compiler) getInstruction(pc int) *vm.Instruction { return &c.prototype.Code[pc] }

// emit appends in, with the line of the last consumed token, and returns its pc.
func (c *compiler) emit(in vm.Instruction) int { return c.emitAtLine(in, c.previousLine) }

func (c *compiler) emitAtLine(in vm.Instruction, line int) int {
	if c.instructionCount++; c.instructionCount > maxInstructions {
		c.fail(fmt.Sprintf("chunk has more than %d instructions", maxInstructions))
	}
	p := c.prototype
	p.Code, p.Lines = append(p.Code, in), append(p.Lines, int32(line))
	return len(p.Code) - 1
}

// nameOperand records the name of a register that the last instruction reads.
func (c *compiler) nameOperand(register int, name operandName) {
	if p := c.prototype; name.scope != 0 {
		p.Names = append(p.Names, vm.OperandName{PC: int32(c.getPC() - 1), Register: uint8(register), Scope: name.scope, Name: name.text})
	}
}

// useConstant returns the value that the constant v has in this function.
func (c *compiler) useConstant(v vm.Value) vm.Value {
	if !v.IsNumber() || v.Float() != 0 {
		return v
	}
	if c.zero.IsNil() {
		c.zero = v
	}
	return c.zero
}
