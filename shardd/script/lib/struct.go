package lib

import (
	"math"
	"math/bits"
	"slices"
	"strings"

	"sluice/shardd/script/vm"
)

func newStructLibrary(m *vm.Machine) *vm.Table {
	return m.NewLibrary(functions{"pack": packStruct, "unpack": unpackStruct, "size": structSize})
}

const maxIntegerSize = 32

// A layout reads a format of the struct library, one field at a time.
type layout struct {
	l         *vm.Thread
	rest      string
	bigEndian bool
	alignment int

	kind byte // of the current field
	size int
}

func layoutArg(l *vm.Thread) layout {
	format := vm.StringArg(l, 1)
	l.AddWork(len(format))
	return layout{l: l, rest: vm.TrimAtNUL(format), alignment: 1}
}

func (f *layout) next() bool {
	for f.rest != "" {
		f.l.AddWork(8)
		f.kind, f.rest = f.rest[0], f.rest[1:]
		if f.readSize() {
			return true
		}
		switch f.kind {
		case ' ':
		case '<', '>':
			f.bigEndian = f.kind == '>'
		case '!':
			if f.alignment = f.number(8); bits.OnesCount(uint(f.alignment)) != 1 {
				vm.Fail(f.l, "alignment %d is not a power of 2", f.alignment)
			}
		default:
			vm.FailArg(f.l, 1, "invalid format option '"+string([]byte{f.kind})+"'")
		}
	}
	return false
}

// readSize reports whether the current letter is a field.
func (f *layout) readSize() bool {
	switch f.kind {
	case 's':
		f.size = 0
	case 'b', 'B', 'x':
		f.size = 1
	case 'h', 'H':
		f.size = 2
	case 'f':
		f.size = 4
	case 'l', 'L', 'T', 'd':
		f.size = 8
	case 'c':
		f.size = f.number(1)
	case 'i', 'I':
		if f.size = f.number(4); f.size > maxIntegerSize {
			vm.Fail(f.l, "integral size %d is larger than limit of 32", f.size)
		}
	default:
		return false
	}
	return true
}

func (f *layout) number(otherwise int) int {
	if f.rest == "" || f.rest[0]-'0' > 9 {
		return otherwise
	}
	n := 0
	for ; f.rest != "" && f.rest[0]-'0' <= 9; f.rest = f.rest[1:] {
		if n = n*10 + int(f.rest[0]-'0'); n > math.MaxInt32 {
			vm.Fail(f.l, "integral size overflow")
		}
	}
	return n
}

// padding returns how many bytes go before the field at an offset.
func (f *layout) padding(offset int) int {
	if f.size == 0 || f.kind == 'c' {
		return 0
	}
	size := min(f.size, f.alignment)
	return (size - offset&(size-1)) & (size - 1)
}

func (f *layout) appendBits(buf []byte, x uint64) []byte {
	for range f.size {
		buf, x = append(buf, byte(x)), x>>8
	}
	if f.bigEndian {
		slices.Reverse(buf[len(buf)-f.size:])
	}
	return buf
}

func (f *layout) readBits(data string) (x uint64) {
	for i := range f.size {
		if !f.bigEndian {
			i = f.size - 1 - i
		}
		x = x<<8 | uint64(data[i])
	}
	return x
}

func packStruct(l *vm.Thread) int {
	f := layoutArg(l)
	l.Push(vm.Nil) // a missing argument is reported as nil
	buf := l.TakeBuffer()
	for arg := 2; f.next(); {
		buf = l.Grow(buf, 2*maxIntegerSize)
		if buf = append(buf, make([]byte, f.padding(len(buf)))...); f.kind == 'x' {
			buf = append(buf, 0)
			continue
		}
		buf = f.appendField(buf, arg)
		arg++
	}
	return l.Return(l.FinishBuffer(buf))
}

func (f *layout) appendField(buf []byte, arg int) []byte {
	switch f.kind {
	case 'f':
		return f.appendBits(buf, uint64(math.Float32bits(float32(vm.NumberArg(f.l, arg)))))
	case 'd':
		return f.appendBits(buf, math.Float64bits(vm.NumberArg(f.l, arg)))
	case 's':
		return append(f.l.Append(buf, vm.StringArg(f.l, arg)), 0)
	case 'c':
		s := vm.StringArg(f.l, arg)
		if len(s) < f.size {
			vm.FailArg(f.l, arg+1, "string too short") // Redis is off by one too
		}
		if f.size > 0 {
			s = s[:f.size]
		}
		return f.l.Append(buf, s)
	}
	return f.appendBits(buf, unsigned(vm.NumberArg(f.l, arg)))
}

func unpackStruct(l *vm.Thread) int {
	f, data, at := layoutArg(l), vm.StringArg(l, 2), vm.Optional(l, 3, vm.LongArg, 1)-1
	if at == -1 {
		vm.FailArg(l, 3, "offset must be 1 or greater")
	}
	l.SetTop(2)
	for f.next() {
		if at += f.padding(at); f.kind == 'c' && f.size == 0 {
			f.size = popSize(l)
		}
		if at < 0 || f.size < 0 || f.size > len(data)-at {
			vm.FailArg(l, 2, "data string too short")
		}
		checkResultCount(l, 2, "stack overflow (too many results)")
		f.pushField(data[at:])
		at += f.size
	}
	l.Push(vm.Int(at + 1))
	return l.GetTop() - 2
}

// popSize takes back the last value read, as the size of a "c0" field.
func popSize(l *vm.Thread) int {
	size, ok := l.ToNumber(l.Get(l.GetTop()))
	if !ok || l.GetTop() == 2 {
		vm.Fail(l, "format 'c0' needs a previous size")
	}
	l.Pop()
	return int(vm.Truncate(size))
}

func (f *layout) pushField(data string) {
	switch f.kind {
	case 'x':
	case 'f':
		f.l.Push(vm.Number(float64(math.Float32frombits(uint32(f.readBits(data))))))
	case 'd':
		f.l.Push(vm.Number(math.Float64frombits(f.readBits(data))))
	case 'c':
		f.l.Push(f.l.CopyString(data[:f.size]))
	case 's':
		s, _, ended := strings.Cut(data, "\x00")
		if !ended {
			vm.Fail(f.l, "unfinished string in data")
		}
		f.l.Push(f.l.CopyString(s))
		f.size = len(s) + 1
	case 'b', 'h', 'i', 'l':
		unused := max(64-8*f.size, 0)
		f.l.Push(vm.Int(int64(f.readBits(data)<<unused) >> unused))
	default:
		f.l.Push(vm.Number(float64(f.readBits(data))))
	}
}

func structSize(l *vm.Thread) int {
	size := 0
	for f := layoutArg(l); f.next(); size += f.padding(size) + f.size {
		if f.kind == 's' {
			vm.FailArg(l, 1, "option 's' has no fixed size")
		}
		if f.kind == 'c' && f.size == 0 {
			vm.FailArg(l, 1, "option 'c0' has no fixed size")
		}
	}
	return l.Return(vm.Int(size))
}
