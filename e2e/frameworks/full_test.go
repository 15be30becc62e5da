//go:build external

package frameworks

import (
	"strconv"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

// Each driver enqueues until it gets OOM, prints "full", and starts its worker once the key "hold" is gone.
func TestLibrariesDrainFullShard(t *testing.T) {
	t.Parallel()
	const maxMemory, backlogSize = 8 << 20, 256 << 10
	for _, script := range []string{"sidekiq/full.rb", "celery/full.py", "rq/full.py", "bullmq/full.js"} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			c := harness.Up(t, "--shards=1", "--max-memory="+strconv.Itoa(maxMemory))
			client := c.DialDatabase(1)
			client.Expect("+OK", "SET", "hold", "")
			for n := 0; client.GetUsedMemory() < maxMemory*9/10-backlogSize; n++ {
				client.Expect("+OK", "SET", "ballast"+strconv.Itoa(n), strings.Repeat("x", 64<<10))
			}
			driver := Start(t, "frameworks/"+script, Target{Addr: c.Addr, DB: 1})
			driver.AwaitOutput("full\n")
			harness.StartProducers(t, c.Addr, 1)
			client.Expect("1", "DEL", "hold")
			Succeed(t, driver)
			if used := client.GetUsedMemory(); used > maxMemory*5/4 {
				t.Errorf("used_memory is %d, expected at most 125%% of %d", used, maxMemory)
			}
		})
	}
}
