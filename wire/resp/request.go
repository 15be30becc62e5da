package resp

import (
	"bytes"
	"math"
)

// Limits on one request.
const (
	MaxBulk = 512 << 20 // bytes in an argument
	maxLine = 64 << 10  // bytes in an inline command or a length line
)

// A Request is one command. Its slices are valid until it is parsed into
// again, and as long as the input is.
type Request struct {
	Raw  []byte   // the command as a RESP array, even if it came inline
	Args [][]byte // empty for a blank line or an empty array, which get no reply

	inline []byte
}

// A Scanner finds the end of the request at the start of a growing buffer.
// It remembers how far it got, so a request that arrives in pieces is read twice at most.
type Scanner struct {
	checked int // bytes known to be an incomplete request
	left    int // arguments still missing
}

// Next parses the request at the start of buf and returns its length, or 0 if
// more bytes are needed; then the next call must bring the same bytes and more.
// An error is an Error, after which the stream cannot be read further.
func (s *Scanner) Next(buf []byte, req *Request) (int, error) {
	if len(buf) == 0 {
		return 0, nil
	}
	if buf[0] != '*' {
		return s.nextInline(buf, req)
	}
	if s.left > 0 {
		if end, err := s.arguments(buf, s.checked, s.left, nil); end == 0 {
			return 0, err
		}
	}
	count, at, ok := shortLength(buf, 1)
	if !ok {
		var err error
		if count, at, err = arrayLength(buf); at == 0 {
			return 0, err
		}
	}
	req.Args = req.Args[:0]
	end, err := s.arguments(buf, at, count, req)
	req.Raw = buf[:end]
	return end, err
}

// Parse parses the first request of buf, which must hold all of it, and returns what follows.
func (r *Request) Parse(buf []byte) (rest []byte, ok bool) {
	var s Scanner
	n, _ := s.Next(buf, r)
	return buf[n:], n > 0 && len(r.Args) > 0
}

// FirstArgument returns what follows the name in a request of the usual shape, without reading on.
func FirstArgument(buf []byte) (arg []byte, ok bool) {
	count, at, ok := shortLength(buf, 1)
	if !ok || count < 2 {
		return nil, false
	}
	size, at, ok := shortLength(buf, at+1)
	if !ok {
		return nil, false
	}
	size, at, ok = shortLength(buf, at+size+3)
	if !ok || at+size > len(buf) {
		return nil, false
	}
	return buf[at : at+size], true
}

// arguments walks over bulk strings, adding them to req if there is one. It
// returns where they end, or 0.
func (s *Scanner) arguments(buf []byte, at, left int, req *Request) (int, error) {
	for ; left > 0; left-- {
		size, start, ok := shortLength(buf, at+1)
		if !ok || buf[at] != '$' {
			var err error
			if size, start, err = bulkLength(buf, at); start == 0 {
				s.checked, s.left = at, left
				return 0, err
			}
		}
		end := start + size
		if end+2 > len(buf) {
			s.checked, s.left = at, left
			return 0, nil
		}
		if req != nil {
			req.Args = append(req.Args, buf[start:end:end])
		}
		at = end + 2
	}
	*s = Scanner{}
	return at, nil
}

// shortLength reads the usual length line, of one to three digits.
func shortLength(buf []byte, at int) (n, next int, ok bool) {
	if at+4 >= len(buf) {
		return 0, 0, false
	}
	b := buf[at : at+5]
	first, second, third := b[0]-'0', b[1]-'0', b[2]-'0'
	switch {
	case b[1] == '\r':
		return int(first), at + 3, first <= 9
	case b[2] == '\r':
		return int(first)*10 + int(second), at + 4, first-1 <= 8 && second <= 9
	}
	return int(first)*100 + int(second)*10 + int(third), at + 5, b[3] == '\r' && first-1 <= 8 && second <= 9 && third <= 9
}

func arrayLength(buf []byte) (n, next int, err error) {
	line, next, err := lengthLine(buf, 0, "mbulk")
	if next == 0 {
		return 0, 0, err
	}
	count, ok := ParseInt(line[1:])
	if !ok || count > math.MaxInt32 {
		return 0, 0, protocolError("invalid multibulk length")
	}
	return int(max(count, 0)), next, nil
}

func bulkLength(buf []byte, at int) (n, next int, err error) {
	line, next, err := lengthLine(buf, at, "bulk")
	if next == 0 {
		return 0, 0, err
	}
	if buf[at] != '$' {
		return 0, 0, protocolError("expected '$', got '" + string(buf[at:at+1]) + "'")
	}
	size, ok := ParseInt(line[1:])
	if !ok || size < 0 || size > MaxBulk {
		return 0, 0, protocolError("invalid bulk length")
	}
	return int(size), next, nil
}

// lengthLine returns the line at an offset and where the next starts, or 0.
// Like Redis, it takes the byte after a CR for an LF.
func lengthLine(buf []byte, at int, what string) (line []byte, next int, err error) {
	n := bytes.IndexByte(buf[at:min(len(buf), at+maxLine+1)], '\r')
	switch {
	case n < 0 && len(buf)-at > maxLine:
		return nil, 0, protocolError("too big " + what + " count string")
	case n < 0 || at+n+2 > len(buf):
		return nil, 0, nil
	}
	return buf[at : at+n], at + n + 2, nil
}

func protocolError(what string) error { return Error("ERR Protocol error: " + what) }
