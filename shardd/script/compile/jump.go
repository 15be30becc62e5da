package compile

import (
	"slices"

	"sluice/shardd/script/vm"
)

// A jumpList has the pcs of forward jumps whose target is not yet known. One that
// tests an operand of "and" or "or" is an OpTestSet until the use of that value is known.
type jumpList []int

func (c *compiler) emitJump() int { return c.emit(vm.Instruction{Op: vm.OpJump}) }

// patchJumps makes jumps go to the next instruction, without a value.
func (c *compiler) patchJumps(jumps ...int) {
	c.discardJumpValues(jumps)
	for _, pc := range jumps {
		c.getInstruction(pc).X = int32(c.getPC())
	}
}

func (c *compiler) discardJumpValues(jumps jumpList) {
	for _, pc := range jumps {
		if in := c.getInstruction(pc); in.Op == vm.OpTestSet {
			in.Op = vm.OpTest
		}
	}
}

// resolveValueJumps makes each jump of e end at the next instruction, with the value of e in register.
func (c *compiler) resolveValueJumps(e *expression, register int) {
	needsBoolean := func(pc int) bool { return c.getInstruction(pc).Op != vm.OpTestSet }
	var loadFalse, loadTrue int
	if slices.ContainsFunc(e.trueJumps, needsBoolean) || slices.ContainsFunc(e.falseJumps, needsBoolean) {
		var exits jumpList
		if e.kind != kindComparison {
			exits = append(exits, c.emitJump())
		}
		loadFalse = c.emit(vm.Instruction{Op: vm.OpLoadAndJump, A: uint8(register), K: vm.False})
		loadTrue = c.emit(vm.Instruction{Op: vm.OpLoadConstant, A: uint8(register), K: vm.True})
		c.patchJumps(append(exits, loadFalse)...)
	}
	resolve := func(jumps jumpList, loadBoolean int) {
		for _, pc := range jumps {
			if in := c.getInstruction(pc); needsBoolean(pc) {
				in.X = int32(loadBoolean)
			} else {
				in.A, in.X = uint8(register), int32(c.getPC())
			}
		}
	}
	resolve(e.falseJumps, loadFalse)
	resolve(e.trueJumps, loadTrue)
}

// jumpIf emits code that jumps if the truth of e is condition and falls through otherwise. It returns the jumps.
func (c *compiler) jumpIf(e *expression, condition bool) jumpList {
	taken, fallingThrough := e.falseJumps, e.trueJumps
	if condition {
		taken, fallingThrough = fallingThrough, taken
	}
	switch c.readVariable(e); {
	case e.kind == kindConstant && e.value.IsTruthy() != condition:
	case e.kind == kindComparison:
		c.getInstruction(e.index).A ^= encodeBool(!condition)
		taken = append(taken, e.index)
	case e.kind == kindPending && c.getInstruction(e.index).Op == vm.OpNot:
		in := c.getInstruction(e.index)
		in.Op, in.C = vm.OpTest, encodeBool(!condition)
		taken = append(taken, e.index)
	default:
		operand := c.loadLastOperandAnywhere(e)
		taken = append(taken, c.emit(vm.Instruction{Op: vm.OpTestSet, B: operand, C: encodeBool(condition)}))
	}
	c.patchJumps(fallingThrough...)
	return taken
}

// loadLastOperandAnywhere returns a register with the last operand of e, which the next instruction must consume.
func (c *compiler) loadLastOperandAnywhere(e *expression) uint8 {
	if e.kind != kindRegister {
		c.loadLastOperand(e, c.reserveRegisters(1))
	}
	c.release(e)
	return uint8(e.index)
}

func encodeBool(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}
