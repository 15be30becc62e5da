package compile

import "sluice/shardd/script/vm"

const listBatchSize = 50 // elements that one OpSetList stores

func (c *compiler) parseOperand() (e expression) {
	switch c.token.kind {
	case tokenNumber, tokenString:
		e = newConstant(c.token.value)
	case tokenNil:
		e = newConstant(vm.Nil)
	case tokenTrue, tokenFalse:
		e = newConstant(vm.Bool(c.token.kind == tokenTrue))
	case tokenEllipsis:
		if !c.prototype.IsVararg {
			c.failAtToken("cannot use '...' outside a vararg function")
		}
		c.prototype.HasArgTable = false
		e = expression{kind: kindVararg, index: c.emit(vm.Instruction{Op: vm.OpVararg, B: 2})}
	case '{':
		return c.parseConstructor()
	case tokenFunction:
		c.advance()
		return c.parseFunctionBody(false, c.line)
	default:
		return c.parseSuffixedExpression()
	}
	c.advance()
	return e
}

func (c *compiler) parsePrimaryExpression() expression {
	if c.token.kind == tokenName {
		return c.resolveName(c.expectName())
	}
	line := c.line
	if !c.accept('(') {
		c.failAtToken("unexpected symbol")
	}
	e := c.parseExpression()
	c.expectClosing(')', '(', line)
	c.readVariable(&e)
	return e
}

func (c *compiler) parseSuffixedExpression() expression {
	for e := c.parsePrimaryExpression(); ; {
		switch c.token.kind {
		case '.':
			e = c.parseField(&e)
		case '[':
			c.loadAnywhere(&e)
			key := c.parseBracketedKey()
			e = c.makeIndexed(&e, &key)
		case ':':
			c.advance()
			name := c.expectName()
			object := c.loadAnywhere(&e)
			c.release(&e)
			base := c.reserveRegisters(2)
			c.emit(vm.Instruction{Op: vm.OpGetMethod, A: uint8(base), B: object, K: name})
			c.nameOperand(e.index, e.name)
			e = c.parseCall(base, operandName{vm.ScopeMethod, name.Text()})
		case '(', '{', tokenString:
			c.push(&e)
			e = c.parseCall(e.index, e.name)
		default:
			return e
		}
	}
}

// parseField parses ".name" or ":name" after object.
func (c *compiler) parseField(object *expression) expression {
	if object.kind == kindFrozenField {
		if table := c.machine.RawGet(object.table, object.value).Table(); table != nil && table.IsFrozen() {
			c.advance()
			name := c.expectName()
			return expression{kind: kindFrozenField, table: table, value: name, name: operandName{vm.ScopeField, name.Text()}}
		}
	}
	c.loadAnywhere(object)
	c.advance()
	key := newConstant(c.expectName())
	return c.makeIndexed(object, &key)
}

func (c *compiler) parseBracketedKey() expression {
	c.advance()
	key := c.parseExpression()
	c.loadUnlessConstant(&key)
	c.expect(']')
	return key
}

// parseList pushes all expressions of a list but the last, which it returns with their count.
func (c *compiler) parseList() (last expression, count int) {
	for last, count = c.parseExpression(), 1; c.accept(','); count++ {
		c.push(&last)
		last = c.parseExpression()
	}
	return last, count
}

// pushLast pushes the last expression of a list that starts at the register first, and returns the encoded length of the list.
func (c *compiler) pushLast(last *expression, first int) uint8 {
	if last.isMultiValued() {
		c.setResultCount(last, vm.AllResults)
		return 0
	}
	c.push(last)
	return uint8(c.freeRegister - first + 1)
}

// parseCall parses the arguments for the function in the register base.
func (c *compiler) parseCall(base int, name operandName) expression {
	line := c.line
	in := vm.Instruction{Op: vm.OpCall, A: uint8(base), B: uint8(c.freeRegister - base), C: 2}
	switch c.token.kind {
	case '(':
		if line != c.previousLine {
			c.failAtToken("ambiguous syntax (function call x new statement)")
		}
		if c.advance(); !c.accept(')') {
			last, _ := c.parseList()
			c.expectClosing(')', '(', line)
			in.B = c.pushLast(&last, base+1)
		}
	case '{', tokenString:
		argument := c.parseOperand()
		in.B = c.pushLast(&argument, base+1)
	default:
		c.failAtToken("function arguments expected")
	}
	pc := c.emitAtLine(in, line)
	c.nameOperand(base, name)
	c.freeRegister = base + 1
	return expression{kind: kindCall, index: pc}
}

// A constructor is the state of a table constructor.
type constructor struct {
	table        expression
	element      expression // the last one parsed, if hasElement; it is not yet in a register
	hasElement   bool
	elementCount int
	storedCount  int
	fieldCount   int
}

func (c *compiler) parseConstructor() expression {
	line := c.line
	t := constructor{table: c.emitPending(vm.Instruction{Op: vm.OpNewTable})}
	pc := t.table.index
	c.push(&t.table)
	for c.expect('{'); c.token.kind != '}'; {
		c.parseConstructorItem(&t)
		if !c.accept(',') && !c.accept(';') {
			break
		}
	}
	c.expectClosing('}', '{', line)
	if t.hasElement {
		isOpen := t.element.isMultiValued()
		if c.storeElements(&t, c.pushLast(&t.element, t.table.index+1)); isOpen {
			t.elementCount--
		}
	} else if t.elementCount > t.storedCount {
		c.storeElements(&t, uint8(t.elementCount-t.storedCount+1))
	}
	in := c.getInstruction(pc)
	in.X, in.K = int32(roundSizeHint(t.elementCount)), vm.Int(roundSizeHint(t.fieldCount))
	return t.table
}

func (c *compiler) parseConstructorItem(t *constructor) {
	if t.hasElement {
		c.push(&t.element)
		if t.hasElement = false; t.elementCount-t.storedCount == listBatchSize {
			c.storeElements(t, listBatchSize+1)
		}
	}
	freeRegister := c.freeRegister
	var key expression
	switch {
	case c.token.kind == '[':
		key = c.parseBracketedKey()
	case c.token.kind == tokenName && c.peekToken() == '=':
		key = newConstant(c.expectName())
	default:
		t.element, t.hasElement = c.parseExpression(), true
		t.elementCount++
		return
	}
	c.expect('=')
	target := c.makeIndexed(&t.table, &key)
	value := c.parseExpression()
	c.store(&target, &value)
	c.freeRegister = freeRegister
	t.fieldCount++
}

func (c *compiler) storeElements(t *constructor, encodedCount uint8) {
	c.emit(vm.Instruction{Op: vm.OpSetList, A: uint8(t.table.index), B: encodedCount, X: int32(t.storedCount)})
	t.storedCount, c.freeRegister = t.elementCount, t.table.index+1
}

// roundSizeHint rounds size up to four significant bits, as Lua does. The size
// of the array part is visible in the length of a table with holes.
func roundSizeHint(size int) int {
	shift := 0
	for ; size >= 16; shift++ {
		size = (size + 1) >> 1
	}
	return size << shift
}

// parseFunctionBody parses the parameters and the block of a function that starts on line.
func (c *compiler) parseFunctionBody(isMethod bool, line int) expression {
	c.openFunction(line)
	if c.expect('('); isMethod {
		c.declareLocal(c.intern("self"))
	}
	for more := c.token.kind != ')'; more; more = !c.prototype.IsVararg && c.accept(',') {
		switch {
		case c.token.kind == tokenName:
			c.declareLocal(c.expectName())
		case c.accept(tokenEllipsis):
			c.declareLocal(c.intern("arg"))
			c.prototype.IsVararg, c.prototype.HasArgTable = true, true
		default:
			c.failAtToken("<name> or '...' expected")
		}
	}
	c.activeCount = len(c.locals)
	c.prototype.ParameterCount = c.activeCount - int(encodeBool(c.prototype.IsVararg))
	c.reserveRegisters(c.activeCount)
	c.expect(')')
	c.parseStatements()
	c.expectClosing(tokenEnd, tokenFunction, line)
	child := c.closeFunction()
	c.prototype.Children = append(c.prototype.Children, child)
	return c.emitPending(vm.Instruction{Op: vm.OpClosure, X: int32(len(c.prototype.Children) - 1)})
}
