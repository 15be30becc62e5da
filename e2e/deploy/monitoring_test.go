package deploy

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"sluice/e2e/harness"
)

const repository = "../.."

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	return must(os.ReadFile(path))(t)
}

// A query is a PromQL expression, and the text that shows its labels.
type query struct{ expr, caption string }

func dashboardQueries(t *testing.T) (queries []query) {
	var dashboard struct {
		Panels []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	if err := json.Unmarshal(read(t, repository+"/deploy/monitoring/dashboard.json"), &dashboard); err != nil {
		t.Fatal(err)
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, query{target.Expr, target.LegendFormat})
		}
	}
	return queries
}

func alertQueries(t *testing.T) (queries []query) {
	var alerts struct {
		Groups []struct {
			Rules []struct {
				Expr        string
				Annotations struct{ Summary string }
			}
		}
	}
	if err := yaml.Unmarshal(read(t, repository+"/deploy/monitoring/alerts.yml"), &alerts); err != nil {
		t.Fatal(err)
	}
	for _, group := range alerts.Groups {
		for _, rule := range group.Rules {
			queries = append(queries, query{rule.Expr, rule.Annotations.Summary})
		}
	}
	return queries
}

var (
	notNames     = regexp.MustCompile(`"[^"]*"|\[[^]]*]|\bby \([^)]*\)|\{[^}]*}|\w+\(|\b(sum|max|and|unless|or)\b`)
	name         = regexp.MustCompile(`\b[a-zA-Z_]\w*`)
	labelInUse   = regexp.MustCompile(`(?:by \(|\{\{|\$labels\.|[{,])(\w+)`)
	labelOfValue = regexp.MustCompile(`(\w+)="`)
)

// scrape returns the labels of each metric, with what Prometheus adds.
func scrape(t *testing.T, addr string) map[string][]string {
	response := must(http.Get("http://" + addr + "/metrics"))(t) //nolint:bodyclose // on the next line
	defer response.Body.Close()
	served := map[string][]string{"up": {"job", "instance"}}
	for line := range strings.Lines(string(must(io.ReadAll(response.Body))(t))) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		labels := []string{"job", "instance"}
		for _, match := range labelOfValue.FindAllStringSubmatch(line, -1) {
			labels = append(labels, match[1])
		}
		served[name.FindString(line)] = append(served[name.FindString(line)], labels...)
	}
	return served
}

func TestDashboardAndAlertsNameRealMetrics(t *testing.T) {
	addr := harness.FreeAddr(t)
	client := harness.Up(t, "--shards", "1", "--replicas", "1", "--metrics", addr, "--queue-metrics", "*").Dial()
	client.Do("LPUSH", "jobs", "x")
	client.Do("XGROUP", "CREATE", "stream", "group", "0", "MKSTREAM")
	served := scrape(t, addr)
	dashboard, alerts := dashboardQueries(t), alertQueries(t)
	if len(dashboard) == 0 || len(alerts) == 0 {
		t.Fatalf("found %d queries and %d alerts", len(dashboard), len(alerts))
	}
	secureAddr := harness.FreeAddr(t)
	cert, key, _ := harness.NewCertificate(t)
	harness.Up(t, "--shards", "1", "--metrics", secureAddr, "--tls-cert", cert, "--tls-key", key)
	maps.Copy(served, scrape(t, secureAddr))
	for _, q := range slices.Concat(dashboard, alerts, listAutoscalerQueries(t)) {
		var labels []string
		for _, metric := range name.FindAllString(notNames.ReplaceAllString(q.expr, " "), -1) {
			if served[metric] == nil {
				t.Errorf("%s is not served, in %s", metric, q.expr)
			}
			labels = append(labels, served[metric]...)
		}
		if labels == nil {
			t.Errorf("%q names no metric", q.expr)
		}
		for _, match := range labelInUse.FindAllStringSubmatch(q.expr+q.caption, -1) {
			if !slices.Contains(labels, match[1]) {
				t.Errorf("there is no label %s in %s", match[1], q.expr)
			}
		}
	}
}
