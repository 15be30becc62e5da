package harness

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// A Reply is a parsed reply that keeps every distinction of its bytes. It is
// parsed here, not by package wire, so that the product does not mark its own work.
type Reply struct {
	Type  byte    // the RESP type byte
	Nil   bool    // RESP2's $-1 or *-1, or RESP3's _
	Text  string  // of a scalar
	Elems []Reply // of an aggregate; a map's keys and values take turns
}

// readReply reads one reply.
func readReply(r *bufio.Reader) (Reply, error) {
	line, err := r.ReadString('\n')
	if err != nil {
		return Reply{}, err
	}
	text, ok := strings.CutSuffix(line[1:], "\r\n")
	reply := Reply{Type: line[0]}
	if ok && strings.ContainsRune("+-:,#(_", rune(reply.Type)) {
		reply.Text, reply.Nil = text, reply.Type == '_'
		return reply, nil
	}
	n, err := strconv.Atoi(text)
	switch {
	case !ok || err != nil || n < -1 || !strings.ContainsRune("$=*%~>", rune(reply.Type)):
		return reply, fmt.Errorf("malformed reply %q", line)
	case n == -1:
		reply.Nil = true
	case reply.Type == '$' || reply.Type == '=':
		reply.Text, err = readBulk(r, n)
	case reply.Type == '%':
		reply.Elems, err = readElems(r, 2*n)
	default:
		reply.Elems, err = readElems(r, n)
	}
	return reply, err
}

func readBulk(r *bufio.Reader, n int) (string, error) {
	body := make([]byte, n+2)
	if _, err := io.ReadFull(r, body); err != nil {
		return "", err
	}
	if string(body[n:]) != "\r\n" {
		return "", fmt.Errorf("string %.100q is longer than announced", body)
	}
	return string(body[:n]), nil
}

func readElems(r *bufio.Reader, n int) (elems []Reply, err error) {
	elems = make([]Reply, n)
	for i := 0; i < n && err == nil; i++ {
		elems[i], err = readReply(r)
	}
	return elems, err
}

// IsError reports whether it is an error reply.
func (r Reply) IsError() bool { return r.Type == '-' }

// Int returns the number in an integer or a string, or 0.
func (r Reply) Int() int {
	n, _ := strconv.Atoi(r.Text)
	return n
}

// Texts returns the text of each element.
func (r Reply) Texts() []string {
	texts := make([]string, len(r.Elems))
	for i, elem := range r.Elems {
		texts[i] = elem.Text
	}
	return texts
}

// String writes the reply on one line:
//
//	+OK  -ERR text  7  "bulk"  nil  nil[]  ["a", 1]
//
// and in RESP3 also
//
//	null  ,1.5  #t  (123  ="txt:text"  {"key": 1}  ~["set"]  >["push"]
func (r Reply) String() string {
	var b strings.Builder
	r.format(&b)
	return b.String()
}

func (r Reply) format(b *strings.Builder) {
	if r.Nil {
		b.WriteString(map[byte]string{'$': "nil", '*': "nil[]", '_': "null"}[r.Type])
		return
	}
	switch r.Type {
	case ':':
		b.WriteString(r.Text)
	case '$':
		b.WriteString(strconv.Quote(r.Text))
	case '=':
		b.WriteString("=" + strconv.Quote(r.Text))
	case '*':
		r.formatElems(b, "[", "]")
	case '%':
		r.formatElems(b, "{", "}")
	case '~', '>':
		r.formatElems(b, string(r.Type)+"[", "]")
	default:
		b.WriteString(string(r.Type) + r.Text)
	}
}

func (r Reply) formatElems(b *strings.Builder, opening, closing string) {
	b.WriteString(opening)
	for i, elem := range r.Elems {
		if r.Type == '%' && i%2 == 1 {
			b.WriteString(": ")
		} else if i > 0 {
			b.WriteString(", ")
		}
		elem.format(b)
	}
	b.WriteString(closing)
}
