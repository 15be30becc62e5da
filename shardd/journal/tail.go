package journal

import (
	"slices"

	"sluice/shardd/record"
)

// tailSegmentCount is how many segments ReadTail reads. The last may have just begun.
const tailSegmentCount = 2

// ReadTail passes add the batches of the last segments, in order and up to Last,
// so that a node which restarts can send them to another that lacks a few. A payload
// is valid only during the call. ReadTail must come between Replay and the first Commit.
func (j *Journal) ReadTail(add func(at record.Position, payload []byte)) error {
	files, err := j.directory.list()
	if err != nil {
		return err
	}
	numbers := slices.DeleteFunc(files.segments, func(number uint64) bool { return number < files.first() })
	for _, number := range numbers[max(len(numbers)-tailSegmentCount, 0):] {
		if err := j.directory.readBatches(number, add); err != nil {
			return err
		}
	}
	return nil
}

// readBatches skips the batches of format 1, which precede all others.
func (d *directory) readBatches(segment uint64, add func(record.Position, []byte)) error {
	in, err := d.openInput(fileName{segmentFile, segment})
	if err != nil {
		return err
	}
	defer in.file.Close()
	for b := new(block); in.more(); {
		if err := in.read(b); err != nil {
			return err
		}
		for _, s := range b.batches {
			if data := b.data[s.from:s.to]; s.kind == kindBatch {
				add(record.DecodePosition(data), data[positionSize:])
			}
		}
	}
	return nil
}
