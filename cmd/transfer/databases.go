package transfer

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sluice/router/slot"
)

// A DatabaseMap gives the target database of each source database that is copied.
// An empty one copies every database to the same number.
type DatabaseMap map[int]int

// ParseDatabaseMap parses the values of --map, each of which is a pair such as "0:3".
func ParseDatabaseMap(pairs []string) (DatabaseMap, error) {
	m, sources := DatabaseMap{}, map[int]int{}
	for _, pair := range pairs {
		left, right, _ := strings.Cut(pair, ":")
		source, sourceErr := strconv.ParseUint(strings.TrimSpace(left), 10, 31)
		target, targetErr := strconv.ParseUint(strings.TrimSpace(right), 10, 31)
		if sourceErr != nil || targetErr != nil {
			return nil, fmt.Errorf("--map %q: expected SOURCE:TARGET with two database numbers, such as 0:3", pair)
		}
		if _, isMapped := m[int(source)]; isMapped {
			return nil, fmt.Errorf("--map %q: source database %d is mapped twice", pair, source)
		}
		if other, isTaken := sources[int(target)]; isTaken {
			return nil, fmt.Errorf("--map %q: databases %d and %d cannot both go to database %d", pair, other, source, target)
		}
		m[int(source)], sources[int(target)] = int(target), int(source)
	}
	return m, nil
}

// Lookup returns the target of a source database, and whether that is copied at all.
func (m DatabaseMap) Lookup(source int) (target int, isCopied bool) {
	if len(m) == 0 {
		return source, true
	}
	target, isCopied = m[source]
	return target, isCopied
}

// ListSources returns the source databases that are named, in order.
func (m DatabaseMap) ListSources() []int { return slices.Sorted(maps.Keys(m)) }

func checkDatabase(database int) error {
	if database < 0 || database >= slot.DatabaseCount {
		return fmt.Errorf("there is no database %d in Sluice, which has 0 to %d: choose another with --map", database, slot.DatabaseCount-1)
	}
	return nil
}

// selectSlots returns the slots of some databases that a shard owns.
func selectSlots(shard *slot.Shard, databases ...int) (slots slot.Set) {
	for _, database := range databases {
		if database == 0 {
			slots.AddRange(0, slot.HashCount-1)
		} else {
			slots.Add(slot.ForDatabase(database))
		}
	}
	for i := range slots {
		slots[i] &= shard.Slots[i]
	}
	return slots
}

func findSlot(database int, key []byte) slot.ID {
	if database == 0 {
		return slot.ForKey(key)
	}
	return slot.ForDatabase(database)
}
