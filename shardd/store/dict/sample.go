package dict

// EstimateTTL returns the mean time from now to the expiry of the entries that have one, in a sample
// of the segments, and the number of entries that it has searched.
func (d *Dict) EstimateTTL(now int64) (mean float64, searchedCount int) {
	const maxSegmentCount = 4
	segments := []*segment{&d.root}
	if d.dir != nil {
		segments = d.dir.byDue // the first has an entry that expires, if any has
	}
	var sum, count float64
	for i := 0; i < len(segments); i += 1 + len(segments)/maxSegmentCount {
		s := segments[i]
		for word := range s.words {
			if expires := s.entry(word).expires(); expires > now {
				sum, count = sum+float64(expires-now), count+1
			}
		}
		searchedCount += int(s.count)
	}
	return sum / max(count, 1), searchedCount
}
