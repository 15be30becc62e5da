package acl

import (
	"bytes"
	"math"

	"sluice/wire/resp"
)

// What a client may send before it has given the password.
const (
	maxUnauthenticatedArgs = 10
	maxUnauthenticatedSize = 8 << 10
)

// CheckUnauthenticatedInput refuses a large request of a client that is not authenticated, as soon as it is announced.
func CheckUnauthenticatedInput(data []byte) error {
	if data[0] != '*' {
		if len(data) > maxUnauthenticatedSize && bytes.IndexByte(data[:maxUnauthenticatedSize], '\n') < 0 {
			return resp.Error("ERR Protocol error: unauthenticated inline request")
		}
		return nil
	}
	args, at := readLength(data, 0)
	if args > maxUnauthenticatedArgs {
		return resp.Error("ERR Protocol error: unauthenticated multibulk length")
	}
	for ; args > 0 && at < len(data); args-- {
		size, start := readLength(data, at)
		if at = start + size + len("\r\n"); size > maxUnauthenticatedSize-start {
			return resp.Error("ERR Protocol error: unauthenticated bulk length")
		}
	}
	return nil
}

// readLength reads the length line at an offset, and returns where it ends. A
// line that is unfinished or malformed announces its own length.
func readLength(data []byte, at int) (length, next int) {
	line, _, whole := bytes.Cut(data[at+1:], []byte("\r\n"))
	n, ok := resp.ParseInt(line)
	if !whole || !ok || n < 0 {
		return max(0, len(line)-maxUnauthenticatedSize+maxUnauthenticatedArgs), len(data)
	}
	return int(min(n, math.MaxInt32)), at + 1 + len(line) + len("\r\n")
}
