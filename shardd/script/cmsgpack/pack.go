// Package cmsgpack is the MessagePack library that Redis offers to scripts,
// with the same output and errors. It allocates by what the input holds, never by what it announces.
package cmsgpack

import (
	"encoding/binary"
	"math"

	"sluice/shardd/script/vm"
)

// The first bytes of MessagePack's formats. Each wider format follows the one named.
const (
	fixMap      = 0x80
	fixArray    = 0x90
	fixString   = 0xa0
	tagNil      = 0xc0
	tagFalse    = 0xc2
	tagTrue     = 0xc3
	tagFloat32  = 0xca
	tagFloat64  = 0xcb
	tagUint8    = 0xcc
	tagInt8     = 0xd0
	tagString8  = 0xd9
	tagArray16  = 0xdc
	tagMap16    = 0xde
	fixNegative = 0xe0
)

// maxPackDepth is where tables become nil, which also ends cycles.
const maxPackDepth = 16

// New returns the library.
func New(m *vm.Machine) *vm.Table {
	t := m.NewLibrary(map[string]vm.Native{"pack": pack, "unpack": unpackAll, "unpack_one": unpackOne, "unpack_limit": unpackLimit})
	m.SetField(t, "_NAME", vm.String("cmsgpack"))
	m.SetField(t, "_VERSION", vm.String("lua-cmsgpack 0.4.0"))
	return t
}

type packer struct {
	machine *vm.Machine
	buf     []byte
}

func pack(l *vm.Thread) int {
	if l.GetTop() == 0 {
		vm.FailArg(l, 0, "MessagePack pack needs input.")
	}
	p := packer{l.Machine, l.TakeBuffer()}
	for i := range l.GetTop() {
		p.value(l.Get(i+1), 0)
	}
	return l.Return(l.FinishBuffer(p.buf))
}

func (p *packer) value(v vm.Value, depth int) {
	const maxHeaderLength = 9
	p.machine.AddWork(8)
	switch p.buf = p.machine.Grow(p.buf, maxHeaderLength); v.Kind() {
	case vm.KindString:
		p.length(len(v.Text()), fixString, 32, tagString8, 1)
		p.buf = p.machine.Append(p.buf, v.Text())
	case vm.KindNumber:
		p.number(v.Float())
	case vm.KindBool:
		if p.buf = append(p.buf, tagFalse); v.IsTruthy() {
			p.buf[len(p.buf)-1] = tagTrue
		}
	case vm.KindTable:
		p.table(v.Table(), depth)
	default:
		p.buf = append(p.buf, tagNil)
	}
}

// tagged appends a tag and the last bytes of n.
func (p *packer) tagged(tag byte, n uint64, size int) {
	var bytes [8]byte
	binary.BigEndian.PutUint64(bytes[:], n)
	p.buf = append(append(p.buf, tag), bytes[8-size:]...)
}

// narrowest appends n in the first format, from the one of the given size on, whose bits hold magnitude.
func (p *packer) narrowest(tag byte, size int, n, magnitude uint64) {
	for size < 8 && magnitude>>(8*size) != 0 {
		tag, size = tag+1, 2*size
	}
	p.tagged(tag, n, size)
}

func (p *packer) length(n int, fix byte, fixLimit int, tag byte, size int) {
	if n < fixLimit {
		p.buf = append(p.buf, fix|byte(n))
	} else {
		p.narrowest(tag, size, uint64(n), uint64(n))
	}
}

func (p *packer) number(f float64) {
	switch n := vm.Truncate(f); {
	case float64(n) != f && float64(float32(f)) == f:
		p.tagged(tagFloat32, uint64(math.Float32bits(float32(f))), 4)
	case float64(n) != f:
		p.tagged(tagFloat64, math.Float64bits(f), 8)
	case n >= -32 && n < 128:
		p.buf = append(p.buf, byte(n))
	case n > 0:
		p.narrowest(tagUint8, 1, uint64(n), uint64(n))
	default:
		p.narrowest(tagInt8, 1, uint64(n), uint64(^n)<<1)
	}
}

func (p *packer) table(t *vm.Table, depth int) {
	if depth == maxPackDepth {
		p.buf = append(p.buf, tagNil)
		return
	}
	if length, isArray := p.measureTable(t); isArray {
		p.length(length, fixArray, 16, tagArray16, 2)
		for i := range length {
			p.value(p.machine.GetInt(t, i+1), depth+1)
		}
	} else {
		p.length(length, fixMap, 16, tagMap16, 2)
		for key, v := range p.machine.Pairs(t) {
			p.value(key, depth+1)
			p.value(v, depth+1)
		}
	}
}

// measureTable returns the number of keys in t, and whether they are exactly the integers from 1 up.
func (p *packer) measureTable(t *vm.Table) (keyCount int, isArray bool) {
	largest, hasOnlyIndexes := 0.0, true
	for key := range p.machine.Pairs(t) {
		keyCount++
		hasOnlyIndexes = hasOnlyIndexes && key.IsNumber() && key.Float() >= 1 && key.Float() == math.Trunc(key.Float())
		largest = max(largest, key.Float())
	}
	return keyCount, hasOnlyIndexes && largest == float64(keyCount)
}
