package cjson

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"sluice/shardd/script/vm"
)

// A decoder is one token ahead of what it has built.
type decoder struct {
	*Settings
	l    *vm.Thread
	text string
	at   int

	token string // what errors call it
	start int
	value vm.Value // if it is a scalar
}

const (
	tokenString = "T_STRING"
	objectBegin = "T_OBJ_BEGIN"
	objectEnd   = "T_OBJ_END"
	arrayBegin  = "T_ARR_BEGIN"
	arrayEnd    = "T_ARR_END"
	colon       = "T_COLON"
	comma       = "T_COMMA"
	end         = "T_END"
)

var punctuation = [256]string{'{': objectBegin, '}': objectEnd, '[': arrayBegin, ']': arrayEnd, ':': colon, ',': comma, 0: end}

func (s *Settings) decode(l *vm.Thread) int {
	expectOneArg(l)
	d := decoder{Settings: s, l: l, text: vm.StringArg(l, 1)}
	if len(d.text) >= 2 && (d.text[0] == 0 || d.text[1] == 0) {
		vm.Fail(l, "JSON parser does not support UTF-16 or UTF-32")
	}
	l.AddCopyWork(len(d.text))
	d.scan()
	v := d.parse(1)
	d.expect(end, "the end")
	return l.Return(v)
}

func (d *decoder) expect(token, description string) {
	if d.token != token {
		vm.Fail(d.l, "Expected %s but found %s at character %d", description, d.token, d.start+1)
	}
}

// parse returns the value that starts with the current token, and scans past it.
func (d *decoder) parse(depth int) vm.Value {
	d.l.AddWork(16 + (d.at-d.start)/2)
	v := d.value
	switch {
	case !v.IsNil():
	case d.token != objectBegin && d.token != arrayBegin:
		d.expect("", "value")
	case depth > min(d.decodeDepth, maxDepth):
		vm.Fail(d.l, "Found too many nested data structures (%d) at character %d", depth, d.at)
	case d.token == objectBegin:
		v = d.object(depth)
	default:
		v = d.array(depth)
	}
	d.scan()
	return v
}

func (d *decoder) object(depth int) vm.Value {
	t := d.l.PushNewTable()
	if d.scan(); d.token == objectEnd {
		return d.l.Pop()
	}
	for {
		d.expect(tokenString, "object key string")
		key := d.value
		d.scan()
		d.expect(colon, "colon")
		d.scan()
		if d.l.RawSet(t, key, d.parse(depth+1)); d.token == objectEnd {
			return d.l.Pop()
		}
		d.expect(comma, "comma or object end")
		d.scan()
	}
}

func (d *decoder) array(depth int) vm.Value {
	t := d.l.PushNewTable()
	if d.scan(); d.token == arrayEnd {
		return d.l.Pop()
	}
	for i := 1; ; i++ {
		if d.l.SetInt(t, i, d.parse(depth+1)); d.token == arrayEnd {
			return d.l.Pop()
		}
		d.expect(comma, "comma or array end")
		d.scan()
	}
}

// peek returns 0 at the end of the text.
func (d *decoder) peek() byte {
	if d.at < len(d.text) {
		return d.text[d.at]
	}
	return 0
}

func (d *decoder) skip(word string) bool {
	found := strings.HasPrefix(d.text[d.at:], word)
	if found {
		d.at += len(word)
	}
	return found
}

func (d *decoder) scan() {
	c := d.peek()
	for ; c == ' ' || c == '\t' || c == '\n' || c == '\r'; c = d.peek() {
		d.at++
	}
	d.start, d.value = d.at, vm.Nil
	switch {
	case punctuation[c] != "":
		d.token = punctuation[c]
		d.at++
	case c == '"':
		d.scanString()
	case d.skip("true"), d.skip("false"):
		d.token, d.value = "T_BOOLEAN", vm.Bool(c == 't')
	case d.skip("null"):
		d.token, d.value = "T_NULL", vm.Null
	default:
		d.scanNumber(c)
	}
}

var (
	cNumber = regexp.MustCompile(`^(?i)[-+]?(0x([0-9a-f]+\.?[0-9a-f]*|\.[0-9a-f]+)(p[-+]?\d+)?|inf(inity)?|nan|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)`)
	notJSON = regexp.MustCompile(`^(?i)(\+|-?(0[0-9x]|inf|nan))`)
)

func (d *decoder) scanNumber(first byte) {
	rest := d.text[d.at:]
	d.token = "invalid number"
	if first != '-' && first-'0' > 9 {
		if d.decodeInvalid == off || !notJSON.MatchString(rest) {
			d.token = "invalid token"
			return
		}
	} else if d.decodeInvalid == off && notJSON.MatchString(rest) {
		return
	}
	size := 0
	for size < len(rest) && strings.IndexByte("0123456789.-+eE", rest[size]) >= 0 {
		size++
	}
	f, ok := vm.ParseNumber(rest[:size])
	if !ok || (size < len(rest) && rest[size]|' ' == 'x') { // C takes the longest prefix that is a number
		size = len(cNumber.FindString(rest))
		f, ok = vm.ParseNumber(rest[:size])
	}
	if ok {
		d.token, d.value = "T_NUMBER", vm.Number(f)
		d.at += size
	}
}

func (d *decoder) scanString() {
	d.at++
	var unescaped []byte
	for copied, isEscaped := d.at, false; ; {
		problem := ""
		switch d.peek() {
		case 0:
			problem = "unexpected end of string"
		case '"':
			if d.token = tokenString; isEscaped {
				d.value = d.l.FinishBuffer(d.l.Append(unescaped, d.text[copied:d.at]))
			} else {
				d.value = d.l.CopyString(d.text[copied:d.at])
			}
			d.at++
			return
		case '\\':
			if !isEscaped {
				unescaped, isEscaped = d.l.TakeBuffer(), true
			}
			unescaped, problem = d.unescape(d.l.Append(unescaped, d.text[copied:d.at]))
			copied = d.at
		default:
			d.at += countPlainBytes(d.text[d.at:])
		}
		if problem != "" {
			d.token, d.start = problem, d.at
			return
		}
	}
}

// countPlainBytes returns the length of the prefix of s that has no quote, backslash or NUL.
func countPlainBytes(s string) int {
	for i := range len(s) {
		if c := s[i]; c == '"' || c == '\\' || c == 0 {
			return i
		}
	}
	return len(s)
}

func (d *decoder) unescape(dst []byte) (_ []byte, problem string) {
	rest := d.text[d.at:]
	if !strings.HasPrefix(rest, `\u`) {
		if len(rest) < 2 || strings.IndexByte(escapeLetters, rest[1]) < 0 {
			return dst, "invalid escape code"
		}
		d.at += 2
		return append(dst, escaped[strings.IndexByte(escapeLetters, rest[1])]), ""
	}
	r, size := codeUnit(rest), 6
	if utf16.IsSurrogate(r) {
		if r, size = utf16.DecodeRune(r, codeUnit(rest[size:])), 12; r == utf8.RuneError {
			r = -1
		}
	}
	if r < 0 {
		return dst, "invalid unicode escape code"
	}
	d.at += size
	return utf8.AppendRune(dst, r), ""
}

// codeUnit returns the value of the \uXXXX that s starts with, or -1.
func codeUnit(s string) rune {
	if len(s) >= 6 && s[:2] == `\u` {
		if n, err := strconv.ParseUint(s[2:6], 16, 16); err == nil {
			return rune(n)
		}
	}
	return -1
}
