package client

import (
	"slices"
	"time"

	"sluice/proxy/info"
	"sluice/proxy/upstream"
	"sluice/wire/link"
	"sluice/wire/resp"
)

const savePollInterval = 20 * time.Millisecond

func listSaveCommands() map[string]localCommand {
	return map[string]localCommand{
		"lastsave": makeReport(info.SaveSources, func(p *info.Page, w *resp.Writer) { w.Int(p.GetLastSave()) }),
		"save": {barrier: true, run: func(c *client, _ *resp.Writer, req *resp.Request) error {
			c.requestSnapshots(req, c.awaitSave)
			return nil
		}},
		"bgsave": {barrier: true, run: func(c *client, _ *resp.Writer, req *resp.Request) error {
			if len(req.Args) > 2 || len(req.Args) == 2 && !resp.Is(req.Args[1], "schedule") {
				return resp.ErrSyntax
			}
			c.requestSnapshots(req, func([]string) { c.confirmSnapshots("Background saving") })
			return nil
		}},
		"bgrewriteaof": {barrier: true, run: func(c *client, _ *resp.Writer, req *resp.Request) error {
			c.requestSnapshots(req, func([]string) { c.confirmSnapshots("Background append only file rewriting") })
			return nil
		}},
	}
}

// requestSnapshots sends req to every shard that has slots, and calls onAccepted unless one refuses it.
func (c *client) requestSnapshots(req *resp.Request, onAccepted func(shardIDs []string)) {
	c.suspend()
	f := newFanOut(c, link.KindShard, req.Raw, nil)
	var attempt func()
	attempt = func() {
		links := c.worker.listSlotOwners()
		if len(links) == 0 {
			c.retrySuspendedCommand(f.startTime, attempt)
			return
		}
		var shardIDs []string
		for _, l := range links {
			shardIDs = append(shardIDs, l.ShardID())
		}
		f.proceed = func([][]byte) { onAccepted(shardIDs) }
		c.worker.pool.SendToEach(links, f.frame, 0, 0, func(answers []upstream.Answer) {
			if slices.ContainsFunc(answers, func(a upstream.Answer) bool { return a.Outcome != upstream.Answered }) {
				c.failSuspendedCommand()
			} else {
				f.finish(upstream.ListReplies(answers))
			}
		})
	}
	attempt()
}

func (c *client) confirmSnapshots(subject string) {
	writer := c.newWriter()
	if c.transaction != nil && c.transaction.splice != nil {
		writer.Status(subject + " scheduled")
	} else {
		writer.Status(subject + " started")
	}
	c.resumeWith(writer.Buf)
}

// awaitSave replies to SAVE once the shards with shardIDs have ended their snapshots.
func (c *client) awaitSave(shardIDs []string) {
	page := new(info.Page)
	collectInfo(c, page, info.SaveSources, func() {
		if page.IsSaving() && c.connState.hasSocket() {
			c.worker.pool.RunAfter(savePollInterval, func() { c.awaitSave(shardIDs) })
			return
		}
		writer := c.newWriter()
		writer.OK()
		c.resumeWithResult(writer, page.CheckSave(shardIDs))
	})
}
