package vm

// FailArg raises an error about argument n of the running native function.
func FailArg(t *Thread, n int, reason string) {
	callee := t.getFrameAt(1).findCalleeName()
	if callee.Scope == 0 {
		callee.Name = "?"
	}
	if callee.Scope == ScopeMethod {
		if n--; n == 0 {
			Fail(t, "calling '%s' on bad self (%s)", callee.Name, reason)
		}
	}
	Fail(t, "bad argument #%d to '%s' (%s)", n, TrimAtNUL(callee.Name), reason)
}

func failArgType(t *Thread, n int, expected Kind) {
	actual := "no value"
	if n <= t.GetTop() {
		actual = t.Get(n).Kind().String()
	}
	FailArg(t, n, expected.String()+" expected, got "+actual)
}

// AnyArg returns the nth argument, which must be there.
func AnyArg(t *Thread, n int) Value {
	if n > t.GetTop() {
		FailArg(t, n, "value expected")
	}
	return t.Get(n)
}

// StringArg returns the nth argument as a string.
func StringArg(t *Thread, n int) string {
	s, ok := t.ToString(t.Get(n))
	if !ok {
		failArgType(t, n, KindString)
	}
	return s
}

// NumberArg returns the nth argument as a number.
func NumberArg(t *Thread, n int) float64 {
	if v := t.Get(n); v.IsNumber() {
		return v.Float()
	}
	f, ok := t.ToNumber(t.Get(n))
	if !ok {
		failArgType(t, n, KindNumber)
	}
	return f
}

// LongArg returns the nth argument as a C long.
func LongArg(t *Thread, n int) int { return int(Truncate(NumberArg(t, n))) }

// IntArg returns the nth argument as a C int.
func IntArg(t *Thread, n int) int { return int(int32(LongArg(t, n))) }

// TableArg returns the nth argument, which must be a table.
func TableArg(t *Thread, n int) *Table {
	table := t.Get(n).Table()
	if table == nil {
		failArgType(t, n, KindTable)
	}
	return table
}

// FunctionArg returns the nth argument, which must be a function.
func FunctionArg(t *Thread, n int) *Function {
	f := t.Get(n).Function()
	if f == nil {
		failArgType(t, n, KindFunction)
	}
	return f
}

// Optional reads the nth argument, unless that is nil or missing.
func Optional[T any](t *Thread, n int, read func(*Thread, int) T, defaultValue T) T {
	if t.Get(n).IsNil() {
		return defaultValue
	}
	return read(t, n)
}
