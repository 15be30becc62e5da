//go:build external

package deploy

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

// A series has a sample each minute for 30 minutes, in promtool's notation.
type series struct{ name, healthy, failing string }

// alertFailures has the failures that each alert names. Labels job and instance are added to each series.
var alertFailures = map[string][][]series{
	"SluiceProcessDown": {
		{{`up{}`, "1x28 0 1", "1x20 0x9"}},
		{{`sluice_proxy_up{}`, "1x30", "1x20 0x9"}},
		{{`sluice_node_up{shard="1",node="1"}`, "1x30", "1x20 0x9"}},
	},
	"SluiceNoPrimary": {{
		{`sluice_node_primary{shard="1",node="1"}`, "1x20 0x9", "1x20 0x9"}, {`sluice_node_primary{shard="1",node="2"}`, "0x20 1x9", "0x30"},
	}},
	"SluiceNoSpareCopy": {{
		{`sluice_shard_replicas{shard="1"}`, "0x30", "1x30"}, {`sluice_shard_replicas_in_sync{shard="1"}`, "0x30", "1x25 0x4"},
	}},
	"SluiceReplicaOutOfSync": {{{`sluice_replica_in_sync{shard="1",node="2"}`, "1x25 0x4", "1x15 0x14"}}},
	"SluiceFailingOver":      {{{`sluice_node_term{shard="1",node="1"}`, "1x25 2x4", "1x25 2+1x4"}}},
	"SluiceShardUnreachable": {{{`sluice_proxy_links_down{shard="1"}`, "0x29 2", "0x27 2x2"}}},
	"SluiceRestarting":       {{{`process_start_time_seconds{}`, "1x25 2x4", "1x25 2+1x4"}}},
	"SluiceChildRestarted":   {{{`sluice_restarts_total{process="shard 1"}`, "0x5 1x24", "0x25 1x4"}}},
	"SluiceMemoryHigh": {{
		{`sluice_database_memory_bytes{db="1"}`, "70x27 90x2", "70x20 90x9"}, {`sluice_database_memory_limit_bytes{db="1"}`, "100x30", "100x30"},
	}, {
		{`sluice_database_memory_bytes{db="1"}`, "100x30", "100x30"}, {`sluice_database_memory_limit_bytes{db="1"}`, "100x30", "100x30"},
		{`sluice_database_evicted_keys_total{db="1"}`, "0+9x30", "0x30"},
	}},
	"SluiceMemoryFull": {{{`sluice_database_refused_writes_total{db="1"}`, "0x5 3x24", "0x28 3x1"}}},
	"SluiceQueueWithoutConsumer": {
		makeQueueFailure(series{"depth", "0x30", "5x30"}),
		makeQueueFailure(series{"consumers", "1x26 0x3", "1x20 0x9"}),
		makeQueueFailure(series{"popped_total", "0+1x30", "0+1x15 15x14"}),
		makeQueueFailure(series{"paused", "1x30", "0x30"}),
	},
	"SluiceQueueJobTooOld": {
		makeQueueFailure(series{"oldest_age_seconds", "0+20x30", "0+60x30"}), makeQueueFailure(series{"paused", "1x30", "0x30"}),
	},
	"SluiceQueueMetricsIncomplete": {{{`sluice_queue_metrics_incomplete{}`, "0x25 1x4", "1x30"}}},
	"SluiceJobLost":                {{{`sluice_shard_lost_put_backs_total{shard="1"}`, "0x30", "0x25 1x4"}}},
	"SluiceSlowDisk": {{
		{`sluice_shard_sync_seconds_total{shard="1"}`, "0+1x30", "0+10x30"}, {`sluice_shard_syncs_total{shard="1"}`, "0+100x30", "0+100x30"},
	}},
	"SluiceJournalGrowing": {{
		{`sluice_shard_journal_bytes{shard="1"}`, "3e9x30", "6e9x30"}, {`sluice_shard_memory_bytes{shard="1"}`, "1e9x30", "1e9x30"},
	}},
	"SluiceSlowReplies": {{
		{`sluice_proxy_latency_seconds_bucket{le="0.065536"}`, "0+999x30", "0+950x30"},
		{`sluice_proxy_latency_seconds_bucket{le="0.262144"}`, "0+1000x30", "0+1000x30"},
		{`sluice_proxy_latency_seconds_bucket{le="+Inf"}`, "0+1000x30", "0+1000x30"},
	}},
	"SluiceClientsRefused": {{{`sluice_proxy_rejected_connections_total{}`, "0x5 3x24", "0x28 3x1"}}},
	"SluiceFewDescriptors": {{{`process_open_fds{}`, "500x30", "900x30"}, {`process_max_fds{}`, "1024x30", "1024x30"}}},
	"SluiceCrossSlot":      {{{`sluice_proxy_crossslot_total{}`, "0x25 1x4", "0+1x30"}}},
	"SluiceEtcdDown":       {{{`sluice_etcd_up{}`, "1x29 0", "1x27 0x2"}}},
	"SluiceEtcdFull":       {{{`sluice_etcd_quota_exceeded{}`, "0x30", "0x29 1"}}},
	"SluiceCertificateExpiring": {
		{{`sluice_certificate_expiry_timestamp_seconds{flag="tls-cert"}`, "1300000x30", "1200000x30"}},
		{{`sluice_certificate_expiry_timestamp_seconds{flag="shard-ca"}`, "60x29 9000000", "60x30"}},
	},
}

// makeQueueFailure returns the series of an abandoned queue, of which one is replaced.
func makeQueueFailure(replacement series) (failure []series) {
	for _, s := range []series{
		{"depth", "5x30", "5x30"}, {"consumers", "0x30", "0x30"}, {"popped_total", "0x30", "0x30"}, {"paused", "0x30", "0x30"},
		{"oldest_age_seconds", "900x30", "900x30"},
	} {
		if s.name == replacement.name {
			s = replacement
		}
		failure = append(failure, series{"sluice_queue_" + s.name + `{db="1",queue="jobs"}`, s.healthy, s.failing})
	}
	return failure
}

// makeRuleTest expects the alert to fire once in the last minute, or not at all.
func makeRuleTest(alert string, failure []series, isFailing bool) map[string]any {
	var input []map[string]string
	for _, s := range failure {
		values := s.healthy
		if isFailing {
			values = s.failing
		}
		name := strings.Replace(s.name, "{", `{job="sluice",instance="a:9400",`, 1)
		input = append(input, map[string]string{"series": name, "values": values})
	}
	expectedCount := 0
	if isFailing {
		expectedCount = 1
	}
	return map[string]any{
		"interval": "1m", "input_series": input,
		"promql_expr_test": []map[string]any{{
			"expr": fmt.Sprintf(`count(ALERTS{alertname=%q,alertstate="firing"}) or vector(0)`, alert), "eval_time": "30m",
			"exp_samples": []map[string]any{{"labels": "{}", "value": expectedCount}},
		}},
	}
}

func TestEachAlertFiresOnItsFailure(t *testing.T) {
	rules := must(filepath.Abs(repository + "/deploy/monitoring/alerts.yml"))(t)
	var tests []map[string]any
	for _, match := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(string(read(t, rules)), -1) {
		alert := match[1]
		if alertFailures[alert] == nil {
			t.Errorf("%s has no row in alertFailures", alert)
		}
		for _, failure := range alertFailures[alert] {
			tests = append(tests, makeRuleTest(alert, failure, false), makeRuleTest(alert, failure, true))
		}
	}
	directory := harness.TempDir(t)
	write(t, filepath.Join(directory, "tests.yml"), string(must(json.Marshal(map[string]any{"rule_files": []string{rules}, "tests": tests}))(t)))
	run(t, directory, "promtool", "check", "rules", rules)
	run(t, directory, "promtool", "test", "rules", "tests.yml")
}
