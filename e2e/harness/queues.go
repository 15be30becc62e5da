package harness

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// A Queue is an entry of `sluice queues --json`.
type Queue map[string]any

// ListQueues runs `sluice queues --json`, and returns the queues by name. It returns nil if that fails.
func (c *Cluster) ListQueues(flags ...string) map[string]Queue {
	var report struct{ Queues []Queue }
	if output, err := c.Run("queues", append(flags, "--json")...); err != nil || json.Unmarshal([]byte(output), &report) != nil {
		return nil
	}
	queues := map[string]Queue{}
	for _, q := range report.Queues {
		queues[fmt.Sprint(q["queue"])] = q
	}
	return queues
}

// FormatState lists the queue's library, the states that it has jobs in, and whether it is paused or has consumers.
func (q Queue) FormatState() string {
	var words []string
	for _, state := range []string{"waiting", "overdue", "active", "scheduled", "retrying", "deferred", "dead", "completed"} {
		if q[state] != 0.0 {
			words = append(words, fmt.Sprint(state, "=", q[state]))
		}
	}
	if q["paused"] == true {
		words = append(words, "paused")
	}
	if q["consumers"] != 0.0 {
		words = append(words, "consumed")
	}
	if library, found := q["library"].(string); found && len(words) > 0 {
		words = slices.Insert(words, 0, library)
	}
	return strings.Join(words, " ")
}

// WaitForQueues waits until FormatState is as expected for each queue, and empty for all others.
func (c *Cluster) WaitForQueues(t T, expected map[string]string) {
	t.Helper()
	var actual map[string]string
	defer func() {
		if !maps.Equal(actual, expected) {
			t.Errorf("the queues are %q", actual)
		}
	}()
	WaitUntil(t, fmt.Sprintf("the queues to be %q", expected), func() bool {
		if actual != nil {
			time.Sleep(200 * time.Millisecond) // each attempt starts a process
		}
		actual = map[string]string{}
		for name, q := range c.ListQueues() {
			if state := q.FormatState(); state != "" {
				actual[name] = state
			}
		}
		return maps.Equal(actual, expected)
	})
}
