package journal

import "os"

// segmentSize is how much of a segment is filled with zeros beforehand. A sync
// of space already written changes no metadata, and takes half the time.
const segmentSize = 4 << 20

// zeroStep is small so that the page cache holds the zeros in small pieces: a
// later write dirties, and a sync writes back, a whole piece.
const zeroStep = 64 << 10

var zeros [zeroStep]byte

// output is a segment or snapshot that is being written, by one goroutine.
type output struct {
	file   File
	number uint64
	salt   salt
	end    int64
	synced int64
}

func (o *output) location() location { return location{o.number, o.end} }

func (o *output) write(frames []byte) error {
	o.salt.stamp(frames, o.end, o.synced)
	if err := writeAt(o.file, frames, o.end); err != nil {
		return err
	}
	o.end += int64(len(frames))
	return nil
}

func (o *output) sync() error {
	if err := o.file.Sync(); err != nil {
		return err
	}
	o.synced = o.end
	return nil
}

// startOutput writes the header of a new file.
func (d *directory) startOutput(file File, name fileName) (*output, error) {
	header, salt := newFileHeader(name, d.current().Directory)
	out := &output{file: file, number: name.number, salt: salt, end: fileHeaderSize, synced: fileHeaderSize}
	return out, writeAt(file, header, 0)
}

// newSegment durably makes an empty segment.
func (d *directory) newSegment(number uint64, size int64) (out *output, err error) {
	name := fileName{segmentFile, number}
	err = d.put(name.String(), func(file File) error {
		if out, err = d.startOutput(file, name); err != nil {
			return err
		}
		return fillWithZeros(file, fileHeaderSize, size)
	})
	if err != nil {
		return nil, err
	}
	out.file, err = d.fs.Open(d.path(name.String()), os.O_RDWR)
	return out, err
}

func fillWithZeros(file File, from, to int64) error {
	for from < to {
		n := min(zeroStep-from%zeroStep, to-from)
		if err := writeAt(file, zeros[:n], from); err != nil {
			return err
		}
		from += n
	}
	return nil
}

// trimSegment frees the zeros after a segment's end frame, so that
// snapshots which keep failing do not use up a segment each.
func (d *directory) trimSegment(end location) {
	if file, err := d.fs.Open(d.path(fileName{segmentFile, end.Segment}.String()), os.O_RDWR); err == nil {
		_ = file.Truncate(end.Offset) // the zeros are harmless if they stay
		_ = file.Close()
	}
}
