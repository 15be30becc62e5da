package lib

import (
	"sluice/shardd/script/vm"
)

func newTableLibrary(m *vm.Machine) *vm.Table {
	return m.NewLibrary(functions{
		"getn":   func(l *vm.Thread) int { return l.Return(vm.Int(l.GetLength(vm.TableArg(l, 1)))) },
		"concat": concat, "foreach": forEach, "foreachi": forEachElement, "insert": insert,
		"maxn": maxN, "remove": remove, "setn": setN, "sort": sortTable,
	})
}

func concat(l *vm.Thread) int {
	separator, t := vm.Optional(l, 2, vm.StringArg, ""), vm.TableArg(l, 1)
	first, last := vm.Optional(l, 3, vm.IntArg, 1), vm.Optional(l, 4, vm.IntArg, l.GetLength(t))
	buf := l.TakeBuffer()
	for i := first; i <= last; i++ {
		switch v := l.GetInt(t, i); {
		case v.IsString():
			buf = l.Append(buf, v.Text())
		case v.IsNumber():
			buf = l.AppendNumber(buf, v.Float())
		default:
			vm.Fail(l, "invalid value (%s) at index %d in table for 'concat'", v.Kind(), i)
		}
		if l.AddWork(4); i < last {
			buf = l.Append(buf, separator)
		}
	}
	return l.Return(l.FinishBuffer(buf))
}

func forEach(l *vm.Thread) int {
	t, f := vm.TableArg(l, 1), vm.FunctionArg(l, 2)
	for key, v := range l.Pairs(t) {
		if result := l.CallFunction(f.Value(), key, v); !result.IsNil() {
			return l.Return(result)
		}
	}
	return 0
}

func forEachElement(l *vm.Thread) int {
	t, f := vm.TableArg(l, 1), vm.FunctionArg(l, 2)
	for i := range l.GetLength(t) {
		if result := l.CallFunction(f.Value(), vm.Int(i+1), l.GetInt(t, i+1)); !result.IsNil() {
			return l.Return(result)
		}
	}
	return 0
}

func insert(l *vm.Thread) int {
	t := vm.TableArg(l, 1)
	end := l.GetLength(t) + 1
	at := end
	switch l.GetTop() {
	case 2:
	case 3:
		at = vm.IntArg(l, 2)
	default:
		vm.Fail(l, "wrong number of arguments to 'insert'")
	}
	if elements := t.GetElements(); at >= 1 && at < end && end <= len(elements) {
		l.AddWork((end - at) / 4)
		copy(elements[at:end], elements[at-1:])
	} else {
		for i := end; i > at; i-- {
			l.AddWork(4)
			l.SetInt(t, i, l.GetInt(t, i-1))
		}
	}
	l.SetInt(t, at, l.Get(l.GetTop()))
	return 0
}

func remove(l *vm.Thread) int {
	t := vm.TableArg(l, 1)
	last := l.GetLength(t)
	at := vm.Optional(l, 2, vm.IntArg, last)
	if at < 1 || at > last {
		return 0
	}
	removed := l.GetInt(t, at)
	if elements := t.GetElements(); last <= len(elements) {
		l.AddWork((last - at) / 4)
		copy(elements[at-1:], elements[at:last])
	} else {
		for i := at; i < last; i++ {
			l.AddWork(4)
			l.SetInt(t, i, l.GetInt(t, i+1))
		}
	}
	l.SetInt(t, last, vm.Nil)
	return l.Return(removed)
}

func maxN(l *vm.Thread) int {
	var largest float64
	for key := range l.Pairs(vm.TableArg(l, 1)) {
		if key.IsNumber() {
			largest = max(largest, key.Float())
		}
	}
	return l.Return(vm.Number(largest))
}

func setN(l *vm.Thread) int {
	vm.TableArg(l, 1)
	vm.Fail(l, "'setn' is obsolete")
	return 0
}

func sortTable(l *vm.Thread) int {
	s := sorter{l, vm.TableArg(l, 1), vm.Optional(l, 2, vm.FunctionArg, nil)}
	s.sort(1, l.GetLength(s.table))
	return 0
}

// A sorter makes the comparisons and swaps that Lua's quicksort does, so equal elements end up in the same order.
type sorter struct {
	l     *vm.Thread
	table *vm.Table
	order *vm.Function
}

func (s *sorter) at(i int) vm.Value { return s.l.GetInt(s.table, i) }

func (s *sorter) less(a, b vm.Value) bool {
	if s.order != nil {
		return s.l.CallFunction(s.order.Value(), a, b).IsTruthy()
	}
	s.l.AddWork(4)
	return s.l.IsLess(a, b)
}

func (s *sorter) swap(i, j int) {
	a, b := s.at(i), s.at(j)
	s.l.SetInt(s.table, i, b)
	s.l.SetInt(s.table, j, a)
}

// arrange swaps two elements if the later is less.
func (s *sorter) arrange(i, j int) bool {
	wrong := s.less(s.at(j), s.at(i))
	if wrong {
		s.swap(i, j)
	}
	return wrong
}

func (s *sorter) sort(low, high int) {
	for low < high {
		if s.arrange(low, high); high-low == 1 {
			return
		}
		middle := (low + high) / 2
		if !s.arrange(low, middle) {
			s.arrange(middle, high)
		}
		if high-low == 2 {
			return
		}
		if pivot := s.partition(low, middle, high); pivot-low < high-pivot {
			s.sort(low, pivot-1)
			low = pivot + 1
		} else {
			s.sort(pivot+1, high)
			high = pivot - 1
		}
	}
}

func (s *sorter) partition(low, middle, high int) int {
	pivot := s.at(middle)
	s.swap(middle, high-1)
	for i, j := low+1, high-2; ; i, j = i+1, j-1 {
		for ; s.less(s.at(i), pivot); i++ {
			s.check(i <= high)
		}
		for ; s.less(pivot, s.at(j)); j-- {
			s.check(j >= low)
		}
		if j < i {
			s.swap(high-1, i)
			return i
		}
		s.swap(i, j)
	}
}

func (s *sorter) check(inRange bool) {
	if !inRange {
		vm.Fail(s.l, "invalid order function for sorting")
	}
}
