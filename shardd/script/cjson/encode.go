package cjson

import (
	"fmt"
	"math"

	"sluice/shardd/script/vm"
)

const maxScalarLength = 64 // of a number or a literal, with the punctuation around it

type encoder struct {
	*Settings
	l   *vm.Thread
	buf []byte
}

func (s *Settings) encode(l *vm.Thread) int {
	expectOneArg(l)
	e := encoder{s, l, l.TakeBuffer()}
	e.value(l.Get(1), 1)
	return l.Return(l.FinishBuffer(e.buf))
}

func (e *encoder) refuse(v vm.Value, why string) {
	vm.Fail(e.l, "Cannot serialise %s: %s", v.Kind(), why)
}

func (e *encoder) value(v vm.Value, depth int) {
	e.l.AddWork(8)
	switch e.buf = e.l.Grow(e.buf, maxScalarLength); v.Kind() {
	case vm.KindString:
		e.string(v.Text())
	case vm.KindNumber:
		e.number(v.Float())
	case vm.KindBool:
		e.buf = append(e.buf, v.String()...)
	case vm.KindNil, vm.KindUserdata:
		e.buf = append(e.buf, "null"...)
	case vm.KindTable:
		if depth > min(e.encodeDepth, maxDepth) {
			vm.Fail(e.l, "Cannot serialise, excessive nesting (%d)", depth)
		}
		if n := e.arrayLength(v.Table()); n > 0 {
			e.array(v.Table(), n, depth)
		} else {
			e.object(v.Table(), depth)
		}
	default:
		e.refuse(v, "type not supported")
	}
}

var escapes = func() (table [256]string) {
	for c := range ' ' {
		table[c] = fmt.Sprintf(`\u%04x`, c)
	}
	table[0x7f] = `\u007f`
	for i := range len(escaped) {
		table[escaped[i]] = `\` + escapeLetters[i:i+1]
	}
	return table
}()

const (
	escaped       = "\"\\/\b\f\n\r\t"
	escapeLetters = `"\/bfnrt`
)

func (e *encoder) string(s string) {
	e.buf = append(e.buf, '"')
	e.l.AddWork(len(s) / 2)
	copied := 0
	for i := range len(s) {
		if escape := escapes[s[i]]; escape != "" {
			e.buf = e.l.Append(e.l.Append(e.buf, s[copied:i]), escape)
			copied = i + 1
		}
	}
	e.buf = append(e.l.Append(e.buf, s[copied:]), '"')
}

func (e *encoder) number(f float64) {
	switch finite := math.Abs(f) <= math.MaxFloat64; {
	case !finite && e.encodeInvalid == off:
		e.refuse(vm.Number(f), "must not be NaN or Inf")
	case !finite && e.encodeInvalid == asNull:
		e.buf = append(e.buf, "null"...)
	case math.IsNaN(f):
		e.buf = append(e.buf, "nan"...)
	case e.precision == 14:
		e.buf = e.l.AppendNumber(e.buf, f)
	default:
		e.buf = vm.AppendFloat(e.buf, f, 'g', e.precision)
	}
}

// arrayLength returns at most 0 for a table that becomes an object.
func (e *encoder) arrayLength(t *vm.Table) int {
	largest, count := 0, 0
	for key := range e.l.Pairs(t) {
		n := key.Float()
		if !key.IsNumber() || n < 1 || n != math.Trunc(n) {
			return 0
		}
		if count++; n > math.MaxInt32 {
			largest = math.MinInt32 // the result of C's conversion to int on amd64
		} else {
			largest = max(largest, int(n))
		}
	}
	if e.sparseRatio > 0 && largest > count*e.sparseRatio && largest > e.sparseSafe {
		if e.convertSparse == off {
			e.refuse(t.Value(), "excessively sparse array")
		}
		return 0
	}
	return largest
}

func (e *encoder) array(t *vm.Table, n, depth int) {
	e.buf = append(e.buf, '[')
	for i := 1; i <= n; i++ {
		e.value(e.l.GetInt(t, i), depth+1)
		e.buf = append(e.buf, ',')
	}
	e.buf[len(e.buf)-1] = ']'
}

func (e *encoder) object(t *vm.Table, depth int) {
	e.buf = append(e.buf, '{')
	start := len(e.buf)
	for key, v := range e.l.Pairs(t) {
		if len(e.buf) > start {
			e.buf = append(e.buf, ',')
		}
		switch {
		case key.IsString():
			e.string(key.Text())
		case key.IsNumber():
			e.buf = append(e.buf, '"')
			e.number(key.Float())
			e.buf = append(e.buf, '"')
		default:
			e.refuse(key, "table key must be a number or string")
		}
		e.buf = append(e.buf, ':')
		e.value(v, depth+1)
	}
	e.buf = append(e.buf, '}')
}
