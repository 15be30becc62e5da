package compile

import "sluice/shardd/script/vm"

// An expressionKind says where the value of an expression is, or what code it still needs.
type expressionKind uint8

const (
	kindConstant    expressionKind = iota // value
	kindRegister                          // the register index
	kindPending                           // the instruction at index computes it, and still needs its register A
	kindComparison                        // the instruction at index jumps if it is true
	kindCall                              // the instruction at index
	kindVararg                            // the instruction at index
	kindLocal                             // the register index; this and the following kinds are assignable
	kindUpvalue                           // the upvalue index
	kindIndexed                           // the register index, indexed by keyRegister
	kindField                             // the register index, indexed by the constant value
	kindFrozenField                       // the read-only table, indexed by the constant value
)

// An expression is parsed, but its last instructions are not emitted until its use is known.
type expression struct {
	kind        expressionKind
	index       int
	keyRegister int
	value       vm.Value
	table       *vm.Table

	name       operandName
	objectName operandName // of the indexed value

	// The jumps that "and" and "or" take when they skip the rest of the expression.
	trueJumps, falseJumps jumpList
	// The truth with which the path that takes every jump leaves early; nil if it reaches
	// the last operand. Lua's error messages follow that path to find the name of a value.
	earlyExit vm.Value
}

type operandName struct {
	scope vm.Scope
	text  string
}

func newConstant(v vm.Value) expression { return expression{kind: kindConstant, value: v} }

func (e *expression) hasJumps() bool      { return len(e.trueJumps)+len(e.falseJumps) > 0 }
func (e *expression) isConstant() bool    { return e.kind == kindConstant && !e.hasJumps() }
func (e *expression) isNumeral() bool     { return e.isConstant() && e.value.IsNumber() }
func (e *expression) isMultiValued() bool { return e.kind == kindCall || e.kind == kindVararg }

func (c *compiler) emitPending(in vm.Instruction) expression {
	return expression{kind: kindPending, index: c.emit(in)}
}

// readVariable emits the read of a variable, and truncates a call or "..." to one value.
func (c *compiler) readVariable(e *expression) {
	in := vm.Instruction{B: uint8(e.index), K: e.value}
	switch e.kind {
	case kindLocal:
		e.kind = kindRegister
		return
	case kindCall:
		e.kind, e.index = kindRegister, int(c.getInstruction(e.index).A)
		return
	case kindVararg:
		e.kind = kindPending
		return
	case kindUpvalue:
		in.Op = vm.OpGetUpvalue
	case kindIndexed:
		in.Op, in.C = vm.OpGetIndex, uint8(e.keyRegister)
		c.releaseRegister(e.keyRegister)
		c.releaseRegister(e.index)
	case kindField:
		in.Op = selectOpcode(e.value, vm.OpGetField, vm.OpGetElement)
		c.releaseRegister(e.index)
	case kindFrozenField:
		if in.Op, in.K = vm.OpLoadConstant, c.machine.RawGet(e.table, e.value); in.K.IsNil() {
			c.loadFrozenTable(e) // its metatable may raise an error
			c.readVariable(e)
			return
		}
	default:
		return
	}
	e.kind, e.index = kindPending, c.emit(in)
	c.nameOperand(int(in.B), e.objectName)
}

func selectOpcode(key vm.Value, forString, forOthers vm.Opcode) vm.Opcode {
	if key.IsString() {
		return forString
	}
	return forOthers
}

// loadFrozenTable turns a kindFrozenField into a kindField.
func (c *compiler) loadFrozenTable(e *expression) {
	e.kind, e.index = kindField, c.reserveRegisters(1)
	c.emit(vm.Instruction{Op: vm.OpLoadConstant, A: uint8(e.index), K: e.table.Value()})
}

// release frees the temporary register of e, if it has one.
func (c *compiler) release(e *expression) {
	if e.kind == kindRegister {
		c.releaseRegister(e.index)
	}
}

// loadLastOperand loads the value that e has if it takes none of its jumps. A comparison has none.
func (c *compiler) loadLastOperand(e *expression, register int) {
	switch c.readVariable(e); e.kind {
	case kindConstant:
		c.emit(vm.Instruction{Op: vm.OpLoadConstant, A: uint8(register), K: c.useConstant(e.value)})
	case kindPending:
		c.getInstruction(e.index).A = uint8(register)
	case kindRegister:
		if e.index != register {
			c.emit(vm.Instruction{Op: vm.OpMove, A: uint8(register), B: uint8(e.index)})
		}
	default:
		return
	}
	e.kind, e.index = kindRegister, register
}

// load puts the value of e in register.
func (c *compiler) load(e *expression, register int) {
	if c.loadLastOperand(e, register); e.kind == kindComparison {
		e.trueJumps = append(e.trueJumps, e.index)
	}
	if e.hasJumps() {
		c.resolveValueJumps(e, register)
	}
	if !e.earlyExit.IsNil() {
		e.name = operandName{}
	}
	*e = expression{kind: kindRegister, index: register, name: e.name}
}

// push puts the value of e in a new temporary register.
func (c *compiler) push(e *expression) {
	c.readVariable(e)
	c.release(e)
	c.load(e, c.reserveRegisters(1))
}

// loadAnywhere puts the value of e in some register, and returns that.
func (c *compiler) loadAnywhere(e *expression) uint8 {
	if c.readVariable(e); e.kind != kindRegister || e.hasJumps() {
		c.push(e)
	}
	return uint8(e.index)
}

// loadUnlessConstant is loadAnywhere for an operand that an instruction may also hold as a constant.
func (c *compiler) loadUnlessConstant(e *expression) {
	if e.isConstant() {
		e.value = c.useConstant(e.value)
	} else {
		c.loadAnywhere(e)
	}
}

// setResultCount makes a call or "..." yield count values, or vm.AllResults, from a new temporary register on.
func (c *compiler) setResultCount(e *expression, count int) {
	if in := c.getInstruction(e.index); e.kind == kindCall {
		in.C = uint8(count + 1)
	} else {
		in.A, in.B = uint8(c.reserveRegisters(1)), uint8(count+1)
	}
}

// makeIndexed returns object[key]. object must be in a register.
func (c *compiler) makeIndexed(object, key *expression) expression {
	e := expression{kind: kindIndexed, index: object.index, objectName: object.name, name: operandName{vm.ScopeField, "?"}}
	if c.loadUnlessConstant(key); key.kind != kindConstant {
		e.keyRegister = key.index
		return e
	}
	if e.kind, e.value = kindField, key.value; key.value.IsString() {
		e.name.text = key.value.Text()
	}
	return e
}

// store assigns value to the variable target.
func (c *compiler) store(target, value *expression) {
	if target.kind == kindLocal {
		c.readVariable(value)
		c.release(value)
		c.load(value, target.index)
		return
	}
	source := c.loadAnywhere(value)
	if target.kind == kindFrozenField {
		c.loadFrozenTable(target)
		c.releaseRegister(target.index)
	}
	switch object := uint8(target.index); target.kind {
	case kindUpvalue:
		c.emit(vm.Instruction{Op: vm.OpSetUpvalue, A: source, B: object})
	case kindIndexed:
		c.emit(vm.Instruction{Op: vm.OpSetIndex, A: object, B: uint8(target.keyRegister), C: source})
	default:
		c.emit(vm.Instruction{Op: selectOpcode(target.value, vm.OpSetField, vm.OpSetElement), A: object, C: source, K: target.value})
	}
	c.nameOperand(target.index, target.objectName)
	c.release(value)
}
