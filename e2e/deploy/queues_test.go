package deploy

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"sluice/e2e/harness"
)

// scrapeLines returns the samples of one metric.
func scrapeLines(t *testing.T, addr, metric string) []string {
	response := must(http.Get("http://" + addr + "/metrics"))(t) //nolint:bodyclose // on the next line
	defer response.Body.Close()
	return regexp.MustCompile(`(?m)^`+metric+`\b.*`).FindAllString(string(must(io.ReadAll(response.Body))(t)), -1)
}

func TestQueueMetrics(t *testing.T) {
	t.Parallel()
	addr := harness.FreeAddr(t)
	cluster := harness.Up(t, "--shards", "2", "--metrics", addr, "--queue-metrics", "job*, bull:*")
	client := cluster.DialDatabase(3)
	for _, key := range []string{"job\xff", `job\xff`, "job\x1b[2J\n\"", "job日本", "secret"} {
		client.Expect("2", "RPUSH", key, "a", "b")
	}
	var commands [][]string
	for i := range 25 * 30 {
		commands = append(commands, []string{"ZADD", fmt.Sprintf("other:%d:completed", i%25), "1", fmt.Sprint(i)}, []string{"HSET", fmt.Sprintf("other:%d:meta", i%25), "version", "6"})
	}
	client.Pipeline(append(commands, []string{"LPUSH", "bull:mail:wait", "1", "2", "3"}))
	expected := []string{
		`sluice_queue_depth{db="3",queue="bull:mail:wait"} 3`, `sluice_queue_depth{db="3",queue="job\\\\xff"} 2`,
		`sluice_queue_depth{db="3",queue="job\\x1b[2J\\n\""} 2`, `sluice_queue_depth{db="3",queue="job\\xff"} 2`, `sluice_queue_depth{db="3",queue="job日本"} 2`,
	}
	if actual := scrapeLines(t, addr, "sluice_queue_depth"); !slices.Equal(actual, expected) {
		t.Errorf("got %q, expected %q", actual, expected)
	}
	table := cluster.MustRun("queues", "--limit", "6")
	harness.ExpectIn(t, table, "\nbull:mail:wait ", `job\x1b[2J\n"`, "secret", "the deepest 6")

	commands = nil
	for i := range 1100 {
		commands = append(commands, []string{"RPUSH", fmt.Sprint("job:", i), "a"})
	}
	cluster.Dial().Pipeline(commands)
	depths := scrapeLines(t, addr, "sluice_queue_depth")
	if incomplete := scrapeLines(t, addr, "sluice_queue_metrics_incomplete"); len(depths) != 1000 || !slices.Contains(depths, expected[0]) ||
		!slices.Equal(incomplete, []string{"sluice_queue_metrics_incomplete 1"}) {
		t.Errorf("got %d series and %q, expected the deepest 1000", len(depths), incomplete)
	}
}

func TestOnlyPrimaryReportsQueues(t *testing.T) {
	t.Parallel()
	cluster := harness.NewClusterWithTimeout(t, "50s", "SLUICE_FAILOVER_TIMEOUT=30s", "SHARDD_QUEUE_METRICS=*")
	addrs := []string{harness.FreeAddr(t), harness.FreeAddr(t)}
	cluster.StartControl()
	cluster.AddShard("1", "--metrics", addrs[0])
	cluster.AddShard("2", "--replica-of", "1", "--metrics", addrs[1])
	cluster.Init()
	cluster.AwaitInSync(1)
	cluster.Dial().Expect("1", "RPUSH", "jobs", "a")
	primary, replica := scrapeLines(t, addrs[0], "sluice_queue_depth"), scrapeLines(t, addrs[1], "sluice_queue_depth")
	if !slices.Equal(primary, []string{`sluice_queue_depth{db="0",queue="jobs"} 1`}) || len(replica) > 0 {
		t.Errorf("the primary has %q, and the replica %q", primary, replica)
	}
	if _, err := cluster.Run("queues", "--match", "a,,b"); err == nil || !strings.Contains(err.Error(), "empty pattern") {
		t.Errorf("an empty pattern gave %v", err)
	}
}

func TestConsumerCountsWhileConnected(t *testing.T) {
	t.Parallel()
	cluster := harness.Up(t, "--shards", "1")
	worker, producer := cluster.Dial(), cluster.Dial()
	producer.Expect("2", "RPUSH", "jobs", "a", "b")
	worker.Do("BLPOP", "jobs", "0")
	cluster.WaitForQueues(t, map[string]string{"jobs": "waiting=1 consumed"})
	worker.Do("QUIT")
	worker.CloseWrite()
	cluster.WaitForQueues(t, map[string]string{"jobs": "waiting=1"})
}

func listAutoscalerQueries(t *testing.T) (queries []query) {
	var scaledObject struct {
		Spec struct {
			Triggers []struct{ Metadata struct{ Query string } }
		}
	}
	harness.Must(t, yaml.Unmarshal(read(t, repository+"/deploy/monitoring/keda.yml"), &scaledObject))
	for _, trigger := range scaledObject.Spec.Triggers {
		queries = append(queries, query{expr: trigger.Metadata.Query})
	}
	return queries
}
