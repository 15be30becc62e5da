package compile

import (
	"math"

	"sluice/shardd/script/vm"
)

const unaryPrecedence = 8

// A binaryOperator is right-associative if its right precedence is the lower one.
type binaryOperator struct {
	left, right int
	op          vm.Opcode
}

var binaryOperators = [tokenEOF + 1]binaryOperator{
	tokenOr: {1, 1, 0}, tokenAnd: {2, 2, 0},
	tokenEqual: {3, 3, vm.OpEqual}, tokenNotEqual: {3, 3, vm.OpEqual},
	'<': {3, 3, vm.OpLess}, tokenLessOrEqual: {3, 3, vm.OpLessOrEqual},
	'>': {3, 3, vm.OpLess}, tokenGreaterOrEqual: {3, 3, vm.OpLessOrEqual},
	tokenConcat: {5, 4, vm.OpConcat},
	'+':         {6, 6, vm.OpAdd}, '-': {6, 6, vm.OpSubtract},
	'*': {7, 7, vm.OpMultiply}, '/': {7, 7, vm.OpDivide}, '%': {7, 7, vm.OpModulo},
	'^': {10, 9, vm.OpPower},
}

func (c *compiler) parseExpression() expression { return c.parseOperators(0) }

// parseOperators parses an expression whose binary operators bind tighter than minPrecedence.
func (c *compiler) parseOperators(minPrecedence int) (e expression) {
	c.enterLevel()
	if kind := c.token.kind; kind == tokenNot || kind == '-' || kind == '#' {
		c.advance()
		e = c.parseOperators(unaryPrecedence)
		c.applyUnary(kind, &e)
	} else {
		e = c.parseOperand()
	}
	for binaryOperators[c.token.kind].left > minPrecedence {
		kind := c.token.kind
		c.advance()
		e = c.parseRightOperand(kind, &e)
	}
	c.leaveLevel()
	return e
}

func (c *compiler) applyUnary(kind tokenKind, e *expression) {
	switch {
	case kind == tokenNot:
		c.applyNot(e)
	case kind == '-' && e.isNumeral():
		e.value = vm.Number(-e.value.Float())
	default:
		op := vm.OpLength
		if kind == '-' {
			op = vm.OpNegate
		}
		c.loadAnywhere(e)
		*e = c.emitOperator(vm.Instruction{Op: op, B: uint8(e.index)}, e)
	}
}

func (c *compiler) applyNot(e *expression) {
	switch c.readVariable(e); e.kind {
	case kindConstant:
		e.value = vm.Bool(!e.value.IsTruthy())
	case kindComparison:
		c.getInstruction(e.index).A ^= 1
	default:
		operand := c.loadLastOperandAnywhere(e)
		e.kind, e.index = kindPending, c.emit(vm.Instruction{Op: vm.OpNot, B: operand})
	}
	e.name, e.trueJumps, e.falseJumps = operandName{}, e.falseJumps, e.trueJumps
	if !e.earlyExit.IsNil() {
		e.earlyExit = vm.Bool(!e.earlyExit.IsTruthy())
	}
	c.discardJumpValues(e.trueJumps)
	c.discardJumpValues(e.falseJumps)
}

// emitOperator emits in, which consumes the registers of operands.
func (c *compiler) emitOperator(in vm.Instruction, operands ...*expression) expression {
	result := c.emitPending(in)
	for _, e := range operands {
		c.nameOperand(e.index, e.name)
		c.release(e)
	}
	return result
}

// parseRightOperand parses what follows the binary operator kind, and returns the result of that operator.
func (c *compiler) parseRightOperand(kind tokenKind, left *expression) expression {
	operator := binaryOperators[kind]
	switch {
	case kind == tokenAnd || kind == tokenOr:
		return c.parseShortCircuit(left, kind == tokenOr, operator.right)
	case kind == tokenConcat:
		c.push(left)
		right := c.parseOperators(operator.right)
		return c.emitConcat(left, &right)
	case operator.op >= vm.OpEqual:
		c.loadUnlessConstant(left)
		right := c.parseOperators(operator.right)
		return c.emitComparison(kind, left, &right)
	}
	if !left.isNumeral() {
		c.loadAnywhere(left)
	}
	right := c.parseOperators(operator.right)
	return c.emitArithmetic(operator.op, left, &right)
}

// parseShortCircuit parses the right operand of "and" or "or", which is skipped if the truth of left is skipWhen.
func (c *compiler) parseShortCircuit(left *expression, skipWhen bool, precedence int) expression {
	jumps := c.jumpIf(left, skipWhen)
	right := c.parseOperators(precedence)
	if c.readVariable(&right); len(jumps) > 0 && left.earlyExit != vm.Bool(!skipWhen) {
		right.earlyExit = vm.Bool(skipWhen)
	}
	list := &right.falseJumps
	if skipWhen {
		list = &right.trueJumps
	}
	*list = append(jumps, *list...) // in this order, a long chain takes linear time
	return right
}

func (c *compiler) emitConcat(left, right *expression) expression {
	if c.readVariable(right); right.kind == kindPending && !right.hasJumps() && c.getInstruction(right.index).Op == vm.OpConcat {
		c.getInstruction(right.index).B = uint8(left.index) // one instruction joins the whole chain
		c.nameOperand(left.index, left.name)
		c.release(left)
		return *right
	}
	c.push(right)
	return c.emitOperator(vm.Instruction{Op: vm.OpConcat, B: uint8(left.index), C: uint8(right.index)}, left, right)
}

func (c *compiler) emitArithmetic(op vm.Opcode, left, right *expression) expression {
	if !right.isNumeral() {
		c.loadAnywhere(right)
		return c.emitOperator(vm.Instruction{Op: op, B: c.loadAnywhere(left), C: uint8(right.index)}, left, right)
	}
	if left.isNumeral() {
		isDivisionByZero := right.value.Float() == 0 && (op == vm.OpDivide || op == vm.OpModulo)
		if result := vm.Calculate(op, left.value.Float(), right.value.Float()); !isDivisionByZero && !math.IsNaN(result) {
			return newConstant(vm.Number(result))
		}
	}
	constant := c.useConstant(right.value)
	return c.emitOperator(vm.Instruction{Op: op - vm.OpAdd + vm.OpAddConstant, B: c.loadAnywhere(left), K: constant}, left)
}

// The opcodes for a comparison whose right or left operand is a constant.
var (
	withRightConstant = [...]vm.Opcode{vm.OpEqual: vm.OpEqualConstant, vm.OpLess: vm.OpLessConstant, vm.OpLessOrEqual: vm.OpLessOrEqualConstant}
	withLeftConstant  = [...]vm.Opcode{vm.OpEqual: vm.OpEqualConstant, vm.OpLess: vm.OpGreaterConstant, vm.OpLessOrEqual: vm.OpGreaterOrEqualConstant}
)

func (c *compiler) emitComparison(kind tokenKind, left, right *expression) expression {
	c.loadUnlessConstant(right)
	if kind == '>' || kind == tokenGreaterOrEqual {
		left, right = right, left
	}
	in := vm.Instruction{Op: binaryOperators[kind].op, A: encodeBool(kind != tokenNotEqual)}
	canEmbed := func(e *expression) bool { return e.isNumeral() || e.isConstant() && in.Op == vm.OpEqual }
	switch {
	case canEmbed(right):
		in.Op, in.B, in.K = withRightConstant[in.Op], c.loadAnywhere(left), right.value
	case canEmbed(left):
		in.Op, in.B, in.K = withLeftConstant[in.Op], c.loadAnywhere(right), left.value
	default:
		in.B, in.C = c.loadAnywhere(left), c.loadAnywhere(right)
	}
	c.release(left)
	c.release(right)
	return expression{kind: kindComparison, index: c.emit(in)}
}
