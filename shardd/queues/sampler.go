package queues

const (
	// maxExactKeyCount is how many keys a second the activity table can serve from the processor's cache.
	maxExactKeyCount = 512
	samplingInterval = 32
)

// A sampler thins out the accesses of a second in which many keys are used, because each would
// miss the cache. A key's first access in a second is counted, so most slow queues stay exact.
type sampler struct {
	now      second
	keyCount int
	random   uint32
	seen     [512]uint64 // a Bloom filter of this second's keys, with one bit for each
}

// getWeight returns how many accesses this one stands for, which may be none.
func (s *sampler) getWeight(id KeyID, now second) int {
	if now != s.now {
		s.now, s.keyCount = now, 0
		clear(s.seen[:])
	}
	if word, bit := &s.seen[id>>16%KeyID(len(s.seen))], uint64(1)<<(id>>32%64); *word&bit == 0 {
		*word |= bit
		s.keyCount++
		return 1
	}
	if s.keyCount <= maxExactKeyCount {
		return 1
	}
	// A linear congruential generator, whose high bits do not follow a workload's period.
	if s.random = s.random*1664525 + 1013904223; s.random < 1<<32/samplingInterval {
		return samplingInterval
	}
	return 0
}
