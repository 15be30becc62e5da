package vm

// runSlowPath executes an instruction in full generality.
func (t *Thread) runSlowPath(in *Instruction) {
	f := t.getFrame()
	a := f.base + int(in.A)
	switch in.Op {
	case OpCall:
		t.setListEnd(a+1, in.B)
		t.beginCall(a, int(in.C)-1)
	case OpTailCall:
		t.setListEnd(a+1, in.B)
		t.tailCall(a)
	case OpReturn:
		t.setListEnd(a, in.B)
		t.closeUpvalues(f.base)
		t.finishCall(a, t.top-a)
	case OpSetList:
		t.setListEnd(a+1, in.B)
		t.setList(t.stack[a].Table(), int(in.X), t.stack[a+1:t.top])
	case OpVararg:
		t.loadVarargs(f, a, int(in.B)-1)
	case OpClose:
		t.closeUpvalues(a)
	case OpLoop, OpForLoop: // the budget is exhausted
		t.poll()
		f.pc--
	case OpForPrepare:
		t.prepareLoop(t.stack[a : a+3])
		f.pc = int(in.X)
	case OpIterate:
		t.iterate(in, a)
	case OpSetUpvalue:
		u := f.function.upvalues[in.B]
		t.triggerBarrier(&u.hasBarrier)
		*u.slot = t.stack[a]
	case OpSetIndex:
		t.top = f.getEnd()
		t.assign(t.stack[a], t.stack[f.base+int(in.B)], t.stack[f.base+int(in.C)], int(in.A))
	case OpSetElement, OpSetField:
		t.top = f.getEnd()
		t.assign(t.stack[a], in.K, t.stack[f.base+int(in.C)], int(in.A))
	default:
		t.top = f.getEnd()
		if in.Op >= OpEqual && in.Op <= OpGreaterOrEqualConstant {
			result := t.compare(in, t.getWindow(f.base))
			f = t.getFrame() // a metamethod may have moved the frames
			f.pc = in.branch(result, f.pc)
		} else {
			result := t.evaluate(in, f) // it may move the stack
			t.stack[a] = result
		}
	}
}

// setListEnd sets t.top after the values from first, whose count is encoded as in an Instruction.
func (t *Thread) setListEnd(first int, encodedCount uint8) {
	if encodedCount != 0 {
		t.top = first + int(encodedCount) - 1
	}
}

// evaluate returns the value that in stores in its register A.
func (t *Thread) evaluate(in *Instruction, f *frame) Value {
	r := t.getWindow(f.base)
	b := operand{r[in.B], int(in.B)}
	switch in.Op {
	case OpGetIndex:
		return t.index(b.Value, r[in.C], b.register)
	case OpGetElement, OpGetField:
		return t.index(b.Value, in.K, b.register)
	case OpGetMethod:
		r[in.A+1] = b.Value
		return t.index(b.Value, in.K, b.register)
	case OpNewTable:
		return t.NewTable(int(in.X), int(in.K.Float())).Value()
	case OpClosure:
		return t.newChildClosure(f, f.function.prototype.Children[in.X]).Value()
	case OpConcat:
		return t.concat(f.base, int(in.B), int(in.C))
	case OpLength:
		if b.Table() == nil {
			t.raiseTypeError("get length of", b.Value, b.register)
		}
		return Int(t.GetLength(b.Table()))
	case OpNegate:
		return t.calculate(OpNegate, b, b)
	}
	if in.Op >= OpAddConstant {
		return t.calculate(in.Op-OpAddConstant+OpAdd, b, operand{in.K, noRegister})
	}
	return t.calculate(in.Op, b, operand{r[in.C], int(in.C)})
}

func (t *Thread) compare(in *Instruction, r *window) bool {
	b, c := r[in.B], r[in.C]
	if in.Op >= OpEqualConstant {
		c = in.K
	}
	switch in.Op {
	case OpEqual, OpEqualConstant:
		return t.isEqual(b, c)
	case OpLess, OpLessConstant:
		return t.IsLess(b, c)
	case OpLessOrEqual, OpLessOrEqualConstant:
		return t.isLessOrEqual(b, c)
	case OpGreaterConstant:
		return t.IsLess(c, b)
	}
	return t.isLessOrEqual(c, b)
}

// setList stores values in table, after its first offset elements.
func (t *Thread) setList(table *Table, offset int, values []Value) {
	if size := offset + len(values); size > len(table.array) {
		t.resize(table, size, len(table.nodes), 0)
	}
	copy(table.array[offset:], values)
}

// loadVarargs copies count extra arguments of f, or all for AllResults, to the stack index target.
func (t *Thread) loadVarargs(f *frame, target, count int) {
	first := f.functionIndex + 1 + f.function.prototype.ParameterCount
	if count == AllResults {
		count = f.base - first
		t.reserveStack(target + count)
		t.top = target + count
	}
	t.budget -= count
	results := t.stack[target : target+count]
	clear(results[copy(results, t.stack[first:f.base]):])
}

var loopValueNames = [...]string{"initial value", "limit", "step"}

func (t *Thread) prepareLoop(values []Value) {
	for i, v := range values {
		f, ok := t.ToNumber(v)
		if !ok {
			t.raise("'for' " + loopValueNames[i] + " must be a number")
		}
		values[i] = Number(f)
	}
	values[0] = Number(values[0].Float() - values[2].Float())
}

// iterate executes OpIterate, whose register A is at the stack index a.
func (t *Thread) iterate(in *Instruction, a int) {
	state := t.stack[a : a+6]
	if table := state[1].Table(); table != nil && state[0].Function() == NextFunction && in.C <= 2 {
		state[3], state[4] = t.Next(table, state[2])
	} else {
		state[3], state[4], state[5] = state[0], state[1], state[2]
		t.top = a + 6
		t.Call(2, int(in.C))
	}
	if key := t.stack[a+3]; !key.IsNil() {
		f := t.getFrame()
		t.AddWork(f.pc - int(in.X))
		t.stack[a+2], f.pc = key, int(in.X)
	}
}
