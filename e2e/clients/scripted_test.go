//go:build external

package clients

import (
	"fmt"
	"testing"

	"sluice/e2e/frameworks"
	"sluice/e2e/harness"
)

func TestNodeAndPythonClients(t *testing.T) {
	t.Parallel()
	c := harness.Up(t)
	for _, script := range []string{"ioredis.js", "node-redis.js", "redis-py.py"} {
		for _, db := range []int{0, 1} {
			empty(c)
			t.Run(fmt.Sprint(script, "-db", db), func(t *testing.T) {
				frameworks.Succeed(t, frameworks.Start(t, "clients/testdata/"+script, frameworks.Target{Addr: c.Addr, DB: db}))
			})
		}
	}
}
