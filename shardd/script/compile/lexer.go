package compile

import (
	"fmt"
	"strings"

	"sluice/shardd/script/vm"
)

const endOfSource = -1

type lexer struct {
	source    string
	chunkName string
	offset    int
	line      int // at offset

	token        token
	previousLine int // the value of line before the current token was read
	lookahead    token
	hasLookahead bool

	strings map[string]vm.Value // equal constants share an address, which the interpreter compares first
	buf     []byte              // the string literal being read, with its delimiters
}

func (l *lexer) fail(message string) {
	panic(syntaxError(fmt.Sprintf("%s:%d: %s", l.chunkName, l.line, message)))
}

func (l *lexer) failNear(message, text string) {
	l.fail(fmt.Sprintf("%s near '%s'", message, vm.TrimAtNUL(text)))
}

func (l *lexer) failAtToken(message string) {
	switch l.token.kind {
	case 0:
		l.fail(message)
	case tokenName, tokenString, tokenNumber:
		l.failNear(message, l.token.text)
	default:
		l.failNear(message, l.token.kind.String())
	}
}

func (l *lexer) advance() {
	if l.previousLine = l.line; l.hasLookahead {
		l.token, l.hasLookahead = l.lookahead, false
	} else {
		l.token = l.scanToken()
	}
}

func (l *lexer) peekToken() tokenKind {
	l.lookahead, l.hasLookahead = l.scanToken(), true
	return l.lookahead.kind
}

// peekByte returns the byte that is distance after the offset, or endOfSource.
func (l *lexer) peekByte(distance int) int {
	if i := l.offset + distance; i < len(l.source) {
		return int(l.source[i])
	}
	return endOfSource
}

func (l *lexer) skipWhile(matches func(int) bool) {
	for matches(l.peekByte(0)) {
		l.offset++
	}
}

func isDigit(c int) bool        { return c >= '0' && c <= '9' }
func isAlphanumeric(c int) bool { return isDigit(c) || c == '_' || c|' ' >= 'a' && c|' ' <= 'z' }
func isNewline(c int) bool      { return c == '\n' || c == '\r' }

// skipNewline skips one of \n, \r, \n\r and \r\n.
func (l *lexer) skipNewline() {
	if next := l.peekByte(1); isNewline(next) && next != l.peekByte(0) {
		l.offset++
	}
	l.offset++
	l.line++
}

func (l *lexer) intern(text string) vm.Value {
	v, found := l.strings[text]
	if !found {
		text = strings.Clone(text)
		v = vm.Key(text)
		l.strings[text] = v
	}
	return v
}

func (l *lexer) scanToken() token {
	for {
		switch c := l.peekByte(0); {
		case c == endOfSource:
			return token{kind: tokenEOF}
		case isNewline(c):
			l.skipNewline()
		case c == ' ' || c >= '\t' && c <= '\r':
			l.offset++
		case c == '-' && l.peekByte(1) == '-':
			l.skipComment()
		case isDigit(c) || c == '.' && isDigit(l.peekByte(1)):
			return l.scanNumber()
		case isAlphanumeric(c):
			return l.scanName()
		case c == '"' || c == '\'':
			return l.scanQuotedString(c)
		case c == '[':
			return l.scanBracket()
		default:
			return l.scanOperator()
		}
	}
}

func (l *lexer) scanOperator() token {
	for kind := tokenEllipsis; kind <= tokenNotEqual; kind++ {
		if text := tokenTexts[kind-tokenAnd]; strings.HasPrefix(l.source[l.offset:], text) {
			l.offset += len(text)
			return token{kind: kind}
		}
	}
	l.offset++
	return token{kind: tokenKind(l.source[l.offset-1])}
}

func (l *lexer) scanName() token {
	start := l.offset
	l.skipWhile(isAlphanumeric)
	text := l.source[start:l.offset]
	if kind, found := keywords[text]; found {
		return token{kind: kind}
	}
	return token{tokenName, l.intern(text), text}
}

func (l *lexer) scanNumber() token {
	start := l.offset
	l.skipWhile(func(c int) bool { return isDigit(c) || c == '.' })
	if sign := l.peekByte(1); l.peekByte(0)|' ' == 'e' && (sign == '+' || sign == '-') {
		l.offset += 2
	}
	l.skipWhile(isAlphanumeric)
	text := l.source[start:l.offset]
	f, ok := vm.ParseNumber(text)
	if !ok {
		l.failNear("malformed number", text)
	}
	return token{tokenNumber, vm.Number(f), text}
}

// measureBracket returns the length of a bracket and the equal signs after it, and whether the same bracket follows.
func (l *lexer) measureBracket() (length int, isLong bool) {
	for length = 1; l.peekByte(length) == '='; {
		length++
	}
	return length, l.peekByte(length) == l.peekByte(0)
}

func (l *lexer) skipComment() {
	if l.offset += 2; l.peekByte(0) == '[' {
		if length, isLong := l.measureBracket(); isLong {
			l.scanLongString(length+1, "comment")
			return
		}
	}
	l.skipWhile(func(c int) bool { return c != endOfSource && !isNewline(c) })
}

func (l *lexer) scanBracket() token {
	length, isLong := l.measureBracket()
	if isLong {
		l.scanLongString(length+1, "string")
		return l.makeStringToken(length + 1)
	}
	if length > 1 {
		l.failNear("invalid long string delimiter", l.source[l.offset:][:length])
	}
	l.offset++
	return token{kind: '['}
}

func (l *lexer) makeStringToken(delimiterLength int) token {
	text := string(l.buf)
	return token{tokenString, l.intern(text[delimiterLength : len(text)-delimiterLength]), text}
}

// copyBytes moves count bytes of the source to the buffer.
func (l *lexer) copyBytes(count int) {
	l.buf = append(l.buf, l.source[l.offset:][:count]...)
	l.offset += count
}

// scanLongString reads a long string or comment, which noun names, to the buffer.
func (l *lexer) scanLongString(delimiterLength int, noun string) {
	l.buf = l.buf[:0]
	if l.copyBytes(delimiterLength); isNewline(l.peekByte(0)) {
		l.skipNewline()
	}
	for {
		switch c := l.peekByte(0); c {
		case endOfSource:
			l.failNear("unfinished long "+noun, tokenEOF.String())
		case '\n', '\r':
			l.buf = append(l.buf, '\n')
			l.skipNewline()
		case ']':
			length, isLong := l.measureBracket()
			if isLong && length+1 == delimiterLength {
				l.copyBytes(delimiterLength)
				return
			}
			l.copyBytes(length)
		default:
			l.copyBytes(1)
		}
	}
}

func (l *lexer) scanQuotedString(quote int) token {
	l.buf = l.buf[:0]
	for l.copyBytes(1); ; {
		switch l.peekByte(0) {
		case quote:
			l.copyBytes(1)
			return l.makeStringToken(1)
		case endOfSource:
			l.failNear("unfinished string", tokenEOF.String())
		case '\n', '\r':
			l.failNear("unfinished string", string(l.buf))
		case '\\':
			l.offset++
			l.scanEscape()
		default:
			l.copyBytes(1)
		}
	}
}

// scanEscape reads what follows a backslash. An unknown escape stands for its own character.
func (l *lexer) scanEscape() {
	c := l.peekByte(0)
	switch letter := strings.IndexByte("abfnrtv", byte(c)); {
	case c == endOfSource:
	case letter >= 0:
		l.buf = append(l.buf, "\a\b\f\n\r\t\v"[letter])
		l.offset++
	case isNewline(c):
		l.buf = append(l.buf, '\n')
		l.skipNewline()
	case isDigit(c):
		code := 0
		for end := l.offset + 3; l.offset < end && isDigit(l.peekByte(0)); l.offset++ {
			code = 10*code + l.peekByte(0) - '0'
		}
		if code > 255 {
			l.failNear("escape sequence too large", string(l.buf))
		}
		l.buf = append(l.buf, byte(code))
	default:
		l.copyBytes(1)
	}
}
