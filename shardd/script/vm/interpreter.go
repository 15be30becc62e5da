package vm

// A window is the registers of a frame.
type window = [windowSize]Value

func (t *Thread) getWindow(base int) *window { return (*window)(t.stack[base : base+windowSize]) }

// execute runs Lua code until only depth frames remain or the thread yields.
func (t *Thread) execute(depth int) {
	for len(t.frames) > depth && t.status != Suspended {
		if in := t.runFastPaths(); in != nil {
			t.runSlowPath(in)
			t.AddWork(callWork)
		}
	}
}

// maxInlineProbes bounds the nodes that findField visits, whose work is not counted.
const maxInlineProbes = 4

// findField returns the slot for the hashed string key, or nil. isCertain is false if a general lookup is needed.
func (t *Table) findField(key Value) (slot *Value, isCertain bool) {
	i := int(key.getHash()) & (len(t.nodes) - 1)
	for range maxInlineProbes {
		if uint(i) >= uint(len(t.nodes)) {
			return nil, true
		}
		n := &t.nodes[i]
		if n.key.bits == key.bits {
			return &n.value, n.key.pointer == key.pointer
		}
		i = int(n.next) - 1
	}
	return nil, false
}

// findUnusedChainStart returns the node at which the chain for the hashed string key starts, if it has never had a key.
func (t *Table) findUnusedChainStart(key Value) *node {
	if i := int(key.getHash()) & (len(t.nodes) - 1); i < len(t.nodes) && t.nodes[i].key.IsNil() {
		return &t.nodes[i]
	}
	return nil
}

// runFastPaths executes instructions until one needs runSlowPath, which it returns, or until
// an entry frame returns. It calls no function that is not inlined, so its state stays in
// CPU registers. Work is counted at calls and backward jumps, by the length of the code.
//
//nolint:gocyclo // one case for each opcode; a call for each would halve the speed
func (t *Thread) runFastPaths() *Instruction {
nextFrame:
	f := &t.frames[len(t.frames)-1]
	code, pc, r := f.function.prototype.Code, f.pc, t.getWindow(f.base)
	for {
		in := &code[pc]
		pc++
		switch in.Op {
		case OpMove:
			r[in.A] = r[in.B]
			continue
		case OpLoadConstant:
			r[in.A] = in.K
			continue
		case OpLoadAndJump:
			r[in.A], pc = in.K, int(in.X)
			continue
		case OpLoadNil:
			for i := in.A; i <= in.B; i++ {
				r[i] = Nil
			}
			continue
		case OpGetUpvalue:
			r[in.A] = *f.function.upvalues[in.B].slot
			continue
		case OpSetUpvalue:
			if u := f.function.upvalues[in.B]; !u.hasBarrier || r[in.A].IsNumber() {
				*u.slot = r[in.A]
				continue
			}

		case OpGetIndex:
			if table := r[in.B].Table(); table != nil {
				if slot := table.findElement(r[in.C]); slot != nil && (table.metatable == nil || !slot.IsNil()) {
					r[in.A] = *slot
					continue
				}
			}
		case OpGetElement:
			if table := r[in.B].Table(); table != nil {
				if slot := table.findElement(in.K); slot != nil && (table.metatable == nil || !slot.IsNil()) {
					r[in.A] = *slot
					continue
				}
			}
		case OpGetField:
			if table := r[in.B].Table(); table != nil {
				slot, isCertain := table.findField(in.K)
				if isCertain && slot != nil && !slot.IsNil() {
					r[in.A] = *slot
					continue
				}
				if isCertain && table.metatable == nil {
					r[in.A] = Nil
					continue
				}
			}
		case OpSetIndex:
			if table := r[in.A].Table(); table != nil && !table.hasBarrier {
				if slot := table.findElement(r[in.B]); slot != nil && (table.metatable == nil || !slot.IsNil()) {
					*slot = r[in.C]
					continue
				}
			}
		case OpSetElement:
			if table := r[in.A].Table(); table != nil && !table.hasBarrier {
				if slot := table.findElement(in.K); slot != nil && (table.metatable == nil || !slot.IsNil()) {
					*slot = r[in.C]
					continue
				}
			}
		case OpSetField:
			if table := r[in.A].Table(); table != nil && !table.frozen && !table.hasBarrier {
				if slot, isCertain := table.findField(in.K); isCertain && slot != nil && !slot.IsNil() {
					*slot = r[in.C]
					continue
				}
				if n := table.findUnusedChainStart(in.K); n != nil && table.metatable == nil {
					n.key, n.value = in.K, r[in.C]
					continue
				}
			}

		case OpAdd:
			if b, c := &r[in.B], &r[in.C]; b.IsNumber() && c.IsNumber() {
				r[in.A].setNumber(b.Float() + c.Float())
				continue
			}
		case OpSubtract:
			if b, c := &r[in.B], &r[in.C]; b.IsNumber() && c.IsNumber() {
				r[in.A].setNumber(b.Float() - c.Float())
				continue
			}
		case OpMultiply:
			if b, c := &r[in.B], &r[in.C]; b.IsNumber() && c.IsNumber() {
				r[in.A].setNumber(b.Float() * c.Float())
				continue
			}
		case OpDivide:
			if b, c := &r[in.B], &r[in.C]; b.IsNumber() && c.IsNumber() {
				r[in.A].setNumber(b.Float() / c.Float())
				continue
			}
		case OpModulo:
			if b, c := &r[in.B], &r[in.C]; b.IsNumber() && c.IsNumber() {
				if remainder, ok := tryModulo(b.Float(), c.Float()); ok {
					r[in.A].setNumber(remainder)
					continue
				}
			}
		case OpAddConstant:
			if b := &r[in.B]; b.IsNumber() {
				r[in.A].setNumber(b.Float() + in.K.Float())
				continue
			}
		case OpSubtractConstant:
			if b := &r[in.B]; b.IsNumber() {
				r[in.A].setNumber(b.Float() - in.K.Float())
				continue
			}
		case OpMultiplyConstant:
			if b := &r[in.B]; b.IsNumber() {
				r[in.A].setNumber(b.Float() * in.K.Float())
				continue
			}
		case OpDivideConstant:
			if b := &r[in.B]; b.IsNumber() {
				r[in.A].setNumber(b.Float() / in.K.Float())
				continue
			}
		case OpModuloConstant:
			if b := &r[in.B]; b.IsNumber() {
				if remainder, ok := tryModulo(b.Float(), in.K.Float()); ok {
					r[in.A].setNumber(remainder)
					continue
				}
			}
		case OpNegate:
			if b := &r[in.B]; b.IsNumber() {
				r[in.A].setNumber(-b.Float())
				continue
			}
		case OpNot:
			r[in.A] = Bool(!r[in.B].IsTruthy())
			continue
		case OpLength:
			if b := &r[in.B]; b.IsString() {
				r[in.A].setNumber(float64(int(b.bits >> lengthShift)))
				continue
			}

		case OpJump:
			pc = int(in.X)
			continue
		case OpLoop:
			if t.budget >= 0 {
				t.budget -= pc - int(in.X)
				pc = int(in.X)
				continue
			}
		case OpEqual:
			if isEqual, isCertain := tryEqual(r[in.B], r[in.C]); isCertain {
				pc = in.branch(isEqual, pc)
				continue
			}
		case OpEqualConstant:
			if isEqual, isCertain := tryEqual(r[in.B], in.K); isCertain {
				pc = in.branch(isEqual, pc)
				continue
			}
		case OpLess:
			if b, c := &r[in.B], &r[in.C]; b.IsNumber() && c.IsNumber() {
				pc = in.branch(b.Float() < c.Float(), pc)
				continue
			}
		case OpLessOrEqual:
			if b, c := &r[in.B], &r[in.C]; b.IsNumber() && c.IsNumber() {
				pc = in.branch(b.Float() <= c.Float(), pc)
				continue
			}
		case OpLessConstant:
			if b := &r[in.B]; b.IsNumber() {
				pc = in.branch(b.Float() < in.K.Float(), pc)
				continue
			}
		case OpLessOrEqualConstant:
			if b := &r[in.B]; b.IsNumber() {
				pc = in.branch(b.Float() <= in.K.Float(), pc)
				continue
			}
		case OpGreaterConstant:
			if b := &r[in.B]; b.IsNumber() {
				pc = in.branch(b.Float() > in.K.Float(), pc)
				continue
			}
		case OpGreaterOrEqualConstant:
			if b := &r[in.B]; b.IsNumber() {
				pc = in.branch(b.Float() >= in.K.Float(), pc)
				continue
			}
		case OpTest:
			if r[in.B].IsTruthy() == (in.C != 0) {
				pc = int(in.X)
			}
			continue
		case OpTestSet:
			if r[in.B].IsTruthy() == (in.C != 0) {
				r[in.A], pc = r[in.B], int(in.X)
			}
			continue

		case OpForLoop:
			if t.budget >= 0 {
				step, limit := r[in.A+2].Float(), r[in.A+1].Float()
				if index := r[in.A].Float() + step; step > 0 && index <= limit || !(step > 0) && limit <= index {
					r[in.A].setNumber(index)
					r[in.A+3].setNumber(index)
					t.budget -= pc - int(in.X)
					pc = int(in.X)
				}
				continue
			}
		case OpIterate:
			if table := r[in.A+1].Table(); table != nil && in.C <= 2 && r[in.A+2].IsNumber() && t.budget >= 0 {
				iterator, i := r[in.A].Function(), int(r[in.A+2].Float())
				if uint(i) < uint(len(table.array)) && !table.array[i].IsNil() &&
					(iterator == IpairsIterator || iterator == NextFunction && i > 0 && float64(i) == r[in.A+2].Float()) {
					r[in.A+2].setNumber(float64(i + 1))
					r[in.A+3].setNumber(float64(i + 1))
					r[in.A+4] = table.array[i]
					t.budget -= callWork/2 + pc - int(in.X)
					pc = int(in.X)
					continue
				}
			}

		case OpCall:
			callee := r[in.A].Function()
			if callee == nil || callee.prototype == nil {
				break
			}
			p, base := callee.prototype, f.base+int(in.A)+1
			if p.IsVararg || int(in.B) <= p.ParameterCount || base+p.RegisterCount > len(t.stack) || len(t.frames) == cap(t.frames) || t.budget < 0 {
				break
			}
			t.budget -= callWork + len(p.Code)
			f.pc = pc
			t.frames = t.frames[:len(t.frames)+1]
			f = &t.frames[len(t.frames)-1]
			f.function, f.functionIndex, f.base, f.tailCallCount, f.resultCount, f.isEntry = callee, base-1, base, 0, int32(in.C)-1, false
			code, pc, r = p.Code, 0, t.getWindow(base)
			continue
		case OpReturn:
			if t.hasOpenUpvalues(f.base) {
				break
			}
			if in.B == 2 && f.resultCount <= 1 {
				t.stack[f.functionIndex] = r[in.A]
			} else if f.resultCount != 0 {
				break
			}
			t.top = f.functionIndex + int(f.resultCount&1) // one result for AllResults too
			if t.frames = t.frames[:len(t.frames)-1]; f.isEntry {
				return nil
			}
			goto nextFrame
		}
		f.pc = pc
		return in
	}
}

// branch returns the pc after a comparison.
func (in *Instruction) branch(result bool, pc int) int {
	if result == (in.A != 0) {
		return int(in.X)
	}
	return pc
}

// tryModulo handles the common case, in which truncation is the floor.
func tryModulo(a, b float64) (remainder float64, ok bool) {
	quotient := a / b
	return a - float64(float64(int64(quotient))*b), quotient > 0 && quotient < 1<<62
}

// tryEqual compares a and b, unless that takes a comparison of bytes or a metamethod.
func tryEqual(a, b Value) (isEqual, isCertain bool) {
	if a.IsNumber() {
		return b.IsNumber() && a.Float() == b.Float(), true
	}
	const kindAndLength = 1<<64 - 1<<lengthShift | kindMask
	return a == b, a == b || (a.bits^b.bits)&kindAndLength != 0
}
