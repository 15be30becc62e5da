package vm

import (
	"math"
	"unsafe" // only in this file: a Value is two words and boxes nothing
)

// A Kind is a Lua type.
type Kind uint8

// The kinds of values.
const (
	KindNil Kind = iota
	KindBool
	KindString
	KindTable
	KindFunction
	KindThread
	KindUserdata
	KindNumber
)

var kindNames = [...]string{"nil", "boolean", "string", "table", "function", "thread", "userdata", "number"}

func (k Kind) String() string { return kindNames[k] }

// A Value is a Lua value; the zero Value is nil. The operator == compares
// representations, so strings and numbers need RawEqual.
//
// A number has pointer == &numberTag and its float64 in bits. Any other value has its
// Kind in the low bits. A string also has its length there, and its hash once that is known.
type Value struct {
	pointer unsafe.Pointer
	bits    uint64
}

const (
	kindMask    = 7
	hashedFlag  = 8
	hashShift   = 4
	lengthShift = 32

	maxStringLength = 1<<31 - 1
)

var numberTag byte

// The values without a payload. Null is the only userdata that scripts see.
var (
	Nil   = Value{}
	False = Bool(false)
	True  = Bool(true)
	Null  = Value{bits: uint64(KindUserdata)}

	tombstone = Value{bits: uint64(KindUserdata) | 1<<hashShift} // replaces a deleted key that is unreachable
)

// Bool returns b as a value.
func Bool(b bool) Value {
	if b {
		return Value{bits: uint64(KindBool) | 1<<hashShift}
	}
	return Value{bits: uint64(KindBool)}
}

// Number returns f as a value.
func Number(f float64) Value { return Value{unsafe.Pointer(&numberTag), math.Float64bits(f)} }

// Int returns n as a value.
func Int[T int | int64](n T) Value { return Number(float64(n)) }

// String returns s as a value without copying it or counting its memory. See Machine.NewString.
func String(s string) Value {
	if s == "" {
		return Value{bits: uint64(KindString)}
	}
	return Value{unsafe.Pointer(unsafe.StringData(s)), uint64(len(s))<<lengthShift | uint64(KindString)}
}

// viewString returns a string that shares the memory of b, which must not change while the string is in use.
func viewString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Value returns t as a value.
func (t *Table) Value() Value { return Value{unsafe.Pointer(t), uint64(KindTable)} }

// Value returns f as a value.
func (f *Function) Value() Value { return Value{unsafe.Pointer(f), uint64(KindFunction)} }

// Value returns t as a value.
func (t *Thread) Value() Value { return Value{unsafe.Pointer(t), uint64(KindThread)} }

// Kind returns the type of v.
func (v Value) Kind() Kind {
	if v.IsNumber() {
		return KindNumber
	}
	return Kind(v.bits & kindMask)
}

// IsNil reports whether v is nil.
func (v Value) IsNil() bool { return v.bits == 0 && v.pointer == nil }

// IsTruthy reports whether v is neither nil nor false.
func (v Value) IsTruthy() bool { return v.pointer != nil || v.bits > uint64(KindBool) }

// IsNumber reports whether v is a number.
func (v Value) IsNumber() bool { return v.pointer == unsafe.Pointer(&numberTag) }

// IsString reports whether v is a string.
func (v Value) IsString() bool { return v.bits&kindMask == uint64(KindString) && !v.IsNumber() }

// Float returns the number in v. The result is meaningless for other kinds.
func (v Value) Float() float64 { return math.Float64frombits(v.bits) }

// setNumber skips the write barrier if v is a number already.
func (v *Value) setNumber(f float64) {
	if v.bits = math.Float64bits(f); !v.IsNumber() {
		v.pointer = unsafe.Pointer(&numberTag)
	}
}

// Text returns the string in v, or "" for other kinds. The result is valid
// until Machine.Reset; a caller that keeps it longer must clone it.
func (v Value) Text() string {
	if !v.IsString() {
		return ""
	}
	return unsafe.String((*byte)(v.pointer), v.bits>>lengthShift)
}

func (v Value) getObject(kind Kind) unsafe.Pointer {
	if v.bits != uint64(kind) || v.IsNumber() {
		return nil
	}
	return v.pointer
}

// Table returns the table in v, or nil.
func (v Value) Table() *Table { return (*Table)(v.getObject(KindTable)) }

// Function returns the function in v, or nil.
func (v Value) Function() *Function { return (*Function)(v.getObject(KindFunction)) }

// Thread returns the coroutine in v, or nil.
func (v Value) Thread() *Thread { return (*Thread)(v.getObject(KindThread)) }

// getStringData returns the address that identifies the bytes of a string.
func (v Value) getStringData() *byte { return (*byte)(v.pointer) }

// RawEqual is rawequal.
func RawEqual(a, b Value) bool {
	switch {
	case a.IsNumber():
		return b.IsNumber() && a.Float() == b.Float()
	case a.IsString():
		return b.IsString() && a.Text() == b.Text()
	}
	return a == b
}

// Key returns s as a value with its hash precomputed, for repeated table lookups.
func Key(s string) Value { return String(s).withHash() }

func (v Value) withHash() Value {
	v.bits |= uint64(hashString(v.Text())<<hashShift) | hashedFlag
	return v
}

func (v Value) getHash() uint32 { return uint32(v.bits) >> hashShift }
