package list

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"sluice/shardd/store/spare"
	"sluice/shardd/store/value"
)

// Arrivals are run-length encoded, in the order of the elements. A list whose
// elements all have one arrival stores just that, in padding, and allocates nothing.
// An added element joins the run beside it, until SetArrival is called.

// A run is adjacent elements with the same arrival.
type run struct {
	arrival value.Arrival
	count   uint32
}

// An extension holds the fields that most short lists do not need. It fills one cache line.
type extension struct {
	runs         []run // none, or at least two
	encoderCount int   // of open Encoders
	inline       [4]run
}

const (
	// MaxRunCount is enough for the full precision over any span of time.
	MaxRunCount = 4096
	// RunSize estimates the bytes of memory for each run, with the slice's spare capacity.
	RunSize = 16

	minRunCapacity = len(extension{}.inline)
	// Runs are merged if they differ by less than their age >> fullPrecision, which is under 1%.
	fullPrecision = 7
	mergeInterval = 64 // in runs
)

var spareExtensions spare.Pool[*extension]

func (l *List) extend() *extension {
	if l.extension == nil {
		var ok bool
		if l.extension, ok = spareExtensions.Get(); !ok {
			l.extension = new(extension)
			l.extension.runs = l.extension.inline[:0]
		}
	}
	return l.extension
}

// getRuns returns no runs if all elements have l.chunks.arrival.
func (l *List) getRuns() []run {
	if l.extension == nil {
		return nil
	}
	return l.extension.runs
}

// setRuns must follow each change to the number of runs, or of open Encoders.
func (l *List) setRuns(runs []run) {
	const maxRecycledCapacity = 64
	x := l.extension
	if x.runs = runs; len(runs) > 1 {
		return
	}
	if len(runs) == 1 {
		l.chunks.arrival = runs[0].arrival
	}
	if x.runs = runs[:0]; cap(runs) > maxRecycledCapacity {
		x.runs = x.inline[:0]
	}
	if x.encoderCount == 0 {
		spareExtensions.Put(x)
		l.extension = nil
	}
}

func (l *List) measureRuns() int {
	if count := len(l.getRuns()); count > 0 {
		return RunSize * max(count, minRunCapacity)
	}
	return 0
}

// GetArrival returns the arrival of the element at one end.
func (l *List) GetArrival(end End) value.Arrival {
	if runs := l.getRuns(); len(runs) > 0 {
		return runs[int(end)*(len(runs)-1)].arrival
	}
	return l.chunks.arrival
}

// FindOldestArrival returns the earliest arrival in a list that is not empty.
func (l *List) FindOldestArrival() value.Arrival {
	oldest := l.GetArrival(Left)
	for _, r := range l.getRuns() {
		oldest = min(oldest, r.arrival)
	}
	return oldest
}

// FindOldestArrivalAtEnd returns the earliest arrival of count elements at one end.
func (l *List) FindOldestArrivalAtEnd(end End, count int) value.Arrival {
	oldest, runs := l.GetArrival(end), l.getRuns()
	for i := 0; i < len(runs) && count > 0; i++ {
		r := runs[i+int(end)*(len(runs)-1-2*i)]
		oldest, count = min(oldest, r.arrival), count-int(r.count)
	}
	return oldest
}

// InitArrivals gives all elements an arrival, unless any has one.
func (l *List) InitArrivals(arrival value.Arrival) {
	if l.chunks.arrival == 0 && len(l.getRuns()) == 0 {
		l.chunks.arrival = arrival
	}
}

// SetArrival sets the arrival of count elements from an index on. They must be in one run, as are
// those that were just added. To stay within runLimit it merges runs, which makes elements look older.
func (l *List) SetArrival(index, count int, arrival value.Arrival, runLimit int) {
	if count == l.length {
		l.chunks.arrival = arrival
		return
	}
	if runLimit < minRunCapacity || l.length > math.MaxInt32 {
		if l.chunks.arrival = min(l.FindOldestArrival(), arrival); l.extension != nil {
			l.setRuns(l.extension.runs[:0])
		}
		return
	}
	runs := l.extend().runs
	if len(runs) == 0 {
		runs = append(runs, run{l.chunks.arrival, uint32(l.length)})
	}
	i, before := findRun(runs, l.length, index)
	old := runs[i]
	parts := append(make([]run, 0, 3), run{old.arrival, uint32(before)}, run{arrival, uint32(count)}, run{old.arrival, old.count - uint32(before+count)})
	runs = slices.Replace(runs, i, i+1, slices.DeleteFunc(parts, func(r run) bool { return r.count == 0 })...)
	runLimit = min(runLimit, MaxRunCount)
	if len(runs) > runLimit || len(runs)%mergeInterval == 0 || old.arrival == arrival {
		runs = mergeRuns(runs, arrival, fullPrecision)
	}
	for precision := fullPrecision - 1; len(runs) > runLimit; precision-- {
		runs = mergeRuns(runs, max(arrival, runs[0].arrival, runs[len(runs)-1].arrival), precision)
	}
	l.setRuns(runs)
}

// findRun returns the run that holds an index, and how many of its elements precede that.
func findRun(runs []run, length, index int) (i, before int) {
	if index < length/2 {
		for ; index >= int(runs[i].count); i++ {
			index -= int(runs[i].count)
		}
		return i, index
	}
	for i, index = len(runs), index-length; index < 0; index += int(runs[i].count) {
		i--
	}
	return i, index
}

// mergeRuns joins adjacent runs whose arrivals are in the same interval. Intervals are aligned
// powers of two of at most age >> precision, so repeated merges accumulate no error.
// A negative precision widens them without regard to age.
func mergeRuns(runs []run, now value.Arrival, precision int) []run {
	merged := runs[:1]
	for _, r := range runs[1:] {
		last := &merged[len(merged)-1]
		age := now - min(max(last.arrival, r.arrival), now)
		if shift := max(bits.Len32(uint32(age))-1-precision, -precision, 0); last.arrival>>shift == r.arrival>>shift {
			last.arrival, last.count = min(last.arrival, r.arrival), last.count+r.count
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

// growRun counts an element that is being added at one end.
func (l *List) growRun(end End) {
	if runs := l.getRuns(); len(runs) > 0 {
		runs[int(end)*(len(runs)-1)].count++
	}
}

// dropFromRuns takes count elements off one end. The list has an extension.
func (l *List) dropFromRuns(end End, count int) {
	runs, emptyCount := l.extension.runs, 0
	for ; emptyCount < len(runs); emptyCount++ {
		r := &runs[emptyCount+int(end)*(len(runs)-1-2*emptyCount)]
		if count < int(r.count) {
			r.count -= uint32(count)
			break
		}
		count -= int(r.count)
	}
	if emptyCount > 0 {
		first := int(end) * (len(runs) - emptyCount)
		l.setRuns(slices.Delete(runs, first, first+emptyCount))
	}
}

// removeFromRuns takes out the elements at ascending indexes, which l.length still counts.
func (l *List) removeFromRuns(indexes []int) {
	runs := l.getRuns()
	if len(runs) == 0 {
		return
	}
	i, before := findRun(runs, l.length, indexes[0])
	end, hasEmptyRun := indexes[0]-before+int(runs[i].count), false
	for _, index := range indexes {
		for ; index >= end; end += int(runs[i].count) {
			i++
		}
		runs[i].count--
		hasEmptyRun = hasEmptyRun || runs[i].count == 0
	}
	if hasEmptyRun {
		l.setRuns(slices.DeleteFunc(runs, func(r run) bool { return r.count == 0 }))
	}
}

func (l *List) copyArrivals(source *List) {
	if l.chunks.arrival = source.chunks.arrival; len(source.getRuns()) > 0 {
		l.setRuns(append(l.extend().runs, source.getRuns()...))
	}
}

// appendArrivals appends the trailer that encode.go describes, unless no arrival is known.
func (l *List) appendArrivals(dst []byte) []byte {
	runs := l.getRuns()
	if l.length == 0 || len(runs) == 0 && l.chunks.arrival == 0 {
		return dst
	}
	dst = binary.LittleEndian.AppendUint32(append(dst, trailerMarker...), uint32(l.GetArrival(Left)))
	for i := 1; i < len(runs); i++ {
		dst = binary.LittleEndian.AppendUint32(dst, runs[i-1].count)
		dst = binary.LittleEndian.AppendUint32(dst, uint32(runs[i].arrival))
	}
	return dst
}

// loadArrivals takes what follows the trailer's marker, once all elements are loaded.
func (l *List) loadArrivals(encoded []byte) error {
	if len(encoded)%8 != 4 || l.length == 0 {
		return value.ErrCorrupt
	}
	if l.chunks.arrival = value.Arrival(binary.LittleEndian.Uint32(encoded)); len(encoded) == 4 {
		return nil
	}
	runs, remaining := l.extend().runs, l.length
	for ; len(encoded) > 4; encoded = encoded[8:] {
		r := run{value.Arrival(binary.LittleEndian.Uint32(encoded)), binary.LittleEndian.Uint32(encoded[4:])}
		if remaining -= int(r.count); r.count == 0 || remaining <= 0 {
			l.setRuns(runs[:0])
			return value.ErrCorrupt
		}
		runs = append(runs, r)
	}
	l.setRuns(append(runs, run{value.Arrival(binary.LittleEndian.Uint32(encoded)), uint32(remaining)}))
	return nil
}
