package lib

import (
	"math"
	"slices"
	"strings"

	"sluice/shardd/script/vm"
)

func newStringLibrary(m *vm.Machine) *vm.Table {
	return m.NewLibrary(functions{
		"len":  func(l *vm.Thread) int { return l.Return(vm.Int(len(vm.StringArg(l, 1)))) },
		"byte": bytesOf, "char": char, "dump": dump, "format": format, "rep": rep, "sub": sub,
		"find": find, "match": match, "gmatch": gmatch, "gfind": gmatch, "gsub": gsub,
		"lower":   transform(func(b []byte) { flipCase(b, 'A') }),
		"upper":   transform(func(b []byte) { flipCase(b, 'a') }),
		"reverse": transform(slices.Reverse[[]byte]),
	})
}

// position resolves a place in a string that may count from its end.
func position(at, length int) int {
	if at < 0 {
		return max(at+length+1, 0)
	}
	return at
}

func substring(s string, first, last int) string {
	first, last = max(position(first, len(s)), 1), min(position(last, len(s)), len(s))
	if first > last {
		return ""
	}
	return s[first-1 : last]
}

func sub(l *vm.Thread) int {
	return l.Return(l.CopyString(substring(vm.StringArg(l, 1), vm.LongArg(l, 2), vm.Optional(l, 3, vm.LongArg, -1))))
}

func bytesOf(l *vm.Thread) int {
	s, first := vm.StringArg(l, 1), vm.Optional(l, 2, vm.LongArg, 1)
	s = substring(s, first, vm.Optional(l, 3, vm.LongArg, first))
	checkResultCount(l, len(s), "stack overflow (string slice too long)")
	for i := range len(s) {
		l.Push(vm.Int(int(s[i])))
	}
	return len(s)
}

func char(l *vm.Thread) int {
	buf := l.TakeBuffer()
	for i := range l.GetTop() {
		c := vm.IntArg(l, i+1)
		if c < 0 || c > math.MaxUint8 {
			vm.FailArg(l, i+1, "invalid value")
		}
		buf = append(buf, byte(c))
	}
	return l.Return(l.FinishBuffer(buf))
}

func dump(l *vm.Thread) int {
	vm.FunctionArg(l, 1)
	vm.Fail(l, "unable to dump given function")
	return 0
}

func rep(l *vm.Thread) int {
	s, n := vm.StringArg(l, 1), max(vm.IntArg(l, 2), 0)
	l.Allocate(len(s) * n)
	return l.Return(vm.String(strings.Repeat(s, n)))
}

// transform makes a function that returns a changed copy of a string.
func transform(change func([]byte)) vm.Native {
	return func(l *vm.Thread) int {
		buf := l.Append(l.TakeBuffer(), vm.StringArg(l, 1))
		l.AddWork(len(buf) / 2)
		change(buf)
		return l.Return(l.FinishBuffer(buf))
	}
}

// flipCase changes the case of the ASCII letters of the alphabet that starts at a.
func flipCase(b []byte, a byte) {
	for i, c := range b {
		if c-a < 26 {
			b[i] ^= 'a' - 'A'
		}
	}
}
