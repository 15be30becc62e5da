package replicas

import (
	"fmt"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

const queueLibrary = `#!lua name=queue
redis.register_function('push', function(keys, args) return redis.call('RPUSH', keys[1], args[1]) end)
redis.register_function('spin', function() while true do end end)`

func TestFunctionsSurviveFailoversRestartsAndMoves(t *testing.T) {
	t.Parallel()
	f := startFixture(t, 1, 1, "SLUICE_SCRIPT_TIMEOUT=10m")
	client, other := f.dialDatabase(), f.AddProxy().Dial()
	client.Expect(`"queue"`, "FUNCTION", "LOAD", queueLibrary)
	client.Expect("1", "FCALL", "push", "1", "jobs", "first")

	f.expectSameAfterFailover(t)
	client.Expect("2", "FCALL", "push", "1", "jobs", "after a failover")

	f.awaitNodes("1")
	shard := f.AddShard("2")
	f.MustRun("move", "--db", "1", "--to", "2")
	client.Expect("3", "FCALL", "push", "1", "jobs", "after a move")

	shard.Kill()
	shard.Restart()
	client.Expect("4", "FCALL", "push", "1", "jobs", "after a restart")

	t.Log("another proxy describes and stops a running function")
	client.Send("FCALL", "spin", "0", "argument")
	harness.WaitUntil(t, "the function to run", func() bool {
		return strings.Contains(other.Do("FUNCTION", "STATS").String(), `["name", "spin", "command", ["FCALL", "spin", "0", "argument"], "duration_ms"`)
	})
	harness.ExpectIn(t, other.Do("SCRIPT", "KILL").Text, "You can only call FUNCTION KILL")
	other.Expect("+OK", "FUNCTION", "KILL")
	client.ExpectReply("-ERR Script killed by user with SCRIPT KILL... script: spin, on @user_function:3.")

	t.Log("of two concurrent libraries with the same function, one loads")
	for round := range 5 {
		for i, c := range []*harness.Client{client, other} {
			c.Send("FUNCTION", "LOAD", fmt.Sprintf("#!lua name=l%d_%d\nredis.register_function('f%d', redis.log)", round, i, round))
		}
		if first, second := client.Receive(), other.Receive(); first.IsError() == second.IsError() {
			t.Errorf("the replies are %v and %v", first, second)
		}
	}

	t.Log("a library that exceeds the size of the settings is refused")
	harness.ExpectIn(t, client.Do("FUNCTION", "LOAD", "REPLACE", queueLibrary+strings.Repeat(" ", 900<<10)).Text, "would exceed their limit")
	client.Expect("5", "FCALL", "push", "1", "jobs", "last")
}
