package store

import (
	"math"

	"sluice/shardd/store/dict"
	"sluice/shardd/store/value"
	"sluice/wire/link"
)

// DescribeExpiries returns the figures of each database whose owned slots have
// anything that expires, and the number of slots and keys that it has visited.
func (k *Keyspace) DescribeExpiries() (byDatabase map[int]link.ExpiryStats, visitedCount int) {
	const maxSampledHashSlots, maxVisitedKeys = 256, 16 << 10 // of database 0
	byDatabase = map[int]link.ExpiryStats{}
	var hashSlots []*Slot
	for _, s := range k.due {
		stats := byDatabase[s.ID.Database()]
		if s.timers != nil {
			stats.HashCount += int64(s.timers.Len() - int(s.wakeCount))
		}
		switch {
		case s.keys.Expiring() == 0:
		case s.ID.Database() == 0:
			hashSlots = append(hashSlots, s)
		default:
			mean, searchedCount := s.keys.EstimateTTL(k.Now)
			stats.AverageTTL, visitedCount = clampTTL(mean), visitedCount+searchedCount
		}
		byDatabase[s.ID.Database()] = stats
	}
	var sum, count float64
	for i, keyCount := 0, 0; i < len(hashSlots) && keyCount < maxVisitedKeys; i += 1 + len(hashSlots)/maxSampledHashSlots {
		mean, searchedCount := hashSlots[i].keys.EstimateTTL(k.Now)
		weight := float64(hashSlots[i].keys.Expiring())
		sum, count, keyCount, visitedCount = sum+mean*weight, count+weight, keyCount+searchedCount, visitedCount+searchedCount
	}
	if count > 0 {
		byDatabase[0] = link.ExpiryStats{AverageTTL: clampTTL(sum / count), HashCount: byDatabase[0].HashCount}
	}
	return byDatabase, visitedCount + len(k.due)
}

// CountKeys counts the keys of the owned slots.
func (k *Keyspace) CountKeys() int { return k.keys }

func clampTTL(milliseconds float64) int64 { return int64(min(milliseconds, math.MaxInt64/2)) }

// hasWakeTimer reports whether the key at p has a timer that ScheduleWake has set.
func (s *Slot) hasWakeTimer(p dict.Pos, key []byte) bool {
	if s.wakeCount == 0 || p.Object() == nil || p.Object().Kind() != value.Stream {
		return false
	}
	_, found := s.timers.Score(key)
	return found
}
