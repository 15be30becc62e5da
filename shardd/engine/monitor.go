package engine

import (
	"slices"

	"sluice/wire/link"
	"sluice/wire/resp"
)

// maxTraceSize bounds the commands of one request that MONITOR shows.
const maxTraceSize = 16 << 20

// A trace lists the commands that a transaction or script has run, for a request with link.FlagMonitored.
type trace struct {
	entries     resp.Writer
	count       int
	isTruncated bool
}

// traceCommand must be called before each command of a transaction or script.
func (l *longRequest) traceCommand(origin link.TraceOrigin, database int, args [][]byte) {
	t := &l.trace
	if l.to.flags&link.FlagMonitored == 0 || t.isTruncated {
		return
	}
	if t.isTruncated = int64(len(t.entries.Buf))+sumLengths(args) > maxTraceSize; t.isTruncated {
		args = [][]byte{[]byte("(the remaining commands of this request exceed 16 MiB)")}
	}
	t.entries.Array(2 + len(args))
	t.entries.Int(int64(origin))
	t.entries.Len(database)
	for _, arg := range args {
		t.entries.Bulk(arg)
	}
	t.count++
}

// insertTrace puts the trace before the reply in frame, so that it is retained and repeated with it.
func (l *longRequest) insertTrace(frame []byte) []byte {
	header := resp.Writer{Buf: []byte{link.TraceMarker}}
	header.Array(l.trace.count)
	frame = slices.Insert(frame, link.HeaderSize, append(header.Buf, l.trace.entries.Buf...)...)
	l.trace = trace{}
	return frame
}
