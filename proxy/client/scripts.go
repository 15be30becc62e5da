package client

import (
	"bytes"
	"slices"

	"sluice/proxy/scriptcache"
	"sluice/proxy/upstream"
	"sluice/router/command"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// prepareScript sees to it that a script that is about to run is known to every
// shard, and returns what it may do.
func (c *client) prepareScript(cmd *command.Command, args [][]byte) (traits upstream.Traits, maySelect bool) {
	var script *scriptcache.Script
	switch cmd {
	case cmdFCall, cmdFCallRO: // every shard has the libraries
		if !c.worker.librariesMayPublish {
			return 0, false
		}
	case cmdEval, cmdEvalRO:
		script = c.worker.scripts.Add(args[1], false)
		c.shareScript(script)
	default:
		script = c.worker.scripts.Use(args[1])
	}
	if script == nil || script.MayPublish {
		traits = upstream.Publishes
	}
	return traits, script != nil && script.MaySelect
}

// shareScript sends a script to every shard. The client's next reply waits for
// them, so whoever has seen it finds the script through any proxy.
func (c *client) shareScript(script *scriptcache.Script) {
	if cache := c.worker.scripts; !cache.IsShared(script) {
		entry := c.pipeline.Reserve()
		cache.Share(script, func() { c.pipeline.Complete(entry, nil) })
	}
}

// runOnScriptCaches is runOnAvailableShards. If every shard is known to have the scripts, one
// speaks for all: it is enough to bring the news of a flush, which comes ahead of its reply.
func (f *fanOut) runOnScriptCaches(allLoaded bool) {
	w := f.client.worker
	l, generation := w.pool.Route(upstream.NoSlot), w.scripts.Generation()
	if !allLoaded || l == nil {
		f.runOnAvailableShards()
		return
	}
	l.SendRequest(f.frame, upstream.FailsIfAbsent, func(outcome upstream.Outcome, reply []byte) {
		if outcome == upstream.Answered && generation == w.scripts.Generation() {
			f.client.resumeWith(reply)
		} else {
			f.runOnAvailableShards()
		}
	})
}

func runScriptLoad(c *client, _ *resp.Writer, req *resp.Request) error {
	cache, body := c.worker.scripts, bytes.Clone(req.Args[2])
	generation, loaded := cache.Generation(), cache.IsBodyLoaded(body) && !c.hasOwnScripts()
	if loaded {
		cache.Add(body, true)
	}
	c.suspend()
	newFanOut(c, link.KindShard, req.Raw, func(w *resp.Writer, replies [][]byte) {
		cache.NoteLoaded(body, generation, len(replies))
		takeFirstReply(w, replies)
	}).runOnScriptCaches(loaded)
	return nil
}

// runScriptExists says yes only of scripts that every shard has.
func runScriptExists(c *client, _ *resp.Writer, req *resp.Request) error {
	missing := make([]bool, len(req.Args)-2)
	uncertain := c.hasOwnScripts() || slices.ContainsFunc(req.Args[2:], func(digest []byte) bool { return !c.worker.scripts.IsDigestLoaded(digest) })
	c.suspend()
	newFanOut(c, link.KindShard, req.Raw, func(w *resp.Writer, replies [][]byte) {
		for _, reply := range replies {
			for i, flag := range splitElements(reply) {
				missing[i] = missing[i] || string(getText(flag)) == "0"
			}
		}
		w.Array(len(missing))
		for _, isMissing := range missing {
			w.Flag(!isMissing)
		}
	}).runOnScriptCaches(!uncertain)
	return nil
}

// runScriptFlush has the proxies forget first, or they would load the scripts again.
func runScriptFlush(c *client, _ *resp.Writer, req *resp.Request) error {
	if options := req.Args[2:]; len(options) > 1 || len(options) == 1 && !resp.Is(options[0], "sync") && !resp.Is(options[0], "async") {
		return resp.ErrScriptFlushOption
	}
	if !c.hasOwnScripts() {
		c.runOnWorkersAndShards(actionFlushScripts, req)
		return nil
	}
	c.suspend()
	newFanOut(c, link.KindShard, resp.AppendCommand(nil, "SLUICE", "FLUSHSCRIPTS"), takeFirstReply).runOnAvailableShards()
	return nil
}

// hasOwnScripts reports whether SCRIPT FLUSH affects only the client's tenant. Only the shard of its database knows of that.
func (c *client) hasOwnScripts() bool { return c.login.User.HomeDatabase != 0 }

func runScriptKill(c *client, _ *resp.Writer, _ *resp.Request) error {
	c.suspend()
	newFanOut(c, link.KindKillScript, nil, mergeKillReplies).runOnAvailableShards()
	return nil
}

var notBusyReply = encodeError(resp.ErrNotBusy)

// mergeKillReplies prefers a script that was killed to one that cannot be, and that to none.
func mergeKillReplies(w *resp.Writer, replies [][]byte) {
	best := notBusyReply
	for _, reply := range replies {
		if isError(best) && !bytes.Equal(reply, notBusyReply) {
			best = reply
		}
	}
	w.Raw(best)
}
