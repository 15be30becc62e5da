package slot

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// Split returns a set as users know it: ranges of hash slots, and database numbers.
func (s *Set) Split() (ranges [][2]ID, databases []int) {
	hashSlots := *s
	databases = []int{}
	for db := 1; db < DatabaseCount; db++ {
		if id := ForDatabase(db); s.Has(id) {
			hashSlots.Remove(id)
			databases = append(databases, db)
		}
	}
	return hashSlots.Ranges(), databases
}

// Describe names the slots in a sentence, such as "slots 0-99 and database 3". limit is FormatList's.
func (s *Set) Describe(limit int) string {
	ranges, databases := s.Split()
	var parts []string
	if len(ranges) > 0 {
		parts = append(parts, english.PluralWord(s.Len()-len(databases), "slot", "")+" "+FormatList(ranges, limit, FormatRange))
	}
	if len(databases) > 0 {
		parts = append(parts, english.PluralWord(len(databases), "database", "")+" "+FormatList(databases, limit, strconv.Itoa))
	}
	return strings.Join(parts, " and ")
}

// FormatRange returns "7" or "100-200".
func FormatRange(r [2]ID) string {
	if r[0] == r[1] {
		return strconv.Itoa(int(r[0]))
	}
	return fmt.Sprintf("%d-%d", r[0], r[1])
}

// FormatList names the first limit items, and counts the rest.
func FormatList[T any](items []T, limit int, format func(T) string) string {
	var names []string
	for _, item := range items[:min(len(items), limit)] {
		names = append(names, format(item))
	}
	if len(items) > limit {
		return fmt.Sprintf("%s (+%d more)", strings.Join(names, ","), len(items)-limit)
	}
	return strings.Join(names, ",")
}
