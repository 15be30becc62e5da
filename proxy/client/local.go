package client

import (
	"maps"
	"strings"
	"time"

	"sluice/proxy/upstream"
	"sluice/router/command"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// A localHandler runs a command that the proxy answers or arranges itself. It
// writes the reply to w, or returns an error, or leaves the reply to a request,
// or suspends the client and calls resumeWith later.
type localHandler func(c *client, w *resp.Writer, req *resp.Request) error

type localCommand struct {
	run localHandler
	// barrier says that the client's earlier commands must have been answered.
	barrier bool
	// onShard says that in a transaction the shard runs it.
	onShard bool
}

var (
	cmdAuth        = command.Named("auth")
	cmdClientInfo  = command.Named("client|info")
	cmdClientList  = command.Named("client|list")
	cmdClientReply = command.Named("client|reply")
	cmdDiscard     = command.Named("discard")
	cmdEval        = command.Named("eval")
	cmdEvalRO      = command.Named("eval_ro")
	cmdExec        = command.Named("exec")
	cmdFCall       = command.Named("fcall")
	cmdFCallRO     = command.Named("fcall_ro")
	cmdFlushAll    = command.Named("flushall")
	cmdHello       = command.Named("hello")
	cmdMulti       = command.Named("multi")
	cmdQuit        = command.Named("quit")
	cmdReset       = command.Named("reset")
	cmdScan        = command.Named("scan")
	cmdScriptLoad  = command.Named("script|load")
	cmdSelect      = command.Named("select")
	cmdWatch       = command.Named("watch")

	localCommands = make([]localCommand, len(command.Commands())) // by command ID
)

func init() {
	byName := map[string]localCommand{
		"ping": {run: runPing, onShard: true}, "echo": {run: runEcho, onShard: true}, "time": {run: runTime, onShard: true},
		"auth": {run: runAuth, barrier: true}, "hello": {run: runHello, barrier: true}, "select": {run: runSelect},
		"quit": {run: runQuit}, "reset": {run: runReset, barrier: true},

		"multi": {run: runMulti}, "exec": {run: runExec}, "discard": {run: runDiscard},
		"watch": {run: runWatch}, "unwatch": {run: runUnwatch, onShard: true},

		"client|id": {run: runClientID}, "client|getname": {run: runClientGetName}, "client|setname": {run: runClientSetName},
		"client|setinfo": {run: runClientSetInfo}, "client|reply": {run: runClientReply}, "client|info": {run: runClientInfo},
		"client|list": {run: runClientList, barrier: true}, "client|kill": {run: runClientKill, barrier: true},
		"client|unblock": {run: runClientUnblock, barrier: true},

		"client|tracking": {run: runClientTracking, barrier: true}, "client|caching": {run: runClientCaching},
		"client|getredir": {run: runClientGetRedir}, "client|trackinginfo": {run: runClientTrackingInfo},
		"client|pause": {run: runClientPause, barrier: true}, "client|unpause": {run: runClientUnpause, barrier: true},
		"monitor": {run: runMonitor, barrier: true},

		"subscribe": makeSubscribe(link.Channels), "unsubscribe": makeUnsubscribe(link.Channels),
		"psubscribe": makeSubscribe(link.Patterns), "punsubscribe": makeUnsubscribe(link.Patterns),
		"ssubscribe": makeSubscribe(link.ShardChannels), "sunsubscribe": makeUnsubscribe(link.ShardChannels),

		"script|load":   {run: runScriptLoad, barrier: true, onShard: true},
		"script|exists": {run: runScriptExists, barrier: true, onShard: true},
		"script|flush":  {run: runScriptFlush, barrier: true}, "script|kill": {run: runScriptKill, barrier: true},

		"role": {run: runRole, barrier: true}, "wait": {run: runWait, barrier: true}, "waitaof": {run: runWaitAOF, barrier: true},

		"info": {run: runInfo, barrier: true}, "config|get": {run: runConfigGet, barrier: true},
		"config|resetstat": {run: runConfigResetStat, barrier: true},
		"config|set":       {run: runConfigSet, barrier: true},
		"slowlog|get":      {run: runSlowlogGet, barrier: true},
		"slowlog|len":      makeFanOut(sumReplies), "slowlog|reset": makeFanOut(takeFirstReply),
	}
	maps.Copy(byName, listACLCommands())
	maps.Copy(byName, listReportCommands())
	for _, cmd := range command.Commands() {
		local := &localCommands[cmd.ID]
		switch family, word, _ := strings.Cut(cmd.Name, "|"); {
		case word == "help":
			var page resp.Writer // the same in both protocols
			command.WriteHelp(&page, cmd)
			local.run = func(_ *client, w *resp.Writer, _ *resp.Request) error {
				w.Raw(page.Buf)
				return nil
			}
		case family == "command":
			local.run = func(_ *client, w *resp.Writer, req *resp.Request) error {
				return command.WriteCommandReply(w, cmd, req.Args)
			}
		case family == "function":
			*local = makeFunctionCommand(cmd)
		case family == "pubsub":
			local.onShard, local.run = true, func(c *client, _ *resp.Writer, req *resp.Request) error {
				c.pipeline.Submit(c.newRequest(link.KindShard, upstream.NoSlot, cmd, 0, req.Raw))
				return nil
			}
		case cmd.Is(command.Publishes):
			local.onShard, local.run = true, func(c *client, _ *resp.Writer, req *resp.Request) error {
				c.runOnSlot(c.getDatabaseSlot(), cmd, req)
				return nil
			}
		default:
			*local = byName[cmd.Name]
		}
	}
}

func (c *client) runLocal(cmd *command.Command, req *resp.Request) {
	local := &localCommands[cmd.ID]
	if local.barrier && !c.awaitPipelineDrain() {
		return
	}
	w := c.worker.scratch.getWriter(c.login.Proto)
	var startTime time.Duration
	weight := getTimingWeight(cmd, &c.worker.counters.ByCommand[cmd.ID])
	if weight > 0 {
		startTime = c.worker.loop.Now()
	}
	err := local.run(c, w, req)
	if c.execState == execAwaitingReplies {
		return
	}
	if weight > 0 {
		c.worker.countDuration(cmd, c.worker.loop.Now()-startTime, weight)
	}
	stats := &c.worker.counters.ByCommand[cmd.ID]
	if stats.Calls++; err != nil {
		stats.Failed++
		c.replyError(err)
	} else {
		c.reply(w.Buf)
	}
}
