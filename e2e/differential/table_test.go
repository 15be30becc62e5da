//go:build external

package differential

import (
	"slices"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/random"
	"sluice/router/command"
)

func TestCommandTable(t *testing.T) {
	cluster, server := harness.Up(t), harness.Redis(t)
	sluice, redis, redis8 := cluster.Dial(), server.Dial(), harness.Redis8(t).Dial()
	selectReference := func(name string) *harness.Client {
		if random.NeedsRedis8([]string{name}) {
			return redis8
		}
		return redis
	}
	same := func(t *testing.T, args []string, got, want harness.Reply) {
		t.Helper()
		if got.String() != want.String() {
			t.Errorf("%s\nsluice: %s\n redis: %s", show(args), got, want)
		}
	}

	t.Run("arity, flags, categories and keys", func(t *testing.T) {
		for _, proto := range []string{"3", "2"} {
			sluice.Do("HELLO", proto)
			redis.Do("HELLO", proto)
			redis8.Do("HELLO", proto)
			for _, c := range command.Commands() {
				args := []string{"COMMAND", "INFO", c.Name}
				same(t, args, facts(sluice.Do(args...).Elems[0]), facts(selectReference(c.Name).Do(args...).Elems[0]))
			}
		}
	})

	t.Run("the keys of a request", func(t *testing.T) {
		for _, request := range random.New(1, "all", 3).Batch(5000) {
			if random.NeedsRedis8(request) && !random.NeedsRedis8(request[:1]) {
				continue // Redis 7.4 cannot parse the options
			}
			// Redis finds keys in some requests that cannot run, where Sluice finds none.
			if c := random.Lookup(request); c == nil || random.Keys(request) != nil {
				args := append([]string{"COMMAND", "GETKEYSANDFLAGS"}, request...)
				same(t, args, sluice.Do(args...), selectReference(request[0]).Do(args...))
			}
		}
	})

	t.Run("every command of Redis is there or refused", func(t *testing.T) {
		for _, name := range redis.Do("COMMAND", "LIST").Texts() {
			if command.Named(name) != nil {
				continue
			}
			text := sluice.Do(strings.Split(name, "|")...).Text
			if !strings.Contains(text, "is not supported by Sluice") && !strings.Contains(text, "cluster support disabled") {
				t.Errorf("%s: %s", name, text)
			}
		}
	})
}

// facts leaves out of a command's info the tips, the subcommands and the notes on key specs.
func facts(info harness.Reply) harness.Reply {
	const tips, keySpecs = 7, 8
	specs := mapElems(info.Elems[keySpecs], func(spec harness.Reply) harness.Reply {
		if spec.Elems[0].Text == "notes" {
			spec.Elems = spec.Elems[2:]
		}
		return spec
	})
	info.Elems = append(slices.Clip(info.Elems[:tips]), specs)
	return info
}
