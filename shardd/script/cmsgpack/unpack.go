package cmsgpack

import (
	"math"

	"sluice/shardd/script/vm"
)

const (
	maxUnpackDepth = 4000
	tooMany        = "stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)"
)

type unpacker struct {
	l    *vm.Thread
	rest string
}

func unpackAll(l *vm.Thread) int { return unpack(l, 0, 0) }

func unpackOne(l *vm.Thread) int { return unpack(l, 1, vm.Optional(l, 2, vm.IntArg, 0)) }

func unpackLimit(l *vm.Thread) int {
	return unpack(l, vm.IntArg(l, 2), vm.Optional(l, 3, vm.IntArg, 0))
}

// unpack returns every value if limit and offset are 0. Otherwise the next offset, or -1, comes first.
func unpack(l *vm.Thread, limit, offset int) int {
	data := vm.StringArg(l, 1)
	if offset < 0 || limit < 0 {
		vm.Fail(l, "Invalid request to unpack with offset of %d and limit of %d.", offset, len(data))
	}
	if offset > len(data) {
		vm.Fail(l, "Start offset %d greater than input length %d.", offset, len(data))
	}
	u, all := unpacker{l, data[offset:]}, limit == 0 && offset == 0
	l.SetTop(1)
	for n := 0; u.rest != "" && (all || n < limit); n++ {
		if l.GetTop() >= vm.MaxResults {
			vm.Fail(l, tooMany)
		}
		l.Push(u.value(0))
	}
	if all {
		return l.GetTop() - 1
	}
	if offset = len(data) - len(u.rest); u.rest == "" {
		offset = -1
	}
	l.Replace(1, vm.Int(offset))
	return l.GetTop()
}

func (u *unpacker) take(n int) (taken string) {
	if n > len(u.rest) {
		vm.Fail(u.l, "Missing bytes in input.")
	}
	taken, u.rest = u.rest[:n], u.rest[n:]
	return taken
}

func (u *unpacker) unsigned(size int) (n uint64) {
	for _, c := range []byte(u.take(size)) {
		n = n<<8 | uint64(c)
	}
	return n
}

func (u *unpacker) value(depth int) vm.Value {
	if u.l.AddWork(8); depth > maxUnpackDepth {
		vm.Fail(u.l, "stack overflow (in function mp_decode_to_lua_array)")
	}
	switch tag := int(u.take(1)[0]); {
	case tag < fixMap || tag >= fixNegative:
		return vm.Int(int(int8(tag)))
	case tag < fixArray:
		return u.pairs(tag-fixMap, depth)
	case tag < fixString:
		return u.array(tag-fixArray, depth)
	case tag < tagNil:
		return u.l.CopyString(u.take(tag - fixString))
	case tag >= tagMap16:
		return u.pairs(int(u.unsigned(2<<(tag-tagMap16))), depth)
	case tag >= tagArray16:
		return u.array(int(u.unsigned(2<<(tag-tagArray16))), depth)
	case tag >= tagString8:
		return u.l.CopyString(u.take(int(u.unsigned(1 << (tag - tagString8)))))
	default:
		return u.scalar(tag)
	}
}

func (u *unpacker) scalar(tag int) vm.Value {
	switch {
	case tag == tagNil:
		return vm.Nil
	case tag == tagFalse || tag == tagTrue:
		return vm.Bool(tag == tagTrue)
	case tag == tagFloat32:
		return vm.Number(float64(math.Float32frombits(uint32(u.unsigned(4)))))
	case tag == tagFloat64:
		return vm.Number(math.Float64frombits(u.unsigned(8)))
	case tag >= tagUint8 && tag < tagInt8:
		return vm.Int(int64(u.unsigned(1 << (tag - tagUint8))))
	case tag >= tagInt8 && tag < tagInt8+4:
		size := 1 << (tag - tagInt8)
		unused := 64 - 8*size
		return vm.Int(int64(u.unsigned(size)<<unused) >> unused)
	}
	vm.Fail(u.l, "Bad data format in input.")
	return vm.Nil
}

func (u *unpacker) array(n, depth int) vm.Value {
	t := u.l.PushNewTable()
	for i := range n {
		u.l.SetInt(t, i+1, u.value(depth+1))
	}
	return u.l.Pop()
}

func (u *unpacker) pairs(n, depth int) vm.Value {
	t := u.l.PushNewTable()
	for range n {
		u.l.Push(u.value(depth + 1))
		v := u.value(depth + 1)
		u.l.RawSet(t, u.l.Pop(), v)
	}
	return u.l.Pop()
}
