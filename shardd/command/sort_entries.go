package command

import (
	"math/bits"
	"slices"
)

// sortFirst puts the n least entries at the start, in order, and may overwrite the others.
func sortFirst(entries []sortEntry, n int, compare func(a, b sortEntry) int) {
	kept, bounded := entries[:0], false
	for _, e := range entries {
		if n == 0 || bounded && compare(e, kept[n-1]) > 0 {
			continue
		}
		if kept = append(kept, e); len(kept) == 3*n {
			slices.SortFunc(kept, compare)
			kept, bounded = kept[:n], true
		}
	}
	sortEntries(kept, compare)
}

// sortEntries is a radix sort on the bytes in which ranks differ. It compares only entries of one rank.
func sortEntries(entries []sortEntry, compare func(a, b sortEntry) int) {
	const few = 128
	if len(entries) < few {
		slices.SortFunc(entries, compare)
		return
	}
	var differing uint64
	for _, e := range entries {
		differing |= e.rank ^ entries[0].rank
	}
	from, to := entries, make([]sortEntry, len(entries))
	for ; differing != 0; from, to = to, from {
		shift := bits.TrailingZeros64(differing)
		differing &^= 0xff << shift
		distribute(to, from, shift)
	}
	for copy(entries, from); len(entries) > 0; {
		ties := 1
		for ties < len(entries) && entries[ties].rank == entries[0].rank {
			ties++
		}
		if ties > 1 {
			slices.SortFunc(entries[:ties], compare)
		}
		entries = entries[ties:]
	}
}

// distribute copies entries in the order of eight bits of their ranks, and otherwise as they are.
func distribute(to, from []sortEntry, shift int) {
	var places [256]int
	for _, e := range from {
		places[byte(e.rank>>shift)]++
	}
	next := 0
	for digit, count := range places {
		places[digit], next = next, next+count
	}
	for _, e := range from {
		place := &places[byte(e.rank>>shift)]
		to[*place] = e
		*place++
	}
}
