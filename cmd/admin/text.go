package admin

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"sluice/router/slot"
)

// listed is how many ranges a message names before it counts the rest.
const listed = 4

func describe(slots *slot.Set) string { return slots.Describe(listed) }

func listRanges(ranges [][2]slot.ID) string { return list(ranges, slot.FormatRange) }

func list[T any](items []T, name func(T) string) string { return slot.FormatList(items, listed, name) }

func describeMove(move *slot.Move) string {
	if move.AcceptsLoss() {
		return fmt.Sprintf("%s to shard %s, with whatever data it has", describe(&move.Slots), move.To)
	}
	return fmt.Sprintf("%s from shard %s to shard %s", describe(&move.Slots), move.From, move.To)
}

func count(n int, noun string) string { return english.Plural(n, noun, "") }

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// AddSlots adds hash slots, written like "0-99,200", to a set.
func AddSlots(set *slot.Set, typed string) error {
	return parseRanges(typed, 0, slot.HashCount-1, func(n int) { set.Add(slot.ID(n)) })
}

// AddDatabases adds numbered databases, written like "3" or "1-4,9", to a set.
func AddDatabases(set *slot.Set, typed string) error {
	return parseRanges(typed, 1, slot.DatabaseCount-1, func(n int) { set.Add(slot.ForDatabase(n)) })
}

func parseRanges(typed string, least, most int, add func(int)) error {
	for part := range strings.SplitSeq(typed, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.Atoi(strings.TrimSpace(from))
		last, lastErr := strconv.Atoi(strings.TrimSpace(to))
		if firstErr != nil || lastErr != nil || first < least || first > last || last > most {
			return fmt.Errorf("%q is not a number or a rising range A-B within %d-%d", part, least, most)
		}
		for n := first; n <= last; n++ {
			add(n)
		}
	}
	return nil
}
