package resp

import "bytes"

// A Token is the next piece of an encoded reply: a scalar, or the header of an aggregate.
type Token struct {
	Type byte   // the RESP type byte; both RESP2 nulls become '_'
	Text []byte // a scalar's content
	N    int64  // an integer's value, or the number of elements that follow (two for each pair of a map)
}

// Aggregate reports whether N elements follow the token.
func (t Token) Aggregate() bool {
	return t.Type == '*' || t.Type == '%' || t.Type == '~' || t.Type == '>'
}

// NextToken reads one token. It fails on input that is cut short or malformed.
func NextToken(buf []byte) (t Token, rest []byte, ok bool) {
	end := bytes.IndexByte(buf, '\n')
	if end < 2 || buf[end-1] != '\r' {
		return t, buf, false
	}
	t.Type, t.Text, rest = buf[0], buf[1:end-1], buf[end+1:]
	switch t.Type {
	case '+', '-', ',', '#', '(', '_':
		return t, rest, true
	case ':':
		t.N, ok = ParseInt(t.Text)
		return t, rest, ok
	}
	n, ok := ParseInt(t.Text)
	switch {
	case !ok || n < -1 || n > int64(len(rest)):
	case n == -1:
		return Token{Type: '_'}, rest, true
	case t.Type == '%':
		return Token{Type: t.Type, N: 2 * n}, rest, true
	case t.Aggregate():
		return Token{Type: t.Type, N: n}, rest, true
	case (t.Type == '$' || t.Type == '=') && n+2 <= int64(len(rest)):
		return Token{Type: t.Type, Text: rest[:n]}, rest[n+2:], true
	}
	return t, buf, false
}

// CutReply splits buf after its first whole reply.
func CutReply(buf []byte) (reply, rest []byte, ok bool) {
	rest = buf
	for missing := int64(1); missing > 0; missing-- {
		var t Token
		if t, rest, ok = NextToken(rest); !ok {
			return nil, buf, false
		}
		if t.Aggregate() {
			missing += t.N
		}
	}
	return buf[:len(buf)-len(rest)], rest, true
}
