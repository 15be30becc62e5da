package vm

import (
	"fmt"
	"math"
)

const maxHandlerChain = 100 // of __index or __newindex tables

var (
	keyIndex       = Key("__index")
	keyNewIndex    = Key("__newindex")
	keyCall        = Key("__call")
	keyConcat      = Key("__concat")
	keyEqual       = Key("__eq")
	keyLess        = Key("__lt")
	keyLessOrEqual = Key("__le")
	keyToString    = Key("__tostring")

	arithmeticKeys = [...]Value{
		OpAdd: Key("__add"), OpSubtract: Key("__sub"), OpMultiply: Key("__mul"), OpDivide: Key("__div"),
		OpModulo: Key("__mod"), OpPower: Key("__pow"), OpNegate: Key("__unm"),
	}
)

// GetMetatable returns the metatable of v, or nil.
func (m *Machine) GetMetatable(v Value) *Table {
	if table := v.Table(); table != nil {
		return table.metatable
	}
	if v.IsString() {
		return m.StringMetatable
	}
	return nil
}

// GetMetamethod returns the field key of the metatable of v, or nil.
func (m *Machine) GetMetamethod(v, key Value) Value {
	if metatable := m.GetMetatable(v); metatable != nil {
		return m.RawGet(metatable, key)
	}
	return Nil
}

// Index returns object[key], with metamethods.
func (t *Thread) Index(object, key Value) Value { return t.index(object, key, noRegister) }

func (t *Thread) index(object, key Value, register int) Value {
	for range maxHandlerChain {
		table := object.Table()
		if table != nil {
			if v := t.RawGet(table, key); !v.IsNil() || table.metatable == nil {
				return v
			}
		}
		handler := t.GetMetamethod(object, keyIndex)
		switch {
		case handler.Function() != nil:
			return t.CallFunction(handler, object, key)
		case !handler.IsNil():
			object, register = handler, noRegister
		case table != nil:
			return Nil
		default:
			t.raiseTypeError("index", object, register)
		}
	}
	t.raise("loop in gettable")
	return Nil
}

func (t *Thread) assign(object, key, v Value, register int) {
	for range maxHandlerChain {
		table := object.Table()
		if table == nil {
			t.raiseTypeError("index", object, register)
		}
		slot, handler := t.getWritableSlot(table, key), Nil
		if table.metatable != nil && slot.IsNil() {
			handler = t.RawGet(table.metatable, keyNewIndex)
		}
		switch {
		case handler.IsNil():
			*slot = v
			return
		case handler.Function() != nil:
			t.CallFunction(handler, object, key, v)
			return
		}
		object, register = handler, noRegister
	}
	t.raise("loop in settable")
}

// Calculate applies one of the opcodes OpAdd to OpPower, or OpNegate, which ignores b.
func Calculate(op Opcode, a, b float64) float64 {
	switch op {
	case OpAdd:
		return a + b
	case OpSubtract:
		return a - b
	case OpMultiply:
		return a * b
	case OpDivide:
		return a / b
	case OpModulo:
		return a - float64(math.Floor(a/b)*b) // the conversion prevents a fused multiply-add
	case OpPower:
		return Pow(a, b)
	}
	return -a
}

// An operand is a value with the register that it came from, for error messages.
type operand struct {
	Value
	register int
}

func (t *Thread) calculate(op Opcode, a, b operand) Value {
	x, isFirstValid := t.ToNumber(a.Value)
	if y, ok := t.ToNumber(b.Value); ok && isFirstValid {
		t.budget -= callWork
		return Number(Calculate(op, x, y))
	}
	return t.callBinaryHandler(arithmeticKeys[op], "perform arithmetic on", a, b, isFirstValid)
}

// callBinaryHandler calls the metamethod key of a or b, or raises an error about the invalid operand.
func (t *Thread) callBinaryHandler(key Value, operation string, a, b operand, isFirstValid bool) Value {
	handler := t.GetMetamethod(a.Value, key)
	if handler.IsNil() {
		handler = t.GetMetamethod(b.Value, key)
	}
	if handler.IsNil() {
		if isFirstValid {
			a = b
		}
		t.raiseTypeError(operation, a.Value, a.register)
	}
	return t.CallFunction(handler, a.Value, b.Value)
}

func isText(v Value) bool { return v.IsNumber() || v.IsString() }

// concat concatenates the registers first through last of the frame at base, from the right.
func (t *Thread) concat(base, first, last int) Value {
	for last > first {
		registers, start := t.stack[base:], last+1
		for start > first && isText(registers[start-1]) {
			start--
		}
		var result Value
		if start < last {
			result = t.joinStrings(registers[start : last+1])
		} else {
			start = last - 1
			a, b := operand{registers[start], start}, operand{registers[last], last}
			result = t.callBinaryHandler(keyConcat, "concatenate", a, b, isText(a.Value))
		}
		t.stack[base+start], last = result, start
	}
	return t.stack[base+first]
}

// callSharedHandler calls the metamethod key if a and b have the same one.
func (t *Thread) callSharedHandler(key, a, b Value) (result, found bool) {
	handler := t.GetMetamethod(a, key)
	if handler.IsNil() || !RawEqual(handler, t.GetMetamethod(b, key)) {
		return false, false
	}
	return t.CallFunction(handler, a, b).IsTruthy(), true
}

func (t *Thread) isEqual(a, b Value) bool {
	if a == b || a.Table() == nil || b.Table() == nil {
		return t.isRawEqual(a, b)
	}
	result, _ := t.callSharedHandler(keyEqual, a, b)
	return result
}

// IsLess is the operator <.
func (t *Thread) IsLess(a, b Value) bool {
	switch {
	case a.IsNumber() && b.IsNumber():
		return a.Float() < b.Float()
	case a.IsString() && b.IsString():
		t.AddCopyWork(min(len(a.Text()), len(b.Text())))
		return a.Text() < b.Text()
	case a.Kind() == b.Kind():
		if result, found := t.callSharedHandler(keyLess, a, b); found {
			return result
		}
	}
	t.raiseOrderError(a, b)
	return false
}

func (t *Thread) isLessOrEqual(a, b Value) bool {
	switch {
	case a.IsNumber() && b.IsNumber():
		return a.Float() <= b.Float()
	case a.IsString() && b.IsString():
		return !t.IsLess(b, a)
	case a.Kind() == b.Kind():
		if result, found := t.callSharedHandler(keyLessOrEqual, a, b); found {
			return result
		}
		if result, found := t.callSharedHandler(keyLess, b, a); found {
			return !result
		}
	}
	t.raiseOrderError(a, b)
	return false
}

func (t *Thread) raiseOrderError(a, b Value) {
	if a.Kind().String()[2] == b.Kind().String()[2] { // Lua compares only this letter, so a string and a thread match
		t.raise(fmt.Sprintf("attempt to compare two %s values", a.Kind()))
	}
	t.raise(fmt.Sprintf("attempt to compare %s with %s", a.Kind(), b.Kind()))
}

// Display is tostring.
func (t *Thread) Display(v Value) Value {
	switch v.Kind() {
	case KindString:
		return v
	case KindNumber:
		return t.formatNumber(v.Float())
	}
	if handler := t.GetMetamethod(v, keyToString); !handler.IsNil() {
		return t.CallFunction(handler, v)
	}
	return t.CopyString(v.String())
}

// String returns the text of v without calling a metamethod.
func (v Value) String() string {
	switch kind := v.Kind(); kind {
	case KindNil:
		return "nil"
	case KindBool:
		if v.IsTruthy() {
			return "true"
		}
		return "false"
	case KindNumber:
		return string(AppendNumber(nil, v.Float()))
	case KindString:
		return v.Text()
	case KindUserdata:
		return "userdata: (nil)"
	default:
		return fmt.Sprintf("%s: 0x%012x", kind, v.getHeader().id)
	}
}
