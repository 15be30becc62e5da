package client

import (
	"bytes"
	"slices"
	"time"

	"sluice/proxy/upstream"
	"sluice/router/command"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// A merger makes one reply of several.
type merger func(w *resp.Writer, replies [][]byte)

// A fanOut is a command that goes to several shards while its client is suspended.
type fanOut struct {
	client    *client
	frame     link.Frame
	merge     merger
	proceed   func(replies [][]byte) // replaces merge, for a command that resumes its client later
	startTime time.Duration
}

func newFanOut(c *client, kind link.Kind, command []byte, merge merger) *fanOut {
	return &fanOut{
		client: c, merge: merge, startTime: c.worker.pool.Now(),
		frame: link.Frame{Kind: kind, Flags: link.ProtoFlag(c.login.Proto), User: c.pipeline.UserID, Body: bytes.Clone(command)},
	}
}

// makeFanOut returns a command that every available shard runs.
func makeFanOut(merge merger) localCommand {
	return localCommand{barrier: true, run: func(c *client, _ *resp.Writer, req *resp.Request) error {
		c.suspend()
		newFanOut(c, link.KindShard, req.Raw, merge).runOnAvailableShards()
		return nil
	}}
}

// runOnAvailableShards waits while there is none, since a restart is only a pause.
func (f *fanOut) runOnAvailableShards() {
	pool := f.client.worker.pool
	pool.SendToEach(pool.ListLinks((*upstream.Link).IsAvailable), f.frame, upstream.FailsIfAbsent, 0, func(answers []upstream.Answer) {
		if replies := upstream.ListReplies(answers); len(replies) > 0 {
			f.finish(replies)
		} else {
			f.client.retrySuspendedCommand(f.startTime, f.runOnAvailableShards)
		}
	})
}

func (w *Worker) listSlotOwners() []*upstream.Link {
	return w.pool.ListLinks(func(l *upstream.Link) bool { return w.pool.Map().Shard(l.ShardID()).Slots.Len() > 0 })
}

// runOnAllSlots runs KEYS, DBSIZE, RANDOMKEY or a flush on every shard that has slots.
func (c *client) runOnAllSlots(cmd *command.Command, req *resp.Request) {
	if !c.awaitPipelineDrain() {
		return
	}
	merge := takeFirstReply
	switch cmd.Name {
	case "keys":
		merge = concatenateReplies
	case "dbsize":
		merge = sumReplies
	case "randomkey":
		merge = c.worker.pickRandomKey
	}
	c.suspend()
	c.worker.counters.ByCommand[cmd.ID].Calls++
	newFanOut(c, link.KindAllSlots, req.Raw, merge).runOnSlotOwners(cmd)
}

// runOnSlotOwners starts over whenever a shard says that slots are moving, so that none is missed or counted twice.
func (f *fanOut) runOnSlotOwners(cmd *command.Command) {
	w := f.client.worker
	f.frame.Epoch, f.frame.Client = int64(w.pool.Map().Epoch), f.client.getID() // the id is for the slow log
	w.pool.SendToEach(w.listSlotOwners(), f.frame, commandTraits[cmd.ID], 0, func(answers []upstream.Answer) {
		replies := upstream.ListReplies(answers)
		w.counters.ByCommand[cmd.ID].Calls -= int64(len(replies))
		switch {
		case slices.ContainsFunc(answers, func(a upstream.Answer) bool { return a.Outcome == upstream.Failed }):
			f.client.failSuspendedCommand()
		case len(replies) == 0 || len(replies) < len(answers):
			f.client.retrySuspendedCommand(f.startTime, func() { f.runOnSlotOwners(cmd) })
		default:
			f.finish(replies)
		}
	})
}

// retrySuspendedCommand calls attempt after a delay, unless the shard timeout has passed since startTime.
func (c *client) retrySuspendedCommand(startTime time.Duration, attempt func()) {
	w := c.worker
	if elapsed := w.pool.Now() - startTime; elapsed < w.config.ShardTimeout {
		w.pool.RunAfter(upstream.GetRetryDelay(elapsed), attempt)
	} else {
		c.failSuspendedCommand()
	}
}

func (c *client) failSuspendedCommand() {
	c.resume()
	c.closeAfterFailure()
}

// finish replies with the first error, or else the merged replies. SCRIPT KILL's errors are merged too.
func (f *fanOut) finish(replies [][]byte) {
	f.client.noteLatency(f.client.worker.pool.Now() - f.startTime)
	w := f.client.newWriter()
	if i := slices.IndexFunc(replies, isError); i >= 0 && f.frame.Kind != link.KindKillScript {
		w.Raw(replies[i])
	} else if f.proceed != nil {
		f.proceed(replies)
		return
	} else {
		f.merge(w, replies)
	}
	f.client.resumeWith(w.Buf)
}

func takeFirstReply(w *resp.Writer, replies [][]byte) { w.Raw(replies[0]) }

func sumIntegers(replies [][]byte) (sum int64) {
	for _, reply := range replies {
		token, _, _ := resp.NextToken(reply)
		sum += token.N
	}
	return sum
}

func sumReplies(w *resp.Writer, replies [][]byte) { w.Int(sumIntegers(replies)) }

func concatenateReplies(w *resp.Writer, replies [][]byte) {
	w.Array(int(sumIntegers(replies))) // of the arrays' lengths
	for _, reply := range replies {
		_, elements, _ := resp.NextToken(reply)
		w.Raw(elements)
	}
}

func (w *Worker) pickRandomKey(writer *resp.Writer, replies [][]byte) {
	if keys := slices.DeleteFunc(replies, isNull); len(keys) > 0 {
		writer.Raw(keys[w.random.IntN(len(keys))])
	} else {
		writer.Null()
	}
}
