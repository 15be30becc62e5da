package compile

import "sluice/shardd/script/vm"

const loopStateSize = 3 // hidden registers of a for loop

func (c *compiler) isAtBlockEnd() bool {
	switch c.token.kind {
	case tokenElse, tokenElseIf, tokenEnd, tokenUntil, tokenEOF:
		return true
	}
	return false
}

func (c *compiler) parseStatements() {
	c.enterLevel()
	for isLast := false; !isLast && !c.isAtBlockEnd(); {
		isLast = c.token.kind == tokenReturn || c.token.kind == tokenBreak
		c.parseStatement()
		c.accept(';')
		c.freeRegister = c.activeCount
	}
	c.leaveLevel()
}

func (c *compiler) parseBlock() {
	firstLocal := c.activeCount
	c.parseStatements()
	c.closeScope(firstLocal)
}

func (c *compiler) parseStatement() {
	switch line := c.line; {
	case c.accept(tokenIf):
		c.parseIf(line)
	case c.accept(tokenWhile):
		c.parseWhile(line)
	case c.accept(tokenDo):
		c.parseBlock()
		c.expectClosing(tokenEnd, tokenDo, line)
	case c.accept(tokenFor):
		c.parseFor(line)
	case c.accept(tokenRepeat):
		c.parseRepeat(line)
	case c.accept(tokenFunction):
		c.parseFunctionStatement(line)
	case c.accept(tokenLocal):
		c.parseLocal()
	case c.accept(tokenReturn):
		c.parseReturn()
	case c.accept(tokenBreak):
		if c.loop == nil {
			c.failAtToken("no loop to break")
		}
		c.emitClose(c.loop.firstLocal)
		c.loop.breaks = append(c.loop.breaks, c.emitJump())
	default:
		if e := c.parseSuffixedExpression(); e.kind == kindCall {
			c.setResultCount(&e, 0)
		} else {
			c.parseAssignment(e)
		}
	}
}

// parseCondition returns the jumps that are taken if the truth of the condition is jumpWhen.
func (c *compiler) parseCondition(jumpWhen bool) jumpList {
	e := c.parseExpression()
	return c.jumpIf(&e, jumpWhen)
}

func (c *compiler) parseIf(line int) {
	var exits jumpList
	for {
		skips := c.parseCondition(false)
		c.expect(tokenThen)
		if c.parseBlock(); c.token.kind == tokenElseIf || c.token.kind == tokenElse {
			exits = append(exits, c.emitJump())
		}
		if c.patchJumps(skips...); !c.accept(tokenElseIf) {
			break
		}
	}
	if c.accept(tokenElse) {
		c.parseBlock()
	}
	c.patchJumps(exits...)
	c.expectClosing(tokenEnd, tokenIf, line)
}

func (c *compiler) enterLoop() { c.loop = &loop{parent: c.loop, firstLocal: c.activeCount} }

func (c *compiler) leaveLoop() {
	c.patchJumps(c.loop.breaks...)
	c.loop = c.loop.parent
}

func (c *compiler) parseWhile(line int) {
	start := c.getPC()
	exits := c.parseCondition(false)
	c.enterLoop()
	c.expect(tokenDo)
	c.parseBlock()
	c.emit(vm.Instruction{Op: vm.OpLoop, X: int32(start)})
	c.expectClosing(tokenEnd, tokenWhile, line)
	c.patchJumps(exits...)
	c.leaveLoop()
}

func (c *compiler) parseRepeat(line int) {
	start, firstLocal := c.getPC(), c.activeCount
	c.enterLoop()
	c.parseStatements()
	c.expectClosing(tokenUntil, tokenRepeat, line)
	exits := c.parseCondition(true) // it sees the locals of the body
	c.emitClose(firstLocal)
	c.emit(vm.Instruction{Op: vm.OpLoop, X: int32(start)})
	c.patchJumps(exits...)
	c.closeScope(firstLocal)
	c.leaveLoop()
}

func (c *compiler) parseFor(line int) {
	base, name := c.activeCount, c.expectName()
	isNumeric := c.token.kind == '='
	if !isNumeric && c.token.kind != ',' && c.token.kind != tokenIn {
		c.failAtToken("'=' or 'in' expected")
	}
	for range loopStateSize {
		c.declareLocal(vm.Nil)
	}
	if c.declareLocal(name); isNumeric {
		c.parseLoopRange()
		c.parseForBody(vm.OpForPrepare, vm.OpForLoop, line)
	} else {
		for c.accept(',') {
			c.declareLocal(c.expectName())
		}
		c.expect(tokenIn)
		listLine := c.line
		last, count := c.parseList()
		c.adjustList(&last, count, loopStateSize)
		c.freeRegister = base + loopStateSize
		c.requireRegisters(loopStateSize) // for the call of the iterator
		c.parseForBody(vm.OpJump, vm.OpIterate, listLine)
		c.nameOperand(base, operandName{vm.ScopeLocal, "(for generator)"})
	}
	c.expectClosing(tokenEnd, tokenFor, line)
	c.closeScope(base)
}

func (c *compiler) parseLoopRange() {
	for _, separator := range []tokenKind{'=', ','} {
		c.expect(separator)
		e := c.parseExpression()
		c.push(&e)
	}
	step := newConstant(vm.Int(1))
	if c.accept(',') {
		step = c.parseExpression()
	}
	c.push(&step)
}

// parseForBody parses "do" and a block. The state of the loop is in registers, and its variables are declared.
func (c *compiler) parseForBody(entryOp, loopOp vm.Opcode, line int) {
	base := c.activeCount
	variableCount := len(c.locals) - base - loopStateSize
	c.enterLoop()
	c.expect(tokenDo)
	entry := c.emit(vm.Instruction{Op: entryOp, A: uint8(base)})
	c.activeCount = len(c.locals)
	c.reserveRegisters(variableCount)
	c.parseStatements()
	c.closeScope(base + loopStateSize)
	c.patchJumps(entry)
	c.emitAtLine(vm.Instruction{Op: loopOp, A: uint8(base), C: uint8(variableCount), X: int32(entry + 1)}, line)
	c.leaveLoop()
}

// adjustList pushes last, the end of a list of count expressions, and extends the list to at least expectedCount values.
func (c *compiler) adjustList(last *expression, count, expectedCount int) {
	missingCount := expectedCount - count
	if last.isMultiValued() {
		c.setResultCount(last, max(missingCount+1, 0))
		c.reserveRegisters(max(missingCount, 0))
		return
	}
	c.push(last)
	c.pushNils(missingCount)
}

func (c *compiler) pushNils(count int) {
	if count > 0 {
		first := c.reserveRegisters(count)
		c.emit(vm.Instruction{Op: vm.OpLoadNil, A: uint8(first), B: uint8(first + count - 1)})
	}
}

func (c *compiler) parseLocal() {
	if c.accept(tokenFunction) {
		c.declareLocal(c.expectName())
		register := c.reserveRegisters(1)
		c.activeCount++
		closure := c.parseFunctionBody(false, c.line)
		c.load(&closure, register)
		return
	}
	for more := true; more; more = c.accept(',') {
		c.declareLocal(c.expectName())
	}
	if variableCount := len(c.locals) - c.activeCount; c.accept('=') {
		last, count := c.parseList()
		c.adjustList(&last, count, variableCount)
	} else {
		c.pushNils(variableCount)
	}
	c.activeCount = len(c.locals)
}

func (c *compiler) parseFunctionStatement(line int) {
	target, isMethod := c.resolveName(c.expectName()), false
	for !isMethod && (c.token.kind == '.' || c.token.kind == ':') {
		isMethod = c.token.kind == ':'
		target = c.parseField(&target)
	}
	closure := c.parseFunctionBody(isMethod, line)
	c.store(&target, &closure)
	c.prototype.Lines[c.getPC()-1] = int32(line)
}

func (c *compiler) parseReturn() {
	in := vm.Instruction{Op: vm.OpReturn, A: uint8(c.activeCount), B: 1}
	if !c.isAtBlockEnd() && c.token.kind != ';' {
		last, count := c.parseList()
		if count == 1 && last.kind == kindCall {
			c.getInstruction(last.index).Op = vm.OpTailCall
		}
		if count == 1 && !last.isMultiValued() {
			in.A, in.B = c.loadAnywhere(&last), 2
		} else {
			in.B = c.pushLast(&last, c.activeCount)
		}
	}
	c.emit(in)
}

func (c *compiler) parseAssignment(target expression) {
	targets := make([]expression, 0, 1)
	for {
		if target.kind < kindLocal {
			c.failAtToken("syntax error")
		}
		if targets = append(targets, target); !c.accept(',') {
			break
		}
		if target = c.parseSuffixedExpression(); target.kind == kindLocal {
			c.preserveOperands(targets, target.index)
		}
		c.checkLimit(c.function, len(targets), vm.MaxNesting-c.depth, "variables in assignment")
	}
	c.expect('=')
	first := c.freeRegister
	last, count := c.parseList()
	if count == len(targets) {
		c.store(&targets[count-1], &last)
		targets = targets[:count-1]
	} else {
		c.adjustList(&last, count, len(targets))
	}
	for i := len(targets) - 1; i >= 0; i-- {
		c.freeRegister = first + i + 1
		c.store(&targets[i], &expression{kind: kindRegister, index: first + i})
	}
}

// preserveOperands gives targets a copy of the local in register, which is assigned before them.
func (c *compiler) preserveOperands(targets []expression, register int) {
	isUsed := false
	for i := range targets {
		e := &targets[i]
		if (e.kind == kindIndexed || e.kind == kindField) && e.index == register {
			e.index, isUsed = c.freeRegister, true
		}
		if e.kind == kindIndexed && e.keyRegister == register {
			e.keyRegister, isUsed = c.freeRegister, true
		}
	}
	if isUsed {
		c.push(&expression{kind: kindLocal, index: register})
	}
}
