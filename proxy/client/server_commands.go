package client

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/proxy/info"
	"sluice/proxy/upstream"
	"sluice/wire/link"
	"sluice/wire/resp"
)

func runInfo(c *client, _ *resp.Writer, req *resp.Request) error {
	c.suspend()
	page := info.NewPage(req.Args[1:])
	collectInfo(c, page, page.Needs(), func() {
		writer := c.newWriter()
		writer.Verbatim("txt", page.Render())
		c.resumeWith(writer.Buf)
	})
	return nil
}

// collectInfo fills page from the shards and then the workers, and calls done.
func collectInfo(c *client, page *info.Page, needs info.Sources, done func()) {
	switch w := c.worker; {
	case needs.Shards:
		needs.Shards = false
		collectShardStats(c, statsQuery{parts: needs.Parts, startTime: w.pool.Now()}, func(shards []link.ShardStats) {
			page.Shards = shards
			collectInfo(c, page, needs, done)
		})
	case needs.Workers:
		w.broadcast(query{Action: actionReport, WithCalls: needs.Parts&(link.StatsCommands|link.StatsDurations) != 0}, func(answers []answer) {
			for _, a := range answers {
				page.Workers = append(page.Workers, a.Report)
			}
			collectInfo(c, page, info.Sources{}, done)
		})
	default:
		page.Server, page.Map, page.Time, page.Uptime = &w.config.Process.Server, w.pool.Map(), w.loop.WallTime(), w.pool.Now()-w.startTime
		page.Settings, page.User, page.Memory = w.settings, c.login.User, c.getMemoryScope()
		done()
	}
}

// A statsQuery says which figures collectShardStats gets.
type statsQuery struct {
	parts        link.StatsParts
	isOfDatabase bool // only the shards of the client's database are asked
	startTime    time.Duration
}

// collectShardStats waits for every shard that restarts. Like DBSIZE, it then fails only
// without a shard of the client's database: libraries send INFO when they connect.
// To count keys it also waits for the first map, and up to moveTimeout for slots that are changing owner.
func collectShardStats(c *client, q statsQuery, done func([]link.ShardStats)) {
	const moveTimeout = time.Second
	pool := c.worker.pool
	isRequired := func(l *upstream.Link) bool {
		shard := pool.Map().Shard(l.ShardID())
		return shard != nil && c.usesShard(shard)
	}
	links := pool.ListLinks(func(l *upstream.Link) bool { return !q.isOfDatabase && !l.HasTimedOut() || isRequired(l) })
	f := link.Frame{Kind: link.KindShard, Body: resp.AppendCommand(nil, "SLUICE", "STATS", strconv.Itoa(int(q.parts)))}
	countsKeys := q.parts&link.StatsDatabases != 0
	if countsKeys && pool.Now()-q.startTime < min(moveTimeout, c.worker.config.ShardTimeout/2) {
		f.Kind, f.Epoch = link.KindAllSlots, int64(pool.Map().Epoch)
	}
	pool.SendToEach(links, f, 0, 0, func(answers []upstream.Answer) {
		if countsKeys && len(pool.Map().Shards) == 0 || slices.ContainsFunc(answers, func(a upstream.Answer) bool { return a.Outcome == upstream.Refused }) {
			c.retrySuspendedCommand(q.startTime, func() { collectShardStats(c, q, done) })
			return
		}
		var shards []link.ShardStats
		for _, a := range answers {
			var stats link.ShardStats
			if a.Outcome != upstream.Answered && isRequired(a.Link) {
				c.failSuspendedCommand()
				return
			}
			if json.Unmarshal(getText(a.Reply), &stats) == nil {
				shards = append(shards, stats)
			}
		}
		done(shards)
	})
}

func runConfigGet(c *client, _ *resp.Writer, req *resp.Request) error {
	w := c.worker
	found := info.MatchSettings(c.listSettings(), req.Args[2:])
	finish := func() {
		writer := c.newWriter()
		writer.Map(len(found))
		for _, setting := range found {
			writer.BulkString(setting.Name)
			writer.BulkString(setting.Value)
		}
		c.resumeWith(writer.Buf)
	}
	index := slices.IndexFunc(found, func(s info.Setting) bool { return strings.EqualFold(s.Name, "maxmemory") })
	if c.suspend(); index < 0 {
		finish()
		return nil
	}
	w.maxMemory.get(w.pool, func(limits map[string]int64) {
		found[index].Value = strconv.FormatInt(c.getMemoryScope().ComputeLimit(w.pool.Map(), limits), 10)
		finish()
	})
	return nil
}

func (c *client) getMemoryScope() info.MemoryScope {
	database := int(c.login.Database)
	return info.MemoryScope{Database: database, Limits: c.worker.settings.GetLimits(database)}
}

// cachedMaxMemory has the available shards' limits. A shard keeps its limit for as long as it stays available.
type cachedMaxMemory struct {
	limits  map[string]int64 // by shard id
	valid   bool
	version int
}

var maxMemoryCommand = resp.AppendCommand(nil, "SLUICE", "MAXMEMORY")

func (m *cachedMaxMemory) invalidate() { *m = cachedMaxMemory{version: m.version + 1} }

func (m *cachedMaxMemory) get(pool *upstream.Pool, done func(limits map[string]int64)) {
	const timeout = time.Second
	if m.valid {
		done(m.limits)
		return
	}
	version, f := m.version, link.Frame{Kind: link.KindShard, Body: maxMemoryCommand}
	pool.SendToEach(pool.ListLinks((*upstream.Link).IsAvailable), f, upstream.FailsIfAbsent, timeout, func(answers []upstream.Answer) {
		m.limits = map[string]int64{}
		for _, a := range answers {
			if a.Outcome == upstream.Answered {
				m.limits[a.Link.ShardID()] = sumIntegers([][]byte{a.Reply})
			}
		}
		m.valid = version == m.version && len(m.limits) == len(answers)
		done(m.limits)
	})
}

func runConfigResetStat(c *client, _ *resp.Writer, req *resp.Request) error {
	c.runOnWorkersAndShards(actionResetStats, req)
	return nil
}

const defaultSlowlogCount = 10

// runSlowlogGet merges the shards' logs, newest first.
func runSlowlogGet(c *client, _ *resp.Writer, req *resp.Request) error {
	count, args := int64(defaultSlowlogCount), req.Args
	if len(args) > 3 {
		return resp.SubcommandError(args)
	}
	if len(args) == 3 {
		var ok bool
		if count, ok = resp.ParseInt(args[2]); !ok || count < -1 {
			return resp.ErrSlowlogCount
		}
	}
	c.suspend()
	onShards := newFanOut(c, link.KindShard, req.Raw, nil)
	onShards.proceed = func(replies [][]byte) { c.replyWithSlowlog(mergeSlowlogs(replies, count)) }
	onShards.runOnAvailableShards()
	return nil
}
