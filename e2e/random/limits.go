package random

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"sluice/router/command"
	"sluice/router/slot"
	"sluice/wire/resp"
)

// LeftToChance reports whether two correct servers may choose different elements for a command.
func LeftToChance(args []string) bool {
	c := Lookup(args)
	if c == nil {
		return false
	}
	switch c.Name {
	case "spop", "srandmember", "hrandfield", "zrandmember", "randomkey":
		return true
	case "xadd", "xtrim":
		return slices.Contains(args, "~") || slices.Contains(args, "*")
	case "georadius", "georadiusbymember", "geosearchstore": // the last bits of a distance depend on the math library
		return has(args, "STOREDIST")
	case "sort", "sort_ro": // the order of a set, or of equal weights
		by := after(args, "BY")
		return slices.ContainsFunc(by, func(p string) bool { return !strings.Contains(p, "*") }) || (by != nil && has(args, "ALPHA"))
	}
	return false
}

// allowed keeps out what would hang, fill the memory or race with the clock, and
// what Sluice refuses on purpose.
func (g *Generator) allowed(args []string) bool {
	if g.Reference == Redis7 && NeedsRedis8(args) {
		return false
	}
	c := Lookup(args)
	if c == nil {
		return true
	}
	return g.inItsSlots(c, args) && shortWait(c, args) && steadyInTime(c, args) && modest(c, args) && g.comparable(c, args)
}

func (g *Generator) inItsSlots(c *command.Command, args []string) bool {
	wholeDatabase := c.Route == command.AllSlots || c.Route == command.ByCursor
	if g.atomic && wholeDatabase && (g.db == 0 || c.Name == "flushall") {
		return false
	}
	keys := Keys(args)
	if strings.HasPrefix(c.Name, "sort") {
		keys = append(keys, slices.DeleteFunc(after(args, "BY", "GET"), func(p string) bool { return !strings.Contains(p, "*") })...)
	}
	return every(keys, func(key string) bool {
		known := slices.ContainsFunc(tags, func(tag string) bool { return strings.HasPrefix(key, tag) })
		return known && (g.maySpanSlots(c) || strings.HasPrefix(key, g.tag))
	})
}

func shortWait(c *command.Command, args []string) bool {
	switch {
	case !c.Is(command.Blocking):
		return true
	case c.Group == "stream":
		return noneWithin(after(args, "BLOCK"), 0, 0) && noneWithin(after(args, "BLOCK"), 3, math.MaxInt64-1)
	}
	timeout := args[len(args)-1]
	if strings.HasPrefix(c.Syntax, "timeout") {
		timeout = args[1]
	}
	seconds, ok := resp.ParseFloat([]byte(timeout))
	return !ok || seconds <= -1 || seconds > 1e16 || timeout == "0.001"
}

func steadyInTime(c *command.Command, args []string) bool {
	var durations []string
	switch c.Name {
	case "set", "getex", "hsetex", "hgetex":
		durations = after(args, "EX", "PX")
	case "setex", "psetex", "expire", "pexpire", "hexpire", "hpexpire", "restore", "restore-asking":
		durations = args[2:3]
	case "xclaim", "xautoclaim":
		durations = args[4:5]
	case "xreadgroup":
		durations = after(args, "CLAIM")
	case "xpending":
		durations = after(args, "IDLE")
	}
	return every(durations, func(arg string) bool {
		n, ok := resp.ParseInt([]byte(arg))
		return !ok || n <= 0 || n%durationStep == 0 || n == math.MaxInt64
	})
}

func modest(c *command.Command, args []string) bool {
	const largest = 100_000
	switch c.Name {
	case "setrange", "setbit", "bitfield":
		return noneWithin(args[2:], largest, math.MaxUint32)
	case "srandmember", "hrandfield", "zrandmember":
		return noneWithin(args[2:], -math.MaxInt64, -largest)
	}
	return true
}

func (g *Generator) comparable(c *command.Command, args []string) bool {
	switch keys := Keys(args); {
	case c.Name == "copy":
		return every(after(args, "DB"), func(db string) bool {
			return db == strconv.Itoa(g.db) || noneWithin([]string{db}, 0, slot.DatabaseCount)
		})
	case c.Group == "geo" && len(after(args, "STORE", "STOREDIST")) > 1:
		return false // COMMAND GETKEYS names the first destination in Redis, though the last one is written
	case c.Group == "geo" && has(args, "COUNT"): // other sorted sets have equal distances, whose order is free
		return every(keys, func(key string) bool { return slices.Contains(keyNames["geo"], key[len(g.tag):]) })
	case c.Name == "set" && has(args, "GET") && !every(after(args, "IFDEQ", "IFDNE"), func(digest string) bool { return len(digest) == 16 }):
		return false // Redis sends two replies
	case g.Reference == Redis8 && (has(args, "ENTRIESREAD") || has(args, "ENTRIESADDED")):
		return false // unlike 7.4, Redis 8 limits a group's count to the stream's
	case c.Name == "lset" && !noneWithin(args[2:3], math.MaxInt32+1, math.MaxInt64),
		c.Name == "lset" && !noneWithin(args[2:3], math.MinInt64, math.MinInt32-1):
		return false // on a small list, Redis cuts the index to 32 bits
	case strings.HasPrefix(c.Syntax, "script"): // the wording of Lua's syntax errors is free
		return slices.Contains(Scripts, args[len(strings.Fields(c.Title()))])
	case strings.Contains(c.Name, "lex") || has(args, "BYLEX"):
		return keys == nil || strings.HasSuffix(keys[len(keys)-1], lexKey) || strings.HasSuffix(keys[len(keys)-1], plainKey)
	case c.Is(command.Write):
		return every(keys, func(key string) bool { return !strings.HasSuffix(key, lexKey) && !strings.HasSuffix(key, plainKey) })
	}
	return true
}

// after returns the arguments that follow any of the keywords.
func after(args []string, keywords ...string) (values []string) {
	for i := 2; i < len(args); i++ {
		if has(keywords, args[i-1]) {
			values = append(values, args[i])
		}
	}
	return values
}

func has(args []string, keyword string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return strings.EqualFold(arg, keyword) })
}

func noneWithin(args []string, low, high int64) bool {
	return every(args, func(arg string) bool {
		n, ok := resp.ParseInt([]byte(arg))
		return !ok || n < low || n > high
	})
}

func every(list []string, holds func(string) bool) bool {
	return !slices.ContainsFunc(list, func(s string) bool { return !holds(s) })
}
