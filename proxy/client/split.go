package client

import (
	"bytes"
	"slices"
	"strconv"

	"sluice/router/command"
	"sluice/router/slot"
	"sluice/wire/resp"
)

// A splitCommand is an MGET, MSET, DEL, UNLINK, EXISTS or TOUCH over several
// slots. Each slot's part has its own entry in the client's pipeline.
type splitCommand struct {
	partIndexes  []uint16 // for each key, in the command's order
	missingCount int
	total        int64
	values       []byte // the elements of the MGET replies, part after part
	starts       []int  // where each part's are in values
	failure      []byte
}

// A slottedKey is a key's slot above its index among the keys, so sorting groups keys by slot.
type slottedKey uint64

func (k slottedKey) slot() slot.ID { return slot.ID(k >> 32) }
func (k slottedKey) index() uint32 { return uint32(k) }

func startSplit(c *client, cmd *command.Command, req *resp.Request) {
	s, args := &c.worker.scratch, req.Args
	s.keyIndexes = cmd.Keys(args, s.keyIndexes[:0])
	width := (len(args) - 1) / len(s.keyIndexes) // a key, and for MSET its value
	keys := make([]slottedKey, len(s.keyIndexes))
	for i, argIndex := range s.keyIndexes {
		keys[i] = slottedKey(slot.ForKey(args[argIndex]))<<32 | slottedKey(i)
	}
	slices.Sort(keys)

	whole := &splitCommand{partIndexes: make([]uint16, len(keys))}
	collect := whole.collectReply
	for len(keys) > 0 {
		n := 1
		for n < len(keys) && keys[n].slot() == keys[0].slot() {
			n++
		}
		w := s.getWriter(c.login.Proto)
		w.Array(1 + n*width)
		w.Bulk(args[0])
		for _, key := range keys[:n] {
			whole.partIndexes[key.index()] = uint16(whole.missingCount)
			for _, arg := range args[s.keyIndexes[key.index()]:][:width] {
				w.Bulk(arg)
			}
		}
		c.submitPart(keys[0].slot(), cmd, w.Buf, collect)
		whole.missingCount++
		keys = keys[n:]
	}
	c.worker.counters.ByCommand[cmd.ID].Calls -= int64(whole.missingCount - 1) // the shards count each part
}

// collectReply takes the parts' replies in order, and returns the whole with the last.
func (sc *splitCommand) collectReply(reply []byte) []byte {
	token, rest, _ := resp.NextToken(reply)
	switch token.Type {
	case '-':
		if sc.failure == nil {
			sc.failure = bytes.Clone(reply)
		}
	case ':':
		sc.total += token.N
	case '*':
		if len(sc.values)+len(rest) > resp.MaxGathered {
			sc.failure, sc.values = encodeError(resp.ErrHugeGather), nil
		} else if sc.failure == nil {
			sc.starts = append(sc.starts, len(sc.values))
			sc.values = append(sc.values, rest...)
		}
	}
	if sc.missingCount--; sc.missingCount > 0 {
		return nil
	}
	var w resp.Writer
	switch {
	case sc.failure != nil:
		return sc.failure
	case token.Type == ':':
		w.Int(sc.total)
	case token.Type == '*':
		sc.interleaveValues(&w)
	default:
		return reply
	}
	return w.Buf
}

func (sc *splitCommand) interleaveValues(w *resp.Writer) {
	const header = 16
	w.Buf = make([]byte, 0, header+len(sc.values))
	w.Array(len(sc.partIndexes))
	for _, part := range sc.partIndexes {
		value, _, _ := resp.CutReply(sc.values[sc.starts[part]:])
		sc.starts[part] += len(value)
		w.Raw(value)
	}
}

// An orderedPop is an LMPOP or ZMPOP over several slots. It tries the keys in
// turn, those of one slot that are next to each other together.
type orderedPop struct {
	client        *client
	cmd           *command.Command
	name          []byte
	keys, options [][]byte
}

func startOrderedPop(c *client, cmd *command.Command, req *resp.Request) {
	const firstKeyIndex = 2
	args := cloneArgs(req)
	keyCount, _ := resp.ParseInt(args[1])
	c.suspend()
	pop := &orderedPop{client: c, cmd: cmd, name: args[0], keys: args[firstKeyIndex:][:keyCount], options: args[firstKeyIndex+keyCount:]}
	pop.submitStep()
}

func (p *orderedPop) submitStep() {
	id, count := slot.ForKey(p.keys[0]), 1
	for count < len(p.keys) && slot.ForKey(p.keys[count]) == id {
		count++
	}
	part := slices.Concat([][]byte{p.name, strconv.AppendInt(nil, int64(count), 10)}, p.keys[:count], p.options)
	p.keys = p.keys[count:]
	p.client.submitPart(id, p.cmd, resp.AppendCommand(nil, part...), p.collectReply)
}

func (p *orderedPop) collectReply(reply []byte) []byte {
	if !isNull(reply) || len(p.keys) == 0 {
		p.client.resume()
		return reply
	}
	p.client.worker.counters.ByCommand[p.cmd.ID].Calls--
	p.submitStep()
	return nil
}

// cloneArgs returns a command's arguments in memory of their own.
func cloneArgs(req *resp.Request) [][]byte {
	var clone resp.Request
	clone.Parse(bytes.Clone(req.Raw))
	return clone.Args
}
