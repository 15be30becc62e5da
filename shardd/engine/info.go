package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	handler "sluice/shardd/command"
	"sluice/wire/resp"
)

// info is INFO for scripts, which cannot wait for other processes: a few fields, about this shard alone.
func (n *statistics) info(c *handler.Context) error {
	e := n.engine
	var sections []string
	add := func(title, format string, values ...any) {
		namedBy := func(arg []byte) bool {
			return resp.Is(arg, strings.ToLower(title)) || resp.Is(arg, "default") || resp.Is(arg, "all") || resp.Is(arg, "everything")
		}
		if len(c.Args) == 1 || slices.ContainsFunc(c.Args[1:], namedBy) {
			sections = append(sections, "# "+title+"\r\n"+fmt.Sprintf(format, values...))
		}
	}
	add("Server", "redis_version:%s\r\nredis_mode:standalone\r\nuptime_in_seconds:%d\r\n",
		resp.RedisVersion, (e.clock.now-n.started)/int64(time.Second))
	add("Clients", "blocked_clients:%d\r\n", e.waiters.Len())
	db := e.executor.getDatabase()
	used, limit := e.Size(), e.config.MaxMemory
	if quota := e.memory.getDatabase(db).quota; quota != 0 {
		used, limit = e.keys.GetDatabaseSize(db), min(limit, quota)
	}
	add("Memory", "used_memory:%d\r\nmaxmemory:%d\r\nmaxmemory_policy:%s\r\n", used, limit, e.keys.GetEvictionPolicy(db))
	add("Replication", "role:master\r\nconnected_slaves:0\r\n")
	add("Cluster", "cluster_enabled:0\r\n")
	c.Verbatim("txt", strings.Join(sections, "\r\n"))
	return nil
}
