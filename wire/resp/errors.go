package resp

import (
	"bytes"
	"strings"
)

// Redis's errors that more than one package gives.
const (
	ErrSyntax     Error = "ERR syntax error"
	ErrNotInteger Error = "ERR value is not an integer or out of range"
	ErrNotInt32   Error = "ERR value is out of range, value must between -2147483648 and 2147483647"
	ErrDatabase   Error = "ERR DB index is out of range"
	ErrKeyCount   Error = "ERR Number of keys can't be greater than number of args"

	ErrNoAuth    Error = "NOAUTH Authentication required."
	ErrWrongPass Error = "WRONGPASS invalid username-password pair or user is disabled."
	ErrNoProto   Error = "NOPROTO unsupported protocol version"

	ErrScriptFlushOption Error = "ERR SCRIPT FLUSH only support SYNC|ASYNC option"
	ErrNotBusy           Error = "NOTBUSY No scripts in execution right now."
	ErrSlowlogCount      Error = "ERR count should be greater than or equal to -1"
	ErrUnblockReason     Error = "ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR"
)

// MaxGathered bounds a reply that may repeat large values, such as MGET's.
const MaxGathered = 1 << 30

// ErrHugeGather is the error past MaxGathered.
const ErrHugeGather Error = "ERR the reply would pass 1 GiB"

// ArityError is for the wrong number of arguments to a command, named as in "xgroup|create".
func ArityError(name string) error {
	return Error("ERR wrong number of arguments for '" + name + "' command")
}

// SubcommandError is for a subcommand whose arguments fit its arity, but none of its forms.
func SubcommandError(args [][]byte) error {
	return Error("ERR unknown subcommand or wrong number of arguments for " + Quote(args[1], MaxQuoted) +
		". Try " + strings.ToUpper(string(args[0])) + " HELP.")
}

// MaxQuoted is how many bytes of a request an error repeats.
const MaxQuoted = 128

// Quote repeats up to limit bytes of an argument in an error.
func Quote(arg []byte, limit int) string {
	return "'" + string(BeforeNUL(arg[:min(len(arg), limit)])) + "'"
}

// BeforeNUL cuts an argument where Redis does when it treats it as a C string.
func BeforeNUL(arg []byte) []byte {
	text, _, _ := bytes.Cut(arg, []byte{0})
	return text
}
