package workload

import (
	"errors"
	"fmt"

	"sluice/e2e/harness"
)

// A Style is one way to pass jobs through a queue. Jobs are numbered from 1.
type Style struct {
	Name string

	prepare func(queue string) []string
	push    func(queue, job string) [][]string
	// counter finds in the last reply to push a count that must equal the job's number.
	counter func(harness.Reply) harness.Reply
	take    func(c *harness.Client, queue, consumer string) (job int, err error)
	// drained checks the queue once all its jobs are done.
	drained func(c *harness.Client, queue string, jobs int) error
}

// The styles of hand-off.
var (
	BLPop = Style{Name: "BLPOP", push: rpush, take: blpop, drained: gone}

	BLMove = Style{Name: "BLMOVE", push: rpush, take: blmove, drained: gone}

	BZPopMin = Style{
		Name:    "BZPOPMIN",
		push:    func(queue, job string) [][]string { return [][]string{{"ZADD", queue, job, job}} },
		take:    bzpopmin,
		drained: gone,
	}

	XReadGroup = Style{
		Name:    "XREADGROUP",
		prepare: func(queue string) []string { return []string{"XGROUP", "CREATE", queue, "workers", "$", "MKSTREAM"} },
		push:    func(queue, job string) [][]string { return [][]string{{"XADD", queue, "*", "job", job}} },
		take:    xreadgroup,
		drained: acknowledged,
	}

	// Multi counts each job with INCR, in the transaction that pushes it.
	Multi = Style{
		Name: "MULTI",
		push: func(queue, job string) [][]string {
			return [][]string{{"MULTI"}, {"INCR", queue + ":count"}, {"RPUSH", queue, job}, {"EXEC"}}
		},
		counter: func(exec harness.Reply) harness.Reply { return element(exec, 0) },
		take:    blpop,
		drained: gone,
	}

	// Lua numbers each job with INCR, in the script that pushes it.
	Lua = Style{
		Name: "Lua",
		push: func(queue, _ string) [][]string {
			const script = "local n = redis.call('INCR', KEYS[2]) redis.call('RPUSH', KEYS[1], n) return n"
			return [][]string{{"EVAL", script, "2", queue, queue + ":count"}}
		},
		counter: func(reply harness.Reply) harness.Reply { return reply },
		take:    blpop,
		drained: gone,
	}

	Styles = []Style{BLPop, BLMove, BZPopMin, XReadGroup, Multi, Lua}
)

func rpush(queue, job string) [][]string { return [][]string{{"RPUSH", queue, job}} }

func blpop(c *harness.Client, queue, _ string) (int, error) {
	reply, err := do(c, "BLPOP", queue, "0")
	return element(reply, 1).Int(), err
}

func bzpopmin(c *harness.Client, queue, _ string) (int, error) {
	reply, err := do(c, "BZPOPMIN", queue, "0")
	return element(reply, 1).Int(), err
}

// blmove checks that the consumer's own list holds just the one job.
func blmove(c *harness.Client, queue, consumer string) (int, error) {
	working := queue + ":" + consumer
	job, err := do(c, "BLMOVE", queue, working, "LEFT", "RIGHT", "0")
	if err != nil {
		return 0, err
	}
	return job.Int(), expect(c, "["+job.String()+"]", "LPOP", working, "2")
}

func xreadgroup(c *harness.Client, queue, consumer string) (int, error) {
	reply, err := do(c, "XREADGROUP", "GROUP", "workers", consumer, "COUNT", "1", "BLOCK", "0", "STREAMS", queue, ">")
	if err != nil {
		return 0, err
	}
	entry := element(reply, 0, 1, 0)
	return element(entry, 1, 1).Int(), expect(c, "1", "XACK", queue, "workers", element(entry, 0).Text)
}

func gone(c *harness.Client, queue string, _ int) error { return expect(c, "0", "EXISTS", queue) }

func acknowledged(c *harness.Client, queue string, jobs int) error {
	return errors.Join(
		expect(c, fmt.Sprint(jobs), "XLEN", queue),
		expect(c, "[]", "XPENDING", queue, "workers", "-", "+", "1"),
	)
}
