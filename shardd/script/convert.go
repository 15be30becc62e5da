package script

import (
	"strings"

	"sluice/shardd/script/vm"
	"sluice/wire/resp"
)

const (
	maxReplyDepth = 7995 // ends a table that contains itself where Redis does
	valueWork     = 8    // of converting one value
	headerBytes   = 8    // typical of one value in a reply, without its text
)

// The fields of the tables that stand for RESP types.
var (
	keyError     = vm.Key("err")
	keyCounted   = vm.Key("ignore_error_stats_update")
	keyStatus    = vm.Key("ok")
	keyDouble    = vm.Key("double")
	keyBigNumber = vm.Key("big_number")
	keyVerbatim  = vm.Key("verbatim_string")
	keyFormat    = vm.Key("format")
	keyString    = vm.Key("string")
	keyMap       = vm.Key("map")
	keySet       = vm.Key("set")
)

// fromReply converts the first reply in buf, which a handler wrote.
func (r *Runner) fromReply(l *vm.Thread, buf []byte) (v vm.Value, rest []byte) {
	token, rest, _ := resp.NextToken(buf)
	switch token.Type {
	case '$':
		return l.NewString(token.Text), rest
	case ':':
		return vm.Int(token.N), rest
	case '*':
		return r.fromArray(l, int(token.N), rest)
	case '%', '~':
		return r.fromMapOrSet(l, token, rest)
	}
	return r.fromScalar(l, token), rest
}

func (r *Runner) fromScalar(l *vm.Thread, token resp.Token) vm.Value {
	switch token.Type {
	case '+':
		return l.NewRecord(keyStatus, l.NewString(token.Text)).Value()
	case '-':
		return r.newErrorTable(string(token.Text), true)
	case ',':
		f, _ := l.ToNumber(l.NewString(token.Text))
		return l.NewRecord(keyDouble, vm.Number(f)).Value()
	case '#':
		return vm.Bool(token.Text[0] == 't')
	case '=':
		t := l.NewRecord(keyString, l.NewString(token.Text[4:]))
		l.RawSet(t, keyFormat, l.NewString(token.Text[:3]))
		return l.NewRecord(keyVerbatim, t.Value()).Value()
	}
	if r.proto == resp.RESP3 {
		return vm.Nil
	}
	return vm.False
}

func (r *Runner) fromArray(l *vm.Thread, n int, buf []byte) (v vm.Value, rest []byte) {
	t := l.NewList(n)
	l.Push(t.Value()) // so that its elements count as reachable
	for i := range n {
		l.AddWork(valueWork)
		v, buf = r.fromReply(l, buf)
		l.SetInt(t, i+1, v)
	}
	return l.Pop(), buf
}

func (r *Runner) fromMapOrSet(l *vm.Thread, token resp.Token, buf []byte) (_ vm.Value, rest []byte) {
	field, n := keySet, int(token.N)
	if token.Type == '%' {
		field, n = keyMap, n/2
	}
	t := l.PushNewTable()
	for range n {
		l.AddWork(valueWork)
		var key vm.Value
		v := vm.True
		if key, buf = r.fromReply(l, buf); token.Type == '%' {
			v, buf = r.fromReply(l, buf)
		}
		l.RawSet(t, key, v)
	}
	return l.NewRecord(field, l.Pop()).Value(), buf
}

// writeResult turns what the script returned into its reply.
func (r *Runner) writeResult(result vm.Value) {
	r.out.Proto = r.client
	if t := result.Table(); t != nil {
		if text, ok := r.getStringField(t, keyError); ok {
			r.result = newReplyError(vm.TrimAtNUL(text), r.isCounted(t))
			return
		}
	}
	r.write(result, 0)
}

func (r *Runner) getStringField(t *vm.Table, key vm.Value) (string, bool) {
	v := r.machine.RawGet(t, key)
	return v.Text(), v.IsString()
}

func (r *Runner) write(v vm.Value, depth int) {
	r.machine.AddWork(valueWork)
	if r.machine.AddExternalMemory(headerBytes); depth == maxReplyDepth {
		r.out.Error("ERR reached lua stack limit")
		return
	}
	switch v.Kind() {
	case vm.KindString:
		r.out.BulkString(r.countReplyText(v.Text()))
	case vm.KindNumber:
		r.out.Int(vm.Truncate(v.Float()))
	case vm.KindBool:
		switch {
		case r.proto == resp.RESP3:
			r.out.Bool(v.IsTruthy())
		case v.IsTruthy():
			r.out.Int(1)
		default:
			r.out.Null()
		}
	case vm.KindTable:
		if t := v.Table(); !t.HasHashPart() || !r.writeScalar(t) {
			r.writeAggregate(t, depth+1)
		}
	default:
		r.out.Null()
	}
}

// countReplyText counts text, which is about to be added to the reply, toward the memory limit.
func (r *Runner) countReplyText(text string) string {
	r.machine.AddExternalMemory(len(text))
	return text
}

var oneLine = strings.NewReplacer("\r", " ", "\n", " ")

// writeScalar writes a table that stands for a scalar, and reports whether it is one.
func (r *Runner) writeScalar(t *vm.Table) bool {
	if text, ok := r.getStringField(t, keyError); ok {
		r.out.Error(r.countReplyText(strings.TrimRight(vm.TrimAtNUL(text), "\r\n")))
	} else if text, ok := r.getStringField(t, keyStatus); ok {
		r.out.Status(r.countReplyText(vm.TrimAtNUL(text)))
	} else if f := r.machine.RawGet(t, keyDouble); f.IsNumber() {
		r.out.Double(f.Float())
	} else if text, ok := r.getStringField(t, keyBigNumber); ok {
		r.writeBigNumber(oneLine.Replace(r.countReplyText(text)))
	} else if verbatim := r.machine.RawGet(t, keyVerbatim).Table(); verbatim != nil {
		format, hasFormat := r.getStringField(verbatim, keyFormat)
		text, hasText := r.getStringField(verbatim, keyString)
		if !hasFormat || !hasText {
			return false
		}
		r.out.Verbatim((vm.TrimAtNUL(format[:min(len(format), 3)]) + "   ")[:3], r.countReplyText(text))
	} else {
		return false
	}
	return true
}

func (r *Runner) writeBigNumber(digits string) {
	if r.client == resp.RESP3 {
		r.out.Raw([]byte("(" + digits + "\r\n"))
	} else {
		r.out.BulkString(digits)
	}
}

func (r *Runner) writeAggregate(t *vm.Table, depth int) {
	if pairs := r.machine.RawGet(t, keyMap).Table(); pairs != nil {
		r.out.Map(r.countKeys(pairs))
		for key, v := range r.machine.Pairs(pairs) {
			r.write(key, depth)
			r.write(v, depth)
		}
		return
	}
	if members := r.machine.RawGet(t, keySet).Table(); members != nil {
		r.out.Set(r.countKeys(members))
		for key := range r.machine.Pairs(members) {
			r.write(key, depth)
		}
		return
	}
	n := 0
	for !r.machine.GetInt(t, n+1).IsNil() {
		n++
	}
	r.out.Array(n)
	for i := range n {
		r.write(r.machine.GetInt(t, i+1), depth)
	}
}

func (r *Runner) countKeys(t *vm.Table) (n int) {
	for range r.machine.Pairs(t) {
		n++
	}
	return n
}
