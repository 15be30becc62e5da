// Package cjson is the JSON library that Redis offers to scripts, with the same
// output and errors. Its settings last for one script.
package cjson

import (
	"math"
	"slices"
	"strconv"

	"sluice/shardd/script/vm"
)

// maxDepth holds whatever a script sets: nesting uses Go's stack.
const maxDepth = 4000

// Settings are those of one instance of the library.
type Settings struct {
	encodeDepth, decodeDepth     int
	precision                    int
	encodeInvalid, decodeInvalid int // numbers that JSON lacks: off, on or null
	keepBuffer                   int // only reported

	convertSparse           int // to objects
	sparseRatio, sparseSafe int
}

const (
	off = iota
	on
	asNull
)

// Reset restores the defaults.
func (s *Settings) Reset() {
	*s = Settings{encodeDepth: 1000, decodeDepth: 1000, precision: 14, decodeInvalid: on, keepBuffer: on, sparseRatio: 2, sparseSafe: 10}
}

// New returns an instance of the library.
func New(m *vm.Machine) (*vm.Table, *Settings) {
	s := &Settings{}
	s.Reset()
	t := m.NewLibrary(map[string]vm.Native{
		"encode": s.encode, "decode": s.decode,
		"encode_max_depth":        configure(integer(&s.encodeDepth, 1, math.MaxInt32)),
		"decode_max_depth":        configure(integer(&s.decodeDepth, 1, math.MaxInt32)),
		"encode_number_precision": configure(integer(&s.precision, 1, 14)),
		"encode_keep_buffer":      configure(choice(&s.keepBuffer, on)),
		"encode_invalid_numbers":  configure(choice(&s.encodeInvalid, asNull)),
		"decode_invalid_numbers":  configure(choice(&s.decodeInvalid, on)),
		"encode_sparse_array": configure(choice(&s.convertSparse, on),
			integer(&s.sparseRatio, 0, math.MaxInt32), integer(&s.sparseSafe, 0, math.MaxInt32)),
		"new": func(l *vm.Thread) int {
			another, _ := New(l.Machine)
			return l.Return(another.Value())
		},
	})
	m.SetField(t, "null", vm.Null)
	m.SetField(t, "_NAME", vm.String("cjson"))
	m.SetField(t, "_VERSION", vm.String("2.1.0"))
	return t, s
}

// A setting takes the nth argument unless that is nil, and returns its value.
type setting func(l *vm.Thread, n int) vm.Value

func configure(settings ...setting) vm.Native {
	return func(l *vm.Thread) int {
		if l.GetTop() > len(settings) {
			vm.FailArg(l, len(settings)+1, "found too many arguments")
		}
		l.SetTop(len(settings))
		for i, s := range settings {
			l.Push(s(l, i+1))
		}
		return len(settings)
	}
}

func integer(value *int, least, most int) setting {
	return func(l *vm.Thread, n int) vm.Value {
		requested := vm.Optional(l, n, vm.IntArg, *value)
		if requested < least || requested > most {
			vm.FailArg(l, 1, "expected integer between "+strconv.Itoa(least)+" and "+strconv.Itoa(most))
		}
		*value = requested
		return vm.Int(requested)
	}
}

func choice(value *int, last int) setting {
	names := []string{off: "off", on: "on", asNull: "null"}[:last+1]
	return func(l *vm.Thread, n int) vm.Value {
		switch l.Get(n) {
		case vm.Nil:
		case vm.False:
			*value = off
		case vm.True:
			*value = on
		default:
			name := vm.StringArg(l, n)
			if !slices.Contains(names, name) {
				vm.FailArg(l, n, "invalid option '"+name+"'")
			}
			*value = slices.Index(names, name)
		}
		if *value == asNull {
			return vm.String(names[asNull])
		}
		return vm.Bool(*value == on)
	}
}

func expectOneArg(l *vm.Thread) {
	if l.GetTop() != 1 {
		vm.FailArg(l, 1, "expected 1 argument")
	}
}
