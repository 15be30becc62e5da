package vm

import (
	"math"
	"runtime"
	"strings"
	"testing"
)

func TestValuesKeepKindAndPayload(t *testing.T) {
	m := New(Config{})
	table, function := m.NewTable(0, 0), m.NewClosure(&Prototype{})
	thread := m.NewCoroutine(function)
	samples := []struct {
		value Value
		kind  Kind
	}{
		{Nil, KindNil}, {False, KindBool}, {True, KindBool}, {Null, KindUserdata}, {String(""), KindString}, {Key("text"), KindString},
		{table.Value(), KindTable}, {function.Value(), KindFunction}, {thread.Value(), KindThread},
	}
	for i, s := range samples {
		v := s.value
		if v.Kind() != s.kind || v.IsNil() != (i == 0) || v.IsTruthy() != (i > 1) || v.IsNumber() ||
			(v.Table() == table) != (s.kind == KindTable) || (v.Function() == function) != (s.kind == KindFunction) || (v.Thread() == thread) != (s.kind == KindThread) {
			t.Errorf("%s has kind %s, expected %s", v, v.Kind(), s.kind)
		}
		for j, other := range samples {
			if RawEqual(v, other.value) != (i == j) {
				t.Errorf("RawEqual(%s, %s) = %v", v, other.value, i != j)
			}
		}

		// A number with the same bits must not be taken for that value.
		n := Number(math.Float64frombits(v.bits))
		if n.Kind() != KindNumber || !n.IsTruthy() || n.IsNil() || n.IsString() || n.Text() != "" ||
			n.Table() != nil || n.Function() != nil || n.Thread() != nil || RawEqual(n, v) || RawEqual(v, n) {
			t.Errorf("the number with the bits of %s has kind %s", v, n.Kind())
		}
		if i > 0 {
			m.RawSet(table, n, True)
			if !m.RawGet(table, v).IsNil() {
				t.Errorf("the key %s finds the number with its bits", v)
			}
		}
	}
}

func TestValueKeepsStringAlive(t *testing.T) {
	const length = 1 << 16
	v := String(strings.Repeat("a", length))
	for range 3 {
		runtime.GC()
		runtime.KeepAlive(strings.Repeat("b", length))
	}
	if expected := strings.Repeat("a", length); v.Text() != expected || !RawEqual(v, Key(expected)) {
		t.Error("the string has changed")
	}
}
