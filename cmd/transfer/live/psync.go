package live

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"sluice/wire/resp"
)

const (
	// valkeyVersion has Valkey 9 send its own RDB format. The older one cannot hold the expiry of hash fields.
	valkeyVersion = "9.1.0"
	endMarkSize   = 40
)

// errSyncRefused means that the source lacks PSYNC or denies it to the user.
var errSyncRefused = errors.New("the source refuses PSYNC")

// A position is a place in a primary's replication stream.
type position struct {
	replicationID string
	offset        int64 // counts the bytes before it
}

// A syncSession is a connection on which the source has accepted PSYNC.
type syncSession struct {
	*connection
	position
	hasSnapshot bool // an RDB file precedes the stream
}

// requestSync asks for the stream from a position on. The source sends a snapshot if that is the zero value, or too old.
func requestSync(ctx context.Context, endpoint *Endpoint, from position) (_ *syncSession, err error) {
	conn, err := endpoint.dial(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			conn.close()
		}
	}()
	for _, option := range [][]string{{"REPLCONF", "capa", "eof", "capa", "psync2"}, {"REPLCONF", "version", valkeyVersion}} {
		if _, err := conn.call(option...); err != nil && !isErrorReply(err) {
			return nil, err
		}
	}
	id, next := "?", int64(-1)
	if from.replicationID != "" {
		id, next = from.replicationID, from.offset+1
	}
	value, err := conn.call("PSYNC", id, strconv.FormatInt(next, 10))
	if isErrorReply(err) && !isTemporary(err) {
		return nil, fmt.Errorf("%w (%.80s)", errSyncRefused, err.Error())
	} else if err != nil {
		return nil, err
	}
	session := &syncSession{connection: conn, position: from}
	switch words := strings.Fields(string(value.text)); {
	case len(words) == 3 && words[0] == "FULLRESYNC":
		session.replicationID, session.hasSnapshot = words[1], true
		session.offset, err = strconv.ParseInt(words[2], 10, 64)
	case len(words) == 2 && words[0] == "CONTINUE" && from.replicationID != "":
		session.replicationID = words[1]
	case len(words) != 1 || words[0] != "CONTINUE" || from.replicationID == "":
		err = newProtocolError('+', value.text)
	}
	return session, err
}

// isTemporary reports whether an error reply describes a state of the server that passes.
func isTemporary(err error) bool {
	code, _, _ := strings.Cut(err.Error(), " ")
	return slices.Contains([]string{"LOADING", "NOMASTERLINK", "MASTERDOWN", "BUSY"}, code)
}

// copySnapshot copies exactly the RDB file that follows FULLRESYNC. It has
// a length if the source has written it to disk, and otherwise an end mark.
func copySnapshot(sink io.Writer, input replyReader) error {
	replyType, text, err := input.readHeader()
	if err != nil {
		return err
	}
	if mark, found := bytes.CutPrefix(text, []byte("EOF:")); found && replyType == '$' && len(mark) == endMarkSize {
		return copyUntilMark(sink, input.Reader, bytes.Clone(mark))
	}
	length, ok := resp.ParseInt(text)
	if !ok || replyType != '$' || length < 0 {
		return newProtocolError(replyType, text)
	}
	_, err = io.CopyN(sink, input, length)
	return err
}

func copyUntilMark(sink io.Writer, input *bufio.Reader, mark []byte) error {
	for {
		if _, err := input.Peek(len(mark)); err != nil {
			return err
		}
		buffered, _ := input.Peek(input.Buffered())
		data, _, found := bytes.Cut(buffered, mark)
		if !found {
			data = buffered[:len(buffered)-len(mark)+1] // the rest may begin the mark
		}
		if _, err := sink.Write(data); err != nil {
			return err
		}
		if _, _ = input.Discard(len(data)); found { // buffered bytes cannot fail
			_, err := input.Discard(len(mark))
			return err
		}
	}
}
