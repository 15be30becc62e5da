// Package pattern matches Lua 5.1's string patterns, on bytes. Matching
// backtracks as Lua's does, so it can take very long: it reports its work to its caller.
package pattern

import "strings"

const (
	maxCaptures = 32
	maxDepth    = 20_000
	workBatch   = 1024
)

// An Error says what is wrong with a pattern.
type Error string

func (e Error) Error() string { return string(e) }

// A Capture is a range of the subject. End may also be Position or Unfinished.
type Capture struct{ Start, End int }

// The captures that are no range.
const (
	Position   = -1 // "()" captures only Start
	Unfinished = -2
)

// A Matcher matches one pattern, without a leading anchor, against one subject.
type Matcher struct {
	Subject, Pattern string
	Meter            interface{ AddWork(int) } // may panic to end the search

	captures [maxCaptures]Capture
	count    int
	depth    int
	work     int // not yet reported to Meter
	err      error
}

// Captures returns those of the last match.
func (m *Matcher) Captures() []Capture { return m.captures[:m.count] }

const noMatch = -1

// Find returns the first match that starts at or, unless isAnchored, after the offset from. end is -1 if there is none.
func (m *Matcher) Find(from int, isAnchored bool) (start, end int, err error) {
	for start, end = from, noMatch; start <= len(m.Subject); start++ {
		m.count = 0
		if end = m.match(start, 0); end != noMatch || isAnchored || m.err != nil {
			break
		}
	}
	m.reportWork()
	return start, end, m.err
}

func (m *Matcher) addWork(n int) {
	if m.work += n; m.work > workBatch {
		m.reportWork()
	}
}

func (m *Matcher) reportWork() {
	m.Meter.AddWork(m.work + 8)
	m.work = 0
}

func (m *Matcher) fail(why Error) int {
	if m.err == nil {
		m.err = why
	}
	return noMatch
}

// at returns a byte of the pattern, or 0 past its end.
func (m *Matcher) at(p int) byte {
	if p < len(m.Pattern) {
		return m.Pattern[p]
	}
	return 0
}

// match matches the pattern from p against the subject from s.
func (m *Matcher) match(s, p int) int {
	if m.err != nil || m.depth == maxDepth {
		return m.fail("pattern too complex")
	}
	m.depth++
	for done := false; !done && s != noMatch && p < len(m.Pattern); {
		m.addWork(4)
		s, p, done = m.step(s, p)
	}
	m.depth--
	return s
}

// step matches one item. An item that may need to backtrack matches the whole rest, and is done.
func (m *Matcher) step(s, p int) (nextS, nextP int, done bool) {
	switch c, next := m.Pattern[p], m.at(p+1); {
	case c == '(' && next == ')':
		return m.open(s, p+2, Position), 0, true
	case c == '(':
		return m.open(s, p+1, Unfinished), 0, true
	case c == ')':
		return m.close(s, p+1), 0, true
	case c == '$' && p+1 == len(m.Pattern):
		return keepIf(s == len(m.Subject), s), 0, true
	case c == '%' && next == 'b':
		return m.balanced(s, p+2), p + 4, false
	case c == '%' && next == 'f':
		return m.frontier(s, p+2)
	case c == '%' && isDigit(next):
		return m.repeated(s, int(next)-'1'), p + 2, false
	}
	class := m.class(p)
	if class == "" {
		return noMatch, 0, true
	}
	p += len(class)
	switch m.at(p) {
	case '?':
		if m.accepts(class, s) {
			if end := m.match(s+1, p+1); end != noMatch {
				return end, 0, true
			}
		}
		return s, p + 1, false
	case '*':
		return m.longest(s, 0, class, p+1), 0, true
	case '+':
		return m.longest(s, 1, class, p+1), 0, true
	case '-':
		return m.shortest(s, class, p+1), 0, true
	}
	return keepIf(m.accepts(class, s), s+1), p, false
}

func keepIf(ok bool, s int) int {
	if ok {
		return s
	}
	return noMatch
}

func (m *Matcher) open(s, p, end int) int {
	if m.count == maxCaptures {
		return m.fail("too many captures")
	}
	m.captures[m.count] = Capture{s, end}
	m.count++
	if s = m.match(s, p); s == noMatch {
		m.count--
	}
	return s
}

func (m *Matcher) close(s, p int) int {
	for i := m.count - 1; i >= 0; i-- {
		if c := &m.captures[i]; c.End == Unfinished {
			c.End = s
			if s = m.match(s, p); s == noMatch {
				c.End = Unfinished
			}
			return s
		}
	}
	return m.fail("invalid pattern capture")
}

func (m *Matcher) repeated(s, i int) int {
	if i < 0 || i >= m.count || m.captures[i].End == Unfinished {
		return m.fail("invalid capture index")
	}
	c := m.captures[i]
	m.work += max(c.End-c.Start, 0) / 16
	return keepIf(c.End != Position && strings.HasPrefix(m.Subject[s:], m.Subject[c.Start:c.End]), s+c.End-c.Start)
}

func (m *Matcher) balanced(s, p int) int {
	if p+2 > len(m.Pattern) {
		return m.fail("unbalanced pattern")
	}
	left, right := m.Pattern[p], m.Pattern[p+1]
	if s == len(m.Subject) || m.Subject[s] != left {
		return noMatch
	}
	for i, depth := s+1, 1; i < len(m.Subject); i++ {
		switch m.addWork(1); m.Subject[i] {
		case right:
			if depth--; depth == 0 {
				return i + 1
			}
		case left:
			depth++
		}
	}
	return noMatch
}

func (m *Matcher) frontier(s, p int) (nextS, nextP int, done bool) {
	if m.at(p) != '[' {
		return m.fail("missing '[' after '%f' in pattern"), 0, true
	}
	set := m.class(p)
	var before, here byte
	if s > 0 {
		before = m.Subject[s-1]
	}
	if s < len(m.Subject) {
		here = m.Subject[s]
	}
	return keepIf(set != "" && !inSet(set, before) && inSet(set, here), s), p + len(set), false
}

func (m *Matcher) longest(s, least int, class string, p int) int {
	end := s
	for m.accepts(class, end) {
		m.addWork(len(class))
		end++
	}
	for ; end >= s+least && m.err == nil; end-- {
		if found := m.match(end, p); found != noMatch {
			return found
		}
	}
	return noMatch
}

func (m *Matcher) shortest(s int, class string, p int) int {
	for ; ; s++ {
		m.work += len(class)
		if found := m.match(s, p); found != noMatch || m.err != nil || !m.accepts(class, s) {
			return found
		}
	}
}

// class returns the item at p that stands for one byte, or "" if it is malformed.
func (m *Matcher) class(p int) string {
	end := p + 1
	switch m.Pattern[p] {
	case '%':
		if end++; end > len(m.Pattern) {
			m.fail("malformed pattern (ends with '%')")
			return ""
		}
	case '[':
		if m.at(end) == '^' {
			end++
		}
		for first := true; first || m.at(end) != ']'; first = false {
			if end >= len(m.Pattern) {
				m.fail("malformed pattern (missing ']')")
				return ""
			}
			if end++; m.Pattern[end-1] == '%' {
				end++
			}
		}
		end++
	}
	m.work += end - p
	return m.Pattern[p:end]
}

func (m *Matcher) accepts(class string, s int) bool {
	if s >= len(m.Subject) {
		return false
	}
	switch c := m.Subject[s]; class[0] {
	case '.':
		return true
	case '%':
		return inClass(class[1], c)
	case '[':
		return inSet(class, c)
	default:
		return c == class[0]
	}
}

// inSet reports whether a set, given with its brackets, has a byte.
func inSet(set string, c byte) bool {
	items, negated := strings.CutPrefix(set[1:len(set)-1], "^")
	for i := 0; i < len(items); i++ {
		var found bool
		switch {
		case items[i] == '%' && i+1 < len(items):
			i++
			found = inClass(items[i], c)
		case i+2 < len(items) && items[i+1] == '-':
			found = items[i] <= c && c <= items[i+2]
			i += 2
		default:
			found = items[i] == c
		}
		if found {
			return !negated
		}
	}
	return negated
}

func isDigit(c byte) bool  { return c-'0' < 10 }
func isLetter(c byte) bool { return c|' '-'a' < 26 }

// inClass reports whether the class that follows a % has a byte.
func inClass(name, c byte) bool {
	if !isLetter(name) {
		return name == c
	}
	var in bool
	switch name | ' ' {
	case 'a':
		in = isLetter(c)
	case 'c':
		in = c < ' ' || c == 0x7f
	case 'd':
		in = isDigit(c)
	case 'l':
		in = c-'a' < 26
	case 'p':
		in = c > ' ' && c < 0x7f && !isLetter(c) && !isDigit(c)
	case 's':
		in = c == ' ' || c-'\t' < 5
	case 'u':
		in = c-'A' < 26
	case 'w':
		in = isLetter(c) || isDigit(c)
	case 'x':
		in = isDigit(c) || c|' '-'a' < 6
	case 'z':
		in = c == 0
	default:
		return name == c
	}
	return in == (name >= 'a')
}
