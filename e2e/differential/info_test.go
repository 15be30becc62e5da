//go:build external

package differential

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

// omittedFields are Redis's fields of INFO and MEMORY STATS that Sluice lacks, by the reason.
var omittedFields = map[string]string{
	"they describe the C build": "redis_build_id monotonic_clock atomicvar_api gcc_version",
	"nothing forks": `current_cow_peak current_cow_size current_cow_size_age current_fork_perc current_save_keys_processed current_save_keys_total
		rdb_last_cow_size aof_last_cow_size module_fork_in_progress module_fork_last_cow_size latest_fork_usec total_forks`,
	"they describe jemalloc and its defragmentation": `allocator_muzzy allocator.muzzy active_defrag_running active_defrag_hits active_defrag_misses
		active_defrag_key_hits active_defrag_key_misses total_active_defrag_time current_active_defrag_time`,
	"they describe Redis's threads and its one event loop": `io_threads_active io_threaded_reads_processed io_threaded_writes_processed
		lazyfree_pending_objects lazyfreed_objects aof_pending_bio_fsync aof_delayed_fsync used_cpu_sys_main_thread used_cpu_user_main_thread
		eventloop_duration_sum eventloop_duration_cmd_sum instantaneous_eventloop_duration_usec`,
	"they describe Redis's tables, buffers and sampling": `lru_clock used_memory_startup startup.allocated mem_overhead_db_hashtable_rehashing db.0
		overhead.db.hashtable.lut overhead.db.hashtable.rehashing db.dict.rehashing.count reply_buffer_shrinks reply_buffer_expands
		expired_stale_perc expired_time_cap_reached_count rdb_last_load_keys_expired total_blocking_keys_on_nokey dump_payload_sanitizations`,
	"each database has its own memory limit, and clients have none": "evicted_clients total_eviction_exceeded_time current_eviction_exceeded_time",
	"there is no cluster bus or MIGRATE":                            "mem_cluster_links cluster.links migrate_cached_sockets",
	"only primaries answer, and each has its own backlog": `mem_clients_slaves clients.slaves total_net_repl_input_bytes instantaneous_input_repl_kbps
		instantaneous_output_repl_kbps slave_expires_tracked_keys unexpected_error_replies repl_backlog_size repl_backlog_first_byte_offset`,
}

var numberPattern = regexp.MustCompile(`-?[0-9]+`)

// readFields returns the fields of INFO, each after its section, and those of MEMORY STATS.
func readFields(c *harness.Client) map[string]string {
	c.Pipeline([][]string{{"SET", "k", "v", "EX", "1000"}, {"GET", "k"}, {"INCR", "k"}})
	fields, section := map[string]string{}, ""
	for line := range strings.Lines(c.Do("INFO", "everything").Text) {
		if name, value, isField := strings.Cut(strings.TrimSpace(line), ":"); isField {
			fields[section+" "+name] = value
		} else if title, isTitle := strings.CutPrefix(name, "# "); isTitle {
			section = title
		}
	}
	for pair := range slices.Chunk(c.Do("MEMORY", "STATS").Elems, 2) {
		fields["MEMORY "+pair[0].Text] = string(pair[1].Type)
	}
	return fields
}

func TestInfoHasRedisFields(t *testing.T) {
	sluice, redis := harness.Up(t).Dial(), harness.Redis(t, "--appendonly", "yes").Dial()
	actual, expected := readFields(sluice), readFields(redis)
	omitted := strings.Fields(strings.Join(slices.Collect(maps.Values(omittedFields)), " "))
	for _, field := range slices.Sorted(maps.Keys(expected)) {
		_, name, _ := strings.Cut(field, " ")
		value, isPresent := actual[field]
		if isPresent == slices.Contains(omitted, name) {
			t.Errorf("%s: present is %v, and so is its being listed as omitted", field, isPresent)
		}
		isText := !numberPattern.MatchString(expected[field]) || strings.HasSuffix(name, "_human") ||
			slices.Contains(strings.Fields("os executable run_id redis_git_sha1 mem_allocator master_replid"), name)
		if isPresent && !isText && numberPattern.ReplaceAllString(value, "0") != numberPattern.ReplaceAllString(expected[field], "0") {
			t.Errorf("%s is %q, which does not have the format of Redis's %q", field, value, expected[field])
		}
	}

	titlePattern := regexp.MustCompile(`# \w+`)
	for _, args := range [][]string{{"INFO"}, {"INFO", "all"}} {
		titles := slices.DeleteFunc(titlePattern.FindAllString(sluice.Do(args...).Text, -1), func(title string) bool { return title == "# Sluice" })
		if expected := titlePattern.FindAllString(redis.Do(args...).Text, -1); !slices.Equal(titles, expected) {
			t.Errorf("%s has %q, expected %q", args, titles, expected)
		}
	}
}
