package record

import (
	"bytes"
	"encoding/binary"
)

// A job that is handed to a waiter ends both the push and the retained reply, which
// share a batch. So the reply's record refers to those bytes instead of repeating them.

const (
	// MinExcerptSize is the size of the smallest body that is worth a search.
	MinExcerptSize = 512
	maxCandidates  = 32
	comparisonStep = 64
)

// An ExcerptFinder finds the ends of frames among the commands of one batch. Its zero value is ready for use.
type ExcerptFinder struct {
	bodies    []span // of the batch's large commands
	isIndexed bool
	next      int // replies follow the order of their pushes, so a search starts after the last match
	body      []byte
}

type span struct{ start, end int }

// Reset must be called before the finder is used on a batch that has changed by other than AddRetain.
func (f *ExcerptFinder) Reset() { f.bodies, f.isIndexed, f.next = f.bodies[:0], false, 0 }

// AddRetain adds a Retain record, as a RetainExcerpt if most of it is in the batch already.
func (f *ExcerptFinder) AddRetain(b *Batch, r Record) {
	if excerpt := f.findSuffix(b.Encoded, r.Body); excerpt.end > 0 {
		size := excerpt.end - excerpt.start
		f.body = binary.AppendUvarint(Recycle(f.body), uint64(len(b.Encoded)-excerpt.start))
		f.body = append(binary.AppendUvarint(f.body, uint64(size)), r.Body[:len(r.Body)-size]...)
		r.Type, r.Body = RetainExcerpt, f.body
	}
	b.Add(&r)
}

func (f *ExcerptFinder) findSuffix(batch, frame []byte) span {
	if !f.isIndexed {
		f.indexCommands(batch)
	}
	for offset := range min(len(f.bodies), maxCandidates) {
		index := (f.next + offset) % len(f.bodies)
		body := f.bodies[index]
		if size := measureCommonSuffix(batch[body.start:body.end], frame); size > len(frame)/2 {
			f.next = index + 1
			return span{body.end - size, body.end}
		}
	}
	return span{}
}

func (f *ExcerptFinder) indexCommands(batch []byte) {
	var r Record
	for rest := batch; len(rest) > 0; {
		if rest, _ = r.Parse(rest); r.Type == Command && len(r.Body) >= MinExcerptSize/2 {
			end := len(batch) - len(rest)
			f.bodies = append(f.bodies, span{end - len(r.Body), end})
		}
	}
	f.isIndexed = true
}

// measureCommonSuffix rounds down to a multiple of comparisonStep.
func measureCommonSuffix(a, b []byte) (size int) {
	for step := 64 * comparisonStep; step >= comparisonStep; step /= 8 {
		for size+step <= min(len(a), len(b)) && bytes.Equal(a[len(a)-size-step:][:step], b[len(b)-size-step:][:step]) {
			size += step
		}
	}
	return size
}

// ExpandExcerpt turns a RetainExcerpt into its Retain, given the bytes of the batch
// that precede it. The new Body is appended to buffer.
func (r *Record) ExpandExcerpt(preceding, buffer []byte) error {
	distance, distanceSize := binary.Uvarint(r.Body)
	if distanceSize <= 0 || distance > uint64(len(preceding)) {
		return ErrMalformed
	}
	size, sizeSize := binary.Uvarint(r.Body[distanceSize:])
	if sizeSize <= 0 || size > distance {
		return ErrMalformed
	}
	excerpt := preceding[len(preceding)-int(distance):][:size]
	r.Type, r.Body = Retain, append(append(buffer, r.Body[distanceSize+sizeSize:]...), excerpt...)
	return nil
}
