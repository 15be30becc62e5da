package lib

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"sluice/shardd/script/vm"
)

const maxFormattedNumber = 512 // bytes, as in "%99.99f" of 1e308

// A directive is one of C's printf.
type directive struct {
	flags     string
	width     int
	precision int // -1 if there is none
	verb      byte
}

func (d directive) has(flag byte) bool { return strings.IndexByte(d.flags, flag) >= 0 }

func format(l *vm.Thread) int {
	rest := vm.StringArg(l, 1)
	buf := l.TakeBuffer()
	for arg := 2; ; {
		l.AddWork(32)
		plain, after, found := strings.Cut(rest, "%")
		if buf = l.Append(buf, plain); !found {
			return l.Return(l.FinishBuffer(buf))
		}
		if strings.HasPrefix(after, "%") {
			buf, rest = append(buf, '%'), after[1:]
			continue
		}
		if arg > l.GetTop() {
			vm.FailArg(l, arg, "no value")
		}
		var d directive
		d, rest = cutDirective(l, after)
		buf = d.append(l, l.Grow(buf, maxFormattedNumber), arg)
		arg++
	}
}

func cutDirective(l *vm.Thread, s string) (d directive, rest string) {
	rest = strings.TrimLeft(s, "-+ #0")
	d.flags, d.precision = s[:len(s)-len(rest)], -1
	if len(d.flags) > 5 {
		vm.Fail(l, "invalid format (repeated flags)")
	}
	if d.width, rest = cutTwoDigits(rest); strings.HasPrefix(rest, ".") {
		d.precision, rest = cutTwoDigits(rest[1:])
	}
	if rest == "" {
		vm.Fail(l, "invalid option '%%' to 'format'")
	}
	if d.verb = rest[0]; d.verb-'0' < 10 {
		vm.Fail(l, "invalid format (width or precision too long)")
	}
	return d, rest[1:]
}

func cutTwoDigits(s string) (n int, rest string) {
	for i := 0; i < 2 && s != "" && s[0]-'0' < 10; i++ {
		n, s = n*10+int(s[0]-'0'), s[1:]
	}
	return n, s
}

func (d directive) append(l *vm.Thread, buf []byte, arg int) []byte {
	switch d.verb {
	case 'c':
		c := byte(vm.IntArg(l, arg))
		padded := d.pad(buf, "", string([]byte{c}), false)
		return padded[:len(buf)+len(vm.TrimAtNUL(string(padded[len(buf):])))]
	case 'd', 'i':
		n := vm.LongArg(l, arg)
		return d.appendInteger(buf, d.sign(n < 0), uint64(max(n, -n)))
	case 'o', 'u', 'x', 'X':
		return d.appendInteger(buf, "", unsigned(vm.NumberArg(l, arg)))
	case 'e', 'E', 'f', 'g', 'G':
		return d.appendFloat(buf, vm.NumberArg(l, arg))
	case 'q':
		s := vm.StringArg(l, arg)
		l.Allocate(2 * len(s))
		return append(l.Append(append(buf, '"'), quoter.Replace(s)), '"')
	case 's':
		s := vm.StringArg(l, arg)
		if d.precision < 0 && len(s) >= 100 { // Lua keeps such a string whole
			return l.Append(buf, s)
		}
		if d.precision >= 0 {
			s = s[:min(len(s), d.precision)]
		}
		return d.pad(buf, "", vm.TrimAtNUL(s), false)
	}
	vm.Fail(l, "invalid option '%%%s' to 'format'", vm.TrimAtNUL(string([]byte{d.verb})))
	return nil
}

var quoter = strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\n", "\\\n", "\r", `\r`, "\x00", `\000`)

// unsigned converts as C does on amd64.
func unsigned(f float64) uint64 {
	if f >= 1<<63 {
		return uint64(vm.Truncate(f-(1<<63))) ^ 1<<63
	}
	return uint64(vm.Truncate(f))
}

func (d directive) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case d.has('+'):
		return "+"
	case d.has(' '):
		return " "
	}
	return ""
}

func (d directive) appendInteger(buf []byte, prefix string, n uint64) []byte {
	base := 10
	switch d.verb {
	case 'o':
		base = 8
	case 'x', 'X':
		if base = 16; d.has('#') && n != 0 {
			prefix = "0" + string(d.verb)
		}
	}
	digits := strconv.FormatUint(n, base)
	if n == 0 && d.precision == 0 {
		digits = ""
	}
	digits = strings.Repeat("0", max(d.precision-len(digits), 0)) + digits
	if d.verb == 'o' && d.has('#') && !strings.HasPrefix(digits, "0") {
		digits = "0" + digits
	}
	if d.verb == 'X' {
		digits = strings.ToUpper(digits)
	}
	return d.pad(buf, prefix, digits, d.precision < 0)
}

func (d directive) appendFloat(buf []byte, f float64) []byte {
	verb, precision, size := d.verb|' ', d.precision, math.Abs(f)
	if precision < 0 {
		precision = 6
	}
	finite := size <= math.MaxFloat64
	if verb == 'g' {
		if precision = max(precision, 1); d.has('#') && finite {
			verb, precision = withTrailingZeros(size, precision)
		}
	}
	var room [32]byte
	digits := string(vm.AppendFloat(room[:0], size, verb, precision))
	if d.has('#') && finite && !strings.Contains(digits, ".") {
		at := strings.IndexByte(digits+"e", 'e')
		digits = digits[:at] + "." + digits[at:]
	}
	if d.verb < 'a' {
		digits = strings.ToUpper(digits)
	}
	return d.pad(buf, d.sign(math.Signbit(f)), digits, finite)
}

// withTrailingZeros returns the verb and precision that %#g stands for.
func withTrailingZeros(f float64, significant int) (verb byte, precision int) {
	_, power, _ := bytes.Cut(strconv.AppendFloat(nil, f, 'e', significant-1, 64), []byte("e"))
	if exponent, _ := strconv.Atoi(string(power)); exponent >= -4 && exponent < significant {
		return 'f', significant - 1 - exponent
	}
	return 'e', significant - 1
}

func (d directive) pad(buf []byte, prefix, text string, zerosFit bool) []byte {
	missing := max(d.width-len(prefix)-len(text), 0)
	switch {
	case d.has('-'):
		text += strings.Repeat(" ", missing)
	case d.has('0') && zerosFit:
		prefix += strings.Repeat("0", missing)
	default:
		buf = append(buf, strings.Repeat(" ", missing)...)
	}
	return append(append(buf, prefix...), text...)
}
