package resp

import (
	"bytes"
	"encoding/hex"
	"strings"
)

// nextInline parses a command typed as one line of words.
func (s *Scanner) nextInline(buf []byte, req *Request) (int, error) {
	n := bytes.IndexByte(buf[s.checked:min(len(buf), maxLine+2)], '\n')
	if n < 0 {
		if len(buf) > maxLine {
			return 0, protocolError("too big inline request")
		}
		s.checked = len(buf)
		return 0, nil
	}
	end := s.checked + n
	*s = Scanner{}
	words, ok := SplitWords(buf[:end], req.Args[:0])
	if !ok {
		return 0, protocolError("unbalanced quotes in request")
	}
	req.inline = AppendCommand(req.inline[:0], words...)
	req.Args = words
	_, err := s.Next(req.inline, req)
	return end + 1, err
}

// SplitWords appends the words of a line to dst, by the quoting rules of
// redis-cli. It fails on a quote that is left open or runs into the next word.
func SplitWords(line []byte, dst [][]byte) ([][]byte, bool) {
	const spaces = " \t\r\n\v\f"
	line, _, _ = bytes.Cut(line, []byte{0})
	for {
		if line = bytes.TrimLeft(line, spaces); len(line) == 0 {
			return dst, true
		}
		n := bytes.IndexAny(line, " \t\r\n\"'")
		if n < 0 {
			return append(dst, line), true
		}
		word := line[:n:n]
		if line = line[n:]; line[0] == '"' || line[0] == '\'' {
			var closed bool
			word, line, closed = unquote(word, line[1:], line[0])
			if !closed || (len(line) > 0 && strings.IndexByte(spaces, line[0]) < 0) {
				return dst, false
			}
		}
		dst = append(dst, word)
	}
}

// unquote appends to word the text up to the closing quote.
func unquote(word, text []byte, quote byte) (_, rest []byte, closed bool) {
	for len(text) > 0 {
		c, used := text[0], 1
		switch {
		case c == quote:
			return word, text[1:], true
		case c != '\\' || len(text) == 1:
		case quote == '"':
			c, used = unescape(text)
		case text[1] == quote:
			c, used = quote, 2
		}
		word, text = append(word, c), text[used:]
	}
	return word, nil, false
}

func unescape(text []byte) (c byte, used int) {
	if len(text) >= 4 && text[1] == 'x' {
		var b [1]byte
		if _, err := hex.Decode(b[:], text[2:4]); err == nil {
			return b[0], 4
		}
	}
	if i := strings.IndexByte("nrtba", text[1]); i >= 0 {
		return "\n\r\t\b\a"[i], 2
	}
	return text[1], 2
}
