package lib

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"sluice/shardd/script/compile"
	"sluice/shardd/script/vm"
)

var (
	keyError     = vm.Key("err")
	keyMetatable = vm.Key("__metatable")
)

func addBaseFunctions(m *vm.Machine) {
	m.AddFunctions(m.Globals, functions{
		"assert": assert, "error": raise, "pcall": pcall, "xpcall": xpcall,
		"getmetatable": getMetatable, "setmetatable": setMetatable,
		"rawequal": rawEqual, "rawget": rawGet, "rawset": rawSet,
		"pairs": pairs, "ipairs": ipairs, "select": selectArgs, "unpack": unpack,
		"tonumber": toNumber, "tostring": toString, "type": typeName,
		"load": load, "loadstring": loadString,
		"collectgarbage": collectGarbage, "gcinfo": gcInfo,
	})
	m.SetField(m.Globals, "next", vm.NextFunction.Value())
}

func assert(l *vm.Thread) int {
	if !vm.AnyArg(l, 1).IsTruthy() {
		vm.Fail(l, "%s", vm.TrimAtNUL(vm.Optional(l, 2, vm.StringArg, "assertion failed!")))
	}
	return l.GetTop()
}

func raise(l *vm.Thread) int {
	vm.Throw(locate(l, l.Get(1), vm.Optional(l, 2, vm.IntArg, 1)))
	return 0
}

// locate puts a position before an error that is text.
func locate(l *vm.Thread, v vm.Value, level int) vm.Value {
	if text, ok := l.ToString(v); ok && level > 0 {
		return l.CopyString(l.FormatPosition(level) + text)
	}
	return v
}

// succeed returns true and all that is on the stack.
func succeed(l *vm.Thread) int {
	l.Insert(1, vm.True)
	return l.GetTop()
}

// pcall gives the text of an error table, as Redis's does for the sake of older scripts.
func pcall(l *vm.Thread) int {
	if l.GetTop() == 0 {
		l.Push(vm.False) // what Redis calls in that case
	}
	err := l.ProtectedCall(l.GetTop() - 1)
	if err == nil {
		return succeed(l)
	}
	if err.Value.Table() != nil {
		text := l.Index(err.Value, keyError)
		if text.IsString() || text.IsNumber() {
			return l.ReturnAll(vm.False, text)
		}
		return l.ReturnAll(vm.False, err.Value, text)
	}
	return l.ReturnAll(vm.False, err.Value)
}

func xpcall(l *vm.Thread) int {
	handler := vm.AnyArg(l, 2)
	l.SetTop(1)
	err := l.ProtectedCall(0)
	if err == nil {
		return succeed(l)
	}
	const tries = 200 // the handler gets its own errors too
	for i := 0; i < tries && handler.Kind() == vm.KindFunction; i++ {
		l.ReturnAll(handler, err.Value)
		if err = l.ProtectedCall(1); err == nil {
			return l.ReturnAll(vm.False, l.Get(1))
		}
	}
	return l.ReturnAll(vm.False, l.CopyString("error in error handling"))
}

func getMetatable(l *vm.Thread) int {
	metatable := l.GetMetatable(vm.AnyArg(l, 1))
	if metatable == nil {
		return l.Return(vm.Nil)
	}
	if substitute := l.RawGet(metatable, keyMetatable); !substitute.IsNil() {
		return l.Return(substitute)
	}
	return l.Return(metatable.Value())
}

func setMetatable(l *vm.Thread) int {
	t, metatable := vm.TableArg(l, 1), l.Get(2)
	if l.GetTop() < 2 || (!metatable.IsNil() && metatable.Kind() != vm.KindTable) {
		vm.FailArg(l, 2, "nil or table expected")
	}
	if !l.GetMetamethod(t.Value(), keyMetatable).IsNil() {
		vm.Fail(l, "cannot change a protected metatable")
	}
	l.SetMetatable(t, metatable.Table())
	return l.Return(t.Value())
}

func rawEqual(l *vm.Thread) int {
	l.AddCopyWork(len(l.Get(1).Text()))
	return l.Return(vm.Bool(vm.RawEqual(vm.AnyArg(l, 1), vm.AnyArg(l, 2))))
}

func rawGet(l *vm.Thread) int { return l.Return(l.RawGet(vm.TableArg(l, 1), vm.AnyArg(l, 2))) }

func rawSet(l *vm.Thread) int {
	l.RawSet(vm.TableArg(l, 1), vm.AnyArg(l, 2), vm.AnyArg(l, 3))
	return l.Return(l.Get(1))
}

func pairs(l *vm.Thread) int {
	return l.ReturnAll(vm.NextFunction.Value(), vm.TableArg(l, 1).Value(), vm.Nil)
}

func ipairs(l *vm.Thread) int {
	return l.ReturnAll(vm.IpairsIterator.Value(), vm.TableArg(l, 1).Value(), vm.Int(0))
}

func selectArgs(l *vm.Thread) int {
	top := l.GetTop()
	if strings.HasPrefix(l.Get(1).Text(), "#") {
		return l.Return(vm.Int(top - 1))
	}
	i := min(vm.IntArg(l, 1), top)
	if i < 0 {
		i += top
	}
	if i < 1 {
		vm.FailArg(l, 1, "index out of range")
	}
	return top - i
}

func unpack(l *vm.Thread) int {
	t := vm.TableArg(l, 1)
	first, last := vm.Optional(l, 2, vm.IntArg, 1), vm.Optional(l, 3, vm.IntArg, l.GetLength(t))
	n := max(last-first+1, 0)
	checkResultCount(l, n, "too many results to unpack")
	for i := range n {
		l.Push(l.GetInt(t, first+i))
	}
	return n
}

func toNumber(l *vm.Thread) int {
	var f float64
	var ok bool
	if base := vm.Optional(l, 2, vm.IntArg, 10); base != 10 {
		digits := vm.StringArg(l, 1)
		if base < 2 || base > 36 {
			vm.FailArg(l, 2, "base out of range")
		}
		l.AddWork(len(digits))
		f, ok = parseUnsigned(digits, base)
	} else {
		f, ok = l.ToNumber(vm.AnyArg(l, 1))
	}
	if !ok {
		return l.Return(vm.Nil)
	}
	return l.Return(vm.Number(f))
}

// parseUnsigned accepts what C's strtoul does.
func parseUnsigned(s string, base int) (float64, bool) {
	s, negative := strings.CutPrefix(strings.Trim(vm.TrimAtNUL(s), vm.Spaces), "-")
	if !negative {
		s = strings.TrimPrefix(s, "+")
	}
	if base == 16 && len(s) > 2 && strings.EqualFold(s[:2], "0x") {
		s = s[2:]
	}
	n, err := strconv.ParseUint(s, base, 64)
	if errors.Is(err, strconv.ErrRange) {
		return math.MaxUint64, true
	}
	if negative {
		n = -n
	}
	return float64(n), err == nil
}

func toString(l *vm.Thread) int { return l.Return(l.Display(vm.AnyArg(l, 1))) }

func typeName(l *vm.Thread) int { return l.Return(vm.String(vm.AnyArg(l, 1).Kind().String())) }

func loadString(l *vm.Thread) int {
	source := vm.StringArg(l, 1)
	return loadChunk(l, source, vm.Optional(l, 2, vm.StringArg, source))
}

func load(l *vm.Thread) int {
	name, reader := vm.Optional(l, 2, vm.StringArg, "=(load)"), vm.FunctionArg(l, 1)
	var source []byte
	for {
		l.SetTop(0)
		l.Push(reader.Value())
		l.HoldMemory(len(source))
		err := l.ProtectedCall(0)
		if l.HoldMemory(-len(source)); err != nil {
			return l.ReturnAll(vm.Nil, err.Value)
		}
		piece, ok := l.ToString(l.Get(1))
		if !ok && !l.Get(1).IsNil() {
			return l.ReturnAll(vm.Nil, l.CopyString(l.FormatPosition(1)+"reader function must return a string"))
		}
		if piece == "" {
			return loadChunk(l, string(source), name)
		}
		source = l.Append(source, piece)
	}
}

func loadChunk(l *vm.Thread, source, name string) int {
	const workPerByte = 16
	l.AddWork(workPerByte * len(source))
	prototype, err := compile.Compile(l.Machine, source, name)
	if err != nil {
		return l.ReturnAll(vm.Nil, l.CopyString(err.Error()))
	}
	l.Allocate(prototype.Chunk.Size)
	return l.Return(l.NewClosure(prototype).Value())
}

// collectGarbage only updates the count of allocated bytes: a script must not trigger Go's collector.
func collectGarbage(l *vm.Thread) int {
	switch option := vm.Optional(l, 1, vm.StringArg, "collect"); option {
	case "count":
		return l.Return(vm.Number(float64(l.GetAllocatedBytes()) / 1024))
	case "collect":
		l.MeasureMemory()
	case "step":
		return l.Return(vm.False)
	case "setpause", "setstepmul":
		return l.Return(vm.Int(200))
	case "stop", "restart":
	default:
		vm.FailArg(l, 1, "invalid option '"+option+"'")
	}
	return l.Return(vm.Int(0))
}

func gcInfo(l *vm.Thread) int { return l.Return(vm.Int(l.GetAllocatedBytes() >> 10)) }
