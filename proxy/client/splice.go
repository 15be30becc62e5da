package client

import (
	"bytes"

	"sluice/router/command"
	"sluice/wire/resp"
)

// A queuedLocalCommand is a command in a transaction that the proxy runs itself, after the shard's.
type queuedLocalCommand struct {
	index         int // how many of the shard's commands precede it
	command       []byte
	replacesReply bool // the shard runs it too, as its command at index
}

// An execSplice merges the replies of a transaction's local commands into the shard's.
type execSplice struct {
	localCommands []queuedLocalCommand
	shardReplies  [][]byte
	writtenCount  int // of shardReplies
}

// startSplice returns the header of EXEC's reply, whose elements continueExec writes.
func (c *client) startSplice(reply []byte, localCommands []queuedLocalCommand) []byte {
	if c.transaction != nil && len(reply) > 0 && reply[0] == '*' && !isNull(reply) {
		s := &execSplice{localCommands: localCommands, shardReplies: splitElements(bytes.Clone(reply))}
		c.transaction.splice = s
		w := c.newWriter()
		count := len(s.shardReplies)
		for _, local := range localCommands {
			if !local.replacesReply {
				count++
			}
		}
		w.Array(count)
		reply = w.Buf
	}
	c.resume()
	return reply
}

// continueExec writes the shard's replies, and between them runs the local commands, any of which may suspend the client.
func (c *client) continueExec() {
	for tx := c.transaction; c.execState == execSplicing; {
		switch {
		case tx == nil || tx.splice == nil:
			c.setExecState(execReady)
		case len(tx.splice.localCommands) > 0 && tx.splice.localCommands[0].index <= tx.splice.writtenCount:
			var req resp.Request
			replacesReply := tx.splice.localCommands[0].replacesReply
			if req.Parse(tx.splice.localCommands[0].command); replacesReply {
				tx.splice.writtenCount++
			}
			tx.splice.localCommands = tx.splice.localCommands[1:]
			if cmd, _ := command.Lookup(req.Args); c.admitQueuedCommand(cmd, req.Args) {
				c.runLocal(cmd, &req)
				c.emitSpliced(cmd, req.Args, replacesReply)
			}
		case tx.splice.writtenCount < len(tx.splice.shardReplies):
			c.emitTraced()
			c.reply(tx.splice.shardReplies[tx.splice.writtenCount])
			tx.splice.writtenCount++
		default:
			tx.splice = nil
		}
	}
}
