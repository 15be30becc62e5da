package command

import (
	"bytes"
	"math"

	"sluice/shardd/store/stream"
	"sluice/wire/resp"
)

const errStreamID resp.Error = "ERR Invalid stream ID specified as stream command argument"

// maxStreamIDArg is the longest text that is taken for an ID, padding included.
const maxStreamIDArg = 127

// parseStreamID parses "ms-seq", or "ms" for "ms-0".
func parseStreamID(arg []byte) (stream.ID, error) { return parseStreamIDOr(arg, 0) }

// parseStreamIDOr is parseStreamID with another default for seq.
func parseStreamIDOr(arg []byte, seq uint64) (stream.ID, error) {
	msText, seqText, hasSeq := bytes.Cut(resp.BeforeNUL(arg), []byte("-"))
	ms, ok := parseUnsigned(msText)
	if ok && hasSeq {
		seq, ok = parseUnsigned(seqText)
	}
	if !ok || len(arg) > maxStreamIDArg {
		return stream.ID{}, errStreamID
	}
	return stream.ID{Ms: ms, Seq: seq}, nil
}

// parseStreamEdge also takes "-" and "+", for the least and the greatest ID.
func parseStreamEdge(arg []byte, seq uint64) (stream.ID, error) {
	switch string(arg) {
	case "-":
		return stream.ID{}, nil
	case "+":
		return stream.MaxID, nil
	}
	return parseStreamIDOr(arg, seq)
}

// parseStreamBound also takes "(id", for the ID that step moves to.
func parseStreamBound(arg []byte, seq uint64, step func(stream.ID) (stream.ID, bool), atLimit error) (stream.ID, error) {
	if len(arg) < 2 || arg[0] != '(' {
		return parseStreamEdge(arg, seq)
	}
	id, err := parseStreamIDOr(arg[1:], seq)
	if err != nil {
		return id, err
	}
	id, ok := step(id)
	if !ok {
		return id, atLimit
	}
	return id, nil
}

func parseStreamStart(arg []byte) (stream.ID, error) {
	return parseStreamBound(arg, 0, stream.ID.Next, resp.Error("ERR invalid start ID for the interval"))
}

// parseStreamRange returns the first and the last ID of a range.
func parseStreamRange(startArg, endArg []byte) (start, end stream.ID, err error) {
	if start, err = parseStreamStart(startArg); err != nil {
		return start, end, err
	}
	end, err = parseStreamBound(endArg, math.MaxUint64, stream.ID.Prev, resp.Error("ERR invalid end ID for the interval"))
	return start, end, err
}

// parseStreamIDs appends IDs up to the first argument that is not one, and returns that one's error.
func parseStreamIDs(ids []stream.ID, args [][]byte) ([]stream.ID, error) {
	for _, arg := range args {
		id, err := parseStreamID(arg)
		if err != nil {
			return ids, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// fewStreamIDs is how many IDs a command may name without an allocation.
const fewStreamIDs = 32

// parseStreamCount parses a COUNT for which anything below 1 means no limit.
func parseStreamCount(arg []byte) (int64, error) {
	n, err := parseInt(arg)
	if n <= 0 {
		n = math.MaxInt64
	}
	return n, err
}

func errNoStreamOrGroup(key, group []byte, suffix string) error {
	return resp.Error("NOGROUP No such key '" + string(resp.BeforeNUL(key)) + "' or consumer group '" + string(resp.BeforeNUL(group)) + "'" + suffix)
}

func errNoGroup(key, group []byte) error {
	return resp.Error("NOGROUP No such consumer group '" + string(resp.BeforeNUL(group)) + "' for key name '" + string(resp.BeforeNUL(key)) + "'")
}
