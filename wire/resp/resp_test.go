package resp

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"testing"
)

// scan parses input as it would arrive in pieces of a size, and returns the commands and the error.
func scan(input string, piece int) (commands []string, failure string) {
	var s Scanner
	var req Request
	start := 0
	for end := 0; end < len(input); {
		end = min(end+piece, len(input))
		for {
			n, err := s.Next([]byte(input[start:end]), &req)
			if err != nil {
				return commands, err.Error()
			}
			if n == 0 {
				break
			}
			if start += n; len(req.Args) > 0 {
				commands = append(commands, fmt.Sprintf("%q", req.Args))
			}
		}
	}
	return commands, ""
}

func TestRequestsSplitAnywhere(t *testing.T) {
	long := strings.Repeat("x", 1234)
	for _, c := range []struct{ input, want, failure string }{
		{"*2\r\n$3\r\nGET\r\n$1\r\nk\r\n", `["GET" "k"]`, ""},
		{"*1\r\n$0\r\n\r\n*0\r\n*-1\r\n*1\r\n$4\r\nPING\r\n", `[""] ["PING"]`, ""},
		{"*1\r\n$1234\r\n" + long + "\r\n", `["` + long + `"]`, ""},
		{"PING\n\r\n  SET  k\tv \r\n", `["PING"] ["SET" "k" "v"]`, ""},
		{`SET "a\x41\n\"" 'it\'s\n' x"y z"` + "\r\n", `["SET" "aA\n\"" "it's\\n" "xy z"]`, ""},
		{"$3\r\n", `["$3"]`, ""},
		{"GET \"a\"b\r\n", "", "unbalanced quotes in request"},
		{"GET 'a\r\n", "", "unbalanced quotes in request"},
		{"*x\r\n", "", "invalid multibulk length"},
		{"*01\r\n$1\r\na\r\n", "", "invalid multibulk length"},
		{"*2147483648\r\n", "", "invalid multibulk length"},
		{"*1\r\n:1\r\n", "", "expected '$', got ':'"},
		{"*1\r\n\r\n", "", "expected '$', got '\r'"},
		{"*1\r\n$-1\r\n", "", "invalid bulk length"},
		{"*1\r\n$\r\nabc\r\n", "", "invalid bulk length"},
		{"*1\r\n$536870913\r\n", "", "invalid bulk length"},
		{"*1\r\n$536870912\r\nabc", "", ""},
	} {
		for piece := 1; piece <= len(c.input); piece += 1 + piece/50 {
			commands, failure := scan(c.input, piece)
			if got := strings.Join(commands, " "); got != c.want || strings.TrimPrefix(failure, "ERR Protocol error: ") != c.failure {
				t.Fatalf("%q in pieces of %d: got %s, %q", c.input, piece, got, failure)
			}
		}
	}
}

func TestLinesAreLimited(t *testing.T) {
	for prefix, want := range map[string]string{"": "inline request", "*": "mbulk count string", "*1\r\n$": "bulk count string"} {
		if _, failure := scan(prefix+strings.Repeat("1", maxLine+10), 5000); !strings.HasSuffix(failure, "too big "+want) {
			t.Errorf("after %q: got %q", prefix, failure)
		}
	}
}

func FuzzScanner(f *testing.F) {
	f.Add("*2\r\n$3\r\nGET\r\n$10\r\n0123456789\r\nSET 'a' \"\\x00\"\r\n", uint8(3))
	f.Fuzz(func(t *testing.T, input string, piece uint8) {
		whole, failure := scan(input, len(input))
		split, splitFailure := scan(input, int(piece)+1)
		if !reflect.DeepEqual(whole, split) || failure != splitFailure {
			t.Fatalf("whole: %v %q; in pieces: %v %q", whole, failure, split, splitFailure)
		}
	})
}

func FuzzCutReply(f *testing.F) {
	f.Add([]byte("*3\r\n$1\r\na\r\n%1\r\n+k\r\n,1.5\r\n*-1\r\n:5\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		if reply, _, ok := CutReply(input); ok {
			if _, _, short := CutReply(reply[:len(reply)-1]); short {
				t.Fatalf("%q is a reply without its last byte", reply)
			}
		}
	})
}

func FuzzParseInt(f *testing.F) {
	for _, s := range []string{"0", "-0", "+1", "01", "-", "", " 1", "9223372036854775808", strconv.Itoa(math.MinInt64), strconv.Itoa(math.MaxInt64)} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		want, err := strconv.ParseInt(s, 10, 64)
		valid := err == nil && strconv.FormatInt(want, 10) == s
		if got, ok := ParseInt([]byte(s)); ok != valid || (ok && got != want) {
			t.Fatalf("%q gave %d, %v", s, got, ok)
		}
	})
}

func TestWriterInBothProtocols(t *testing.T) {
	for proto, want := range map[Proto]string{
		RESP2: "*2\r\n$1\r\nk\r\n*1\r\n$3\r\n1.5\r\n$-1\r\n*-1\r\n:1\r\n$2\r\nhi\r\n-ERR a b\r\n",
		RESP3: "%1\r\n$1\r\nk\r\n~1\r\n,1.5\r\n_\r\n_\r\n#t\r\n=6\r\ntxt:hi\r\n-ERR a b\r\n",
	} {
		w := Writer{Proto: proto}
		w.BulkString("k")
		w.Set(1)
		w.Double(1.5)
		w.MapAt(0, 1)
		w.Null()
		w.NullArray()
		w.Bool(true)
		w.Verbatim("txt", "hi")
		w.Error("ERR a\nb")
		if string(w.Buf) != want {
			t.Errorf("RESP%d: got %q", proto, w.Buf)
		}
	}
}

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{"h?llo", "hello", true}, {"h*llo", "hllo", true}, {"h*l*", "hello", true}, {"a*b", "abc", false},
		{"h[ae]llo", "hillo", false}, {"h[^e]llo", "hallo", true}, {"[c-a]", "b", true}, {"[a", "a", true},
		{`\*`, "*", true}, {`\*`, "a", false}, {`[\]]`, "]", true}, {"a**", "a", true}, {"", "a", false}, {"", "", true},
		{strings.Repeat("a*", 50) + "b", strings.Repeat("a", 200), false},
	} {
		if got := Match([]byte(c.pattern), []byte(c.text)); got != c.want {
			t.Errorf("Match(%q, %q) = %v", c.pattern, c.text, got)
		}
	}
}
