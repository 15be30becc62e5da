package lib

import (
	"strings"

	"sluice/shardd/script/pattern"
	"sluice/shardd/script/vm"
)

// A search looks for the pattern in a function's second argument in its first.
type search struct {
	pattern.Matcher
	anchored   bool
	start, end int // of the last match
}

func (s *search) begin(l *vm.Thread) {
	s.Subject, s.Pattern, s.Meter = vm.StringArg(l, 1), vm.TrimAtNUL(vm.StringArg(l, 2)), l.Machine
	l.AddCopyWork(len(s.Pattern))
}

func (s *search) beginAnchored(l *vm.Thread) {
	s.begin(l)
	s.Pattern, s.anchored = strings.CutPrefix(s.Pattern, "^")
}

// next finds the first match from a place on.
func (s *search) next(l *vm.Thread, from int) bool {
	var err error
	if s.start, s.end, err = s.Find(from, s.anchored); err != nil {
		vm.Fail(l, "%s", err.Error())
	}
	return s.end >= 0
}

// after returns where the next match may start.
func (s *search) after() int { return max(s.end, s.start+1) }

// capture returns the ith capture. A pattern without any captures the whole match.
func (s *search) capture(l *vm.Thread, i int) vm.Value {
	c := pattern.Capture{Start: s.start, End: s.end}
	if i < len(s.Captures()) {
		c = s.Captures()[i]
	} else if i > 0 {
		vm.Fail(l, "invalid capture index")
	}
	switch c.End {
	case pattern.Unfinished:
		vm.Fail(l, "unfinished capture")
	case pattern.Position:
		return vm.Int(c.Start + 1)
	}
	return l.CopyString(s.Subject[c.Start:c.End])
}

func (s *search) pushCaptures(l *vm.Thread, least int) int {
	n := max(len(s.Captures()), least)
	for i := range n {
		l.Push(s.capture(l, i))
	}
	return n
}

// startArg returns the offset that find and match start at.
func startArg(l *vm.Thread, subject string) int {
	return min(max(position(vm.Optional(l, 3, vm.LongArg, 1), len(subject))-1, 0), len(subject))
}

func hasSpecialCharacters(pattern string) bool {
	return strings.ContainsAny(vm.TrimAtNUL(pattern), "^$*+?.([%-")
}

func find(l *vm.Thread) int {
	subject, text := vm.StringArg(l, 1), vm.StringArg(l, 2)
	from := startArg(l, subject)
	l.AddWork(len(text))
	if l.Get(4).IsTruthy() || !hasSpecialCharacters(text) {
		at := strings.Index(subject[from:], text)
		if at < 0 {
			l.AddCopyWork(len(subject) - from)
			return l.Return(vm.Nil)
		}
		l.AddCopyWork(at)
		return l.ReturnAll(vm.Int(from+at+1), vm.Int(from+at+len(text)))
	}
	var s search
	if s.beginAnchored(l); !s.next(l, from) {
		return l.Return(vm.Nil)
	}
	return l.ReturnAll(vm.Int(s.start+1), vm.Int(s.end)) + s.pushCaptures(l, 0)
}

func match(l *vm.Thread) int {
	var s search
	if s.beginAnchored(l); !s.next(l, startArg(l, s.Subject)) {
		return l.Return(vm.Nil)
	}
	return s.pushCaptures(l, 1)
}

func gmatch(l *vm.Thread) int {
	var s search
	s.begin(l)
	from := 0
	return l.Return(l.NewNative(func(l *vm.Thread) int {
		if !s.next(l, from) {
			return 0
		}
		from = s.after()
		return s.pushCaptures(l, 1)
	}, l.Get(1), l.Get(2)))
}

func gsub(l *vm.Thread) int {
	var s search
	s.beginAnchored(l)
	with, most := l.Get(3), vm.Optional(l, 4, vm.IntArg, len(s.Subject)+1)
	template, isText := l.ToString(with)
	if !isText && with.Kind() != vm.KindTable && with.Kind() != vm.KindFunction {
		vm.FailArg(l, 3, "string/function/table expected")
	}
	if s.anchored {
		most = min(most, 1)
	}
	buf, copied, count := l.TakeBuffer(), 0, 0
	for from := 0; count < most && s.next(l, from); from = s.after() {
		buf = l.Append(buf, s.Subject[copied:s.start])
		if isText {
			buf = s.expand(l, buf, template)
		} else {
			l.HoldMemory(len(buf))
			replacement := s.replacement(l, with)
			l.HoldMemory(-len(buf))
			buf = l.Append(buf, replacement)
		}
		copied = s.end
		count++
	}
	return l.ReturnAll(l.FinishBuffer(l.Append(buf, s.Subject[copied:])), vm.Int(count))
}

// expand appends a template, with the captures for %1 to %9 and the match for %0.
func (s *search) expand(l *vm.Thread, buf []byte, template string) []byte {
	for {
		l.AddWork(4)
		plain, rest, found := strings.Cut(template, "%")
		if buf = l.Append(buf, plain); !found {
			return buf
		}
		if rest == "" {
			return append(buf, 0) // Lua reads the C string's end
		}
		text := rest[:1]
		if c := rest[0]; c == '0' {
			text = s.Subject[s.start:s.end]
		} else if c >= '1' && c <= '9' {
			text, _ = l.ToString(s.capture(l, int(c-'1')))
		}
		buf, template = l.Append(buf, text), rest[1:]
	}
}

// replacement asks a table or a function what to put in place of the match.
func (s *search) replacement(l *vm.Thread, with vm.Value) string {
	var v vm.Value
	if with.Kind() == vm.KindTable {
		v = l.Index(with, s.capture(l, 0))
	} else {
		l.Push(with)
		l.Call(s.pushCaptures(l, 1), 1)
		v = l.Pop()
	}
	if !v.IsTruthy() {
		return s.Subject[s.start:s.end]
	}
	text, ok := l.ToString(v)
	if !ok {
		vm.Fail(l, "invalid replacement value (a %s)", v.Kind())
	}
	return text
}
