//go:build external

package differential

import (
	"slices"
	"strconv"
	"strings"

	"sluice/e2e/harness"
	"sluice/e2e/random"
	"sluice/router/command"
)

// allowFreedoms removes from two replies what order, chance, time or the way of storing may change.
func allowFreedoms(name string, args []string, got, want harness.Reply) (harness.Reply, harness.Reply) {
	each := func(f func(harness.Reply) harness.Reply) (harness.Reply, harness.Reply) { return f(got), f(want) }
	if random.LeftToChance(args) {
		return each(shape)
	}
	if command.Named(name).Group == "sorted-set" {
		got, want = each(unsignedZeros)
	}
	if name == "zscan" {
		got, want = each(shortestScores)
	}
	switch name {
	case "time", "dump", "memory|usage", "object|encoding":
		return each(shape)
	case "keys", "smembers", "sunion", "sinter", "sdiff", "hkeys", "hvals":
		return each(func(r harness.Reply) harness.Reply { return sorted(r, 1) })
	case "hgetall":
		return each(func(r harness.Reply) harness.Reply { return sorted(r, 2) })
	case "scan", "sscan", "hscan", "zscan":
		return freeScans(args, got, want)
	case "ttl", "expiretime":
		return closeTimes(got, want, 1)
	case "pttl", "pexpiretime":
		return closeTimes(got, want, 1000)
	case "httl", "hexpiretime":
		return closeFieldTimes(got, want, 1)
	case "hpttl", "hpexpiretime":
		return closeFieldTimes(got, want, 1000)
	case "xreadgroup":
		return each(blankIdleTimes)
	case "xpending":
		return each(func(r harness.Reply) harness.Reply { return blankColumn(r, 2) })
	case "xinfo|stream", "xinfo|consumers":
		return each(blankStreamFields)
	}
	return got, want
}

// unsignedZeros is for scores: whether Redis keeps the sign of -0 depends on how it has stored the set.
func unsignedZeros(r harness.Reply) harness.Reply {
	if r.Text == "-0" {
		r.Text = "0"
	}
	return mapElems(r, unsignedZeros)
}

// shortestScores is for ZSCAN, where Redis writes the scores of a large set with 17 digits.
func shortestScores(r harness.Reply) harness.Reply {
	r = mapElems(r, shortestScores)
	for i := 1; i < len(r.Elems); i += 2 {
		if score, err := strconv.ParseFloat(r.Elems[i].Text, 64); err == nil {
			r.Elems[i].Text = strconv.FormatFloat(score, 'g', -1, 64)
		}
	}
	return r
}

// shape keeps the types and lengths.
func shape(r harness.Reply) harness.Reply {
	r.Text = ""
	if slices.ContainsFunc(r.Elems, func(e harness.Reply) bool { return e.Nil }) || len(r.Elems) > 0 && r.Elems[0].Type == '$' {
		r.Elems = slices.Repeat([]harness.Reply{{Type: '$'}}, len(r.Elems)) // SORT's GET finds keys for some elements only
	}
	return mapElems(r, shape)
}

func mapElems(r harness.Reply, f func(harness.Reply) harness.Reply) harness.Reply {
	r.Elems = slices.Clone(r.Elems)
	for i, elem := range r.Elems {
		r.Elems[i] = f(elem)
	}
	return r
}

// sorted orders an aggregate's elements, in runs of the given width.
func sorted(r harness.Reply, width int) harness.Reply {
	runs := slices.Collect(slices.Chunk(r.Elems, width))
	slices.SortFunc(runs, func(a, b []harness.Reply) int { return strings.Compare(a[0].Text, b[0].Text) })
	r.Elems = slices.Concat(runs...)
	return r
}

func sortMaps(r harness.Reply) harness.Reply {
	if r = mapElems(r, sortMaps); r.Type == '%' {
		return sorted(r, 2)
	}
	return r
}

// freeScans compares elements only if both servers went from start to end in one call.
func freeScans(args []string, got, want harness.Reply) (harness.Reply, harness.Reply) {
	if len(got.Elems) != 2 || len(want.Elems) != 2 {
		return got, want
	}
	cursor := args[min(2, len(args)-1)]
	if strings.EqualFold(args[0], "scan") {
		cursor = args[1]
	}
	if cursor != "0" || got.Elems[0].Text != "0" || want.Elems[0].Text != "0" {
		return shape(got.Elems[0]), shape(want.Elems[0])
	}
	return sorted(got.Elems[1], scanWidth(args)), sorted(want.Elems[1], scanWidth(args))
}

func scanWidth(args []string) int {
	name := strings.ToLower(args[0])
	if name == "zscan" || name == "hscan" && !slices.ContainsFunc(args, func(a string) bool { return strings.EqualFold(a, "novalues") }) {
		return 2
	}
	return 1
}

// closeTimes lets times differ by as long as a test may take, unless they were set absolutely.
func closeTimes(got, want harness.Reply, perSecond int) (harness.Reply, harness.Reply) {
	sinceFarFuture := want.Int()/perSecond - random.FarFuture
	exact := want.Int() < 0 || (sinceFarFuture >= 0 && sinceFarFuture < 1000)
	if gap := (got.Int() - want.Int()) / perSecond; !exact && max(gap, -gap) < int(harness.Timeout.Seconds()) {
		got.Text = want.Text
	}
	return got, want
}

func closeFieldTimes(got, expected harness.Reply, perSecond int) (harness.Reply, harness.Reply) {
	got.Elems = slices.Clone(got.Elems)
	for i := range min(len(got.Elems), len(expected.Elems)) {
		got.Elems[i], _ = closeTimes(got.Elems[i], expected.Elems[i], perSecond)
	}
	return got, expected
}

// blankIdleTimes is for XREADGROUP with CLAIM, whose entries have their idle time after their fields.
func blankIdleTimes(r harness.Reply) harness.Reply {
	return blankColumn(mapElems(r, blankIdleTimes), 2)
}

// blankColumn blanks one number in each of the four-element rows that describe pending entries.
func blankColumn(r harness.Reply, column int) harness.Reply {
	return mapElems(r, func(row harness.Reply) harness.Reply {
		if len(row.Elems) > column && row.Elems[column].Type == ':' {
			row.Elems = slices.Clone(row.Elems)
			row.Elems[column].Text = ""
		}
		return row
	})
}

func blankStreamFields(r harness.Reply) harness.Reply {
	r = mapElems(r, blankStreamFields)
	for i := 1; i < len(r.Elems); i += 2 {
		switch value := &r.Elems[i]; r.Elems[i-1].Text {
		case "idmp-duration", "idmp-maxsize", "pids-tracked", "iids-tracked", "iids-added", "iids-duplicates", "nacked-count":
			r.Elems, i = slices.Delete(r.Elems, i-1, i+1), i-2 // only Redis 8 has these
		case "idle", "inactive", "seen-time", "active-time", "radix-tree-keys", "radix-tree-nodes":
			if value.Text != "-1" {
				value.Text = ""
			}
		case "pending": // the time of delivery comes before the count of deliveries
			if len(value.Elems) > 0 {
				*value = blankColumn(*value, len(value.Elems[0].Elems)-2)
			}
		}
	}
	return r
}
