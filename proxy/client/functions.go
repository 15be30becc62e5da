package client

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	"sluice/proxy/scriptcache"
	"sluice/proxy/upstream"
	"sluice/router/command"
	"sluice/router/slot"
	"sluice/wire/link"
	"sluice/wire/resp"
)

var errStalePlan = errors.New("the function libraries were changed concurrently")

// changesLibraries reports whether cmd is FUNCTION LOAD, DELETE, FLUSH or RESTORE.
func changesLibraries(cmd *command.Command) bool {
	return cmd.Is(command.LoadsLibraries) && cmd.Is(command.Write)
}

func mayLibrariesPublish(settings slot.Settings) bool {
	return slices.ContainsFunc(settings.ListLibraries(), func(l slot.Library) bool { return scriptcache.MayPublish([]byte(l.Code)) })
}

// makeFunctionCommand returns a subcommand of FUNCTION other than HELP.
func makeFunctionCommand(cmd *command.Command) localCommand {
	return localCommand{barrier: true, run: func(c *client, _ *resp.Writer, req *resp.Request) error {
		switch c.suspend(); {
		case cmd.Name == "function|kill":
			newFanOut(c, link.KindKillScript, req.Raw, mergeKillReplies).runOnAvailableShards()
		case cmd.Name == "function|stats":
			newFanOut(c, link.KindKillScript, req.Raw, mergeFunctionStats).runOnAvailableShards()
		case changesLibraries(cmd):
			c.changeLibraries(newFanOut(c, link.KindShard, req.Raw, nil))
		default:
			newFanOut(c, link.KindShard, req.Raw, takeFirstReply).runOnAnyShard()
		}
		return nil
	}}
}

// runOnAnyShard is runOnAvailableShards for a command to which every shard has the same reply.
func (f *fanOut) runOnAnyShard() {
	l := f.client.worker.pool.Route(upstream.NoSlot)
	if l == nil {
		f.client.retrySuspendedCommand(f.startTime, f.runOnAnyShard)
		return
	}
	l.SendRequest(f.frame, upstream.FailsIfAbsent, func(outcome upstream.Outcome, reply []byte) {
		if outcome == upstream.Answered {
			f.finish([][]byte{bytes.Clone(reply)})
		} else {
			f.client.retrySuspendedCommand(f.startTime, f.runOnAnyShard)
		}
	})
}

// mergeFunctionStats prefers the reply of a shard that runs a function, which is longer than the others.
func mergeFunctionStats(w *resp.Writer, replies [][]byte) {
	var longest []byte
	for _, reply := range replies {
		if len(reply) > len(longest) {
			longest = reply
		}
	}
	w.Raw(longest)
}

// changeLibraries has a shard check a change, since only shards run Lua, and publishes the shard's plan:
// the client's reply, the digest of the libraries that it has checked against, and the fields of the libraries to store.
// It starts again if the libraries in etcd are no longer those.
func (c *client) changeLibraries(check *fanOut) {
	check.proceed = func(replies [][]byte) {
		var plan []string
		for _, element := range splitElements(replies[0]) {
			plan = append(plan, string(getText(element)))
		}
		c.publishSettings(func(values map[string]string) error { return applyLibraryPlan(values, plan[1], plan[2:]) }, func(err error) {
			switch {
			case errors.Is(err, errStalePlan):
				c.retrySuspendedCommand(check.startTime, check.runOnAnyShard)
			case err != nil:
				c.resume()
				c.replyError(describeSettingsError(err))
			default:
				c.resumeWith([]byte(plan[0]))
			}
		})
	}
	check.runOnAnyShard()
}

func applyLibraryPlan(values map[string]string, digest string, fields []string) error {
	if (slot.Settings{Values: values}).DigestLibraries() != digest {
		return errStalePlan
	}
	for ; len(fields) >= 4; fields = fields[4:] {
		version, _ := strconv.ParseUint(fields[2], 10, 64) // the shard has formatted these
		functionCount, _ := strconv.Atoi(fields[3])
		slot.Library{Name: fields[0], Code: fields[1], Version: version, FunctionCount: functionCount}.Store(values)
	}
	return nil
}
