package client

import (
	"maps"
	"time"

	"sluice/proxy/info"
	"sluice/router/command"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// listReportCommands returns the commands besides INFO that describe the cluster, or save it.
func listReportCommands() map[string]localCommand {
	commands := map[string]localCommand{
		"memory|stats":        makeReport(info.MemorySources, (*info.Page).WriteMemoryStats),
		"memory|doctor":       makeReport(info.MemorySources, (*info.Page).WriteMemoryDoctor),
		"memory|malloc-stats": makeReport(info.MemorySources, (*info.Page).WriteAllocatorStats),
		"memory|purge":        makeFanOut(takeFirstReply),

		"latency|latest": makeReport(info.LatencySources, (*info.Page).WriteLatestLatencies),
		"latency|doctor": makeReport(info.LatencySources, (*info.Page).WriteLatencyDoctor),
		"latency|reset":  makeFanOut(countDistinctElements),
		"latency|history": makeReportWithArgs(info.LatencySources, func(p *info.Page, w *resp.Writer, args []string) error {
			p.WriteLatencyHistory(w, args[2])
			return nil
		}),
		"latency|graph": makeReportWithArgs(info.LatencySources, func(p *info.Page, w *resp.Writer, args []string) error {
			return p.WriteLatencyGraph(w, args[2])
		}),
		"latency|histogram": makeReportWithArgs(info.DurationSources, func(p *info.Page, w *resp.Writer, args []string) error {
			p.WriteHistograms(w, args[2:])
			return nil
		}),

		"lolwut": {run: runLolwut},
		"module|list": {run: func(_ *client, w *resp.Writer, _ *resp.Request) error {
			w.Array(0)
			return nil
		}},
	}
	maps.Copy(commands, listSaveCommands())
	return commands
}

func makeReport(sources info.Sources, write func(*info.Page, *resp.Writer)) localCommand {
	return makeReportWithArgs(sources, func(p *info.Page, w *resp.Writer, _ []string) error {
		write(p, w)
		return nil
	})
}

// makeReportWithArgs returns a command whose reply write makes of a page with the figures of sources.
func makeReportWithArgs(sources info.Sources, write func(p *info.Page, w *resp.Writer, args []string) error) localCommand {
	return localCommand{barrier: true, run: func(c *client, _ *resp.Writer, req *resp.Request) error {
		page, args := new(info.Page), make([]string, len(req.Args))
		for i, arg := range req.Args {
			args[i] = string(arg)
		}
		c.suspend()
		collectInfo(c, page, sources, func() {
			writer := c.newWriter()
			c.resumeWithResult(writer, write(page, writer, args))
		})
		return nil
	}}
}

// resumeWithResult is resumeWith for err, or if that is nil for the reply in writer.
func (c *client) resumeWithResult(writer *resp.Writer, err error) {
	if c.resume(); err != nil {
		c.replyError(err)
	} else {
		c.reply(writer.Buf)
	}
}

func countDistinctElements(w *resp.Writer, replies [][]byte) {
	distinct := map[string]bool{}
	for _, reply := range replies {
		for _, element := range splitElements(reply) {
			distinct[string(element)] = true
		}
	}
	w.Len(len(distinct))
}

// runLolwut gives Redis's reply for a version without a drawing.
func runLolwut(_ *client, w *resp.Writer, req *resp.Request) error {
	if len(req.Args) > 2 && resp.Is(req.Args[1], "version") {
		if _, ok := resp.ParseInt(req.Args[2]); !ok {
			return resp.ErrNotInteger
		}
	}
	w.Verbatim("txt", "Redis ver. "+resp.RedisVersion+"\n")
	return nil
}

// getTimingWeight returns how many calls the duration of a local command's next call stands for, or 0 if it
// is not to be measured. Reading the clock costs as much as a fast command does, so those are sampled.
func getTimingWeight(cmd *command.Command, stats *link.CommandStats) int64 {
	const interval = 32
	switch {
	case !cmd.Is(command.Fast) || stats.Calls < interval:
		return 1
	case stats.Calls%interval == interval-1:
		return interval
	}
	return 0
}

func (w *Worker) countDuration(cmd *command.Command, duration time.Duration, weight int64) {
	w.counters.ByCommand[cmd.ID].Time += duration * time.Duration(weight)
	w.counters.Durations.Add(cmd.ID, duration, weight)
}
