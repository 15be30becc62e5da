package lib

import "sluice/shardd/script/vm"

func newCoroutineLibrary(m *vm.Machine) *vm.Table {
	return m.NewLibrary(functions{
		"create": func(l *vm.Thread) int { return l.Return(newCoroutine(l).Value()) },
		"status": func(l *vm.Thread) int { return l.Return(vm.String(coroutineArg(l).GetStatus().String())) },
		"yield":  vm.Yield, "resume": resume, "running": running, "wrap": wrap,
	})
}

func newCoroutine(l *vm.Thread) *vm.Thread {
	body := l.Get(1).Function()
	if body == nil || body.IsNative() {
		vm.FailArg(l, 1, "Lua function expected")
	}
	return l.NewCoroutine(body)
}

func coroutineArg(l *vm.Thread) *vm.Thread {
	coroutine := l.Get(1).Thread()
	if coroutine == nil {
		vm.FailArg(l, 1, "coroutine expected")
	}
	return coroutine
}

func resume(l *vm.Thread) int {
	if err := l.Resume(coroutineArg(l), l.GetTop()-1); err != nil {
		return l.ReturnAll(vm.False, err.Value)
	}
	l.Replace(1, vm.True)
	return l.GetTop()
}

func running(l *vm.Thread) int {
	if l.IsMain() {
		return l.Return(vm.Nil)
	}
	return l.Return(l.Value())
}

func wrap(l *vm.Thread) int {
	coroutine := newCoroutine(l)
	return l.Return(l.NewNative(func(l *vm.Thread) int {
		if err := l.Resume(coroutine, l.GetTop()); err != nil {
			vm.Throw(locate(l, err.Value, 1))
		}
		return l.GetTop()
	}, coroutine.Value()))
}
