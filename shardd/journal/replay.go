package journal

import (
	"errors"
	"fmt"
	"slices"

	"sluice/shardd/record"
)

// blocksAhead is how far reading and checking may run ahead of apply.
const blocksAhead = 4

var errAbandoned = errors.New("the replay was abandoned")

// Replay passes apply the newest snapshot's chunks and then the batches after
// it, in order. A payload is valid only during the call. When Replay succeeds,
// all it passed is on disk and the journal takes appends. When it finds damage,
// it changes no file. It upgrades a directory of format 1.
func (j *Journal) Replay(apply func(payload []byte) error) error { return j.replay(apply, Format) }

// replay leaves the directory in the given format.
func (j *Journal) replay(apply func(payload []byte) error, format int) error {
	files, err := j.directory.list()
	if err != nil {
		return err
	}
	r := &reader{directory: j.directory, files: files, format: j.directory.current().Format}
	if err := r.feed(apply); err != nil {
		return err
	}
	if err := j.directory.update(func(file *identityFile) { file.Format = format }); err != nil {
		return explain(err)
	}
	segment, err := j.resume(r)
	if err != nil {
		return explain(err)
	}
	j.policy.loaded(r.snapshotSize, r.batchBytes)
	j.history, j.pending.lastIndex = r.history, r.history.Last().Index
	j.startWriter(segment)
	return nil
}

// reader is the goroutine that reads and checks a directory.
type reader struct {
	directory *directory
	files     listing

	format int

	free, full chan *block
	history    record.History // owned by the goroutine that applies

	snapshotSize, batchBytes int64
	last                     *input // the segment where the journal ends, closed; nil in a new directory
	tornEnd                  int64  // where the torn tail after last.end stops
}

func (r *reader) feed(apply func([]byte) error) error {
	r.free, r.full = make(chan *block, blocksAhead), make(chan *block, blocksAhead)
	for range blocksAhead {
		r.free <- new(block)
	}
	var readErr error
	go func() {
		defer close(r.full)
		readErr = r.readDirectory()
	}()
	var applyErr error
	for b := range r.full {
		if applyErr != nil {
			continue
		}
		if applyErr = r.applyBlock(b, apply); applyErr != nil {
			close(r.free)
			continue
		}
		if cap(b.data) > 16*blockSize {
			b.data = nil
		}
		r.free <- b
	}
	if applyErr != nil {
		return applyErr
	}
	return readErr
}

func (r *reader) applyBlock(b *block, apply func([]byte) error) error {
	for _, s := range b.batches {
		offset := b.offset + int64(s.from-frameHeaderSize)
		payload, err := r.trackPosition(b.kind, s.kind, b.data[s.from:s.to:s.to], offset == fileHeaderSize)
		if err != nil {
			return &DamageError{b.path, offset, err.Error()}
		}
		if s.kind == kindHistory {
			continue
		}
		if err := apply(payload); err != nil {
			return fmt.Errorf("cannot load %s at offset %d: %w", b.path, offset, err)
		}
	}
	return nil
}

// trackPosition adds a frame to the history, and returns the caller's part of its data.
func (r *reader) trackPosition(file fileKind, kind frameKind, data []byte, isFirst bool) (payload []byte, err error) {
	isSnapshot := file == snapshotFile
	switch {
	case kind == kindData && isSnapshot && !isFirst:
		return data, nil
	case kind == kindData:
		// In format 1 a snapshot or a batch counts as one batch of term 0.
		return data, r.history.Advance(record.Position{Index: r.history.Last().Index + 1})
	case r.format == oldestFormat: // as in a backup taken during the upgrade
	case kind == kindHistory && isSnapshot && isFirst:
		return nil, r.history.Decode(data)
	case kind == kindBatch && !isSnapshot && len(data) >= positionSize:
		return data[positionSize:], r.history.Advance(record.DecodePosition(data))
	}
	return nil, fmt.Errorf("a frame of kind %d and %d bytes is not valid here in format %d", kind, len(data), r.format)
}

func (r *reader) readDirectory() error {
	if r.files.empty() && r.directory.current().Synced.Segment == 0 {
		return nil
	}
	if err := r.readSnapshot(); err != nil {
		return err
	}
	for number := r.files.first(); r.last == nil; number++ {
		name := fileName{segmentFile, number}
		if _, found := slices.BinarySearch(r.files.segments, number); !found {
			return r.directory.missing(name.String(), "the journal continues there")
		}
		if err := r.readFile(name, r.checkSegment); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readSnapshot() error {
	if len(r.files.snapshots) == 0 {
		if segments := r.files.segments; len(segments) > 0 && segments[0] > 1 {
			either := fmt.Sprintf("%s (or %s)", fileName{snapshotFile, segments[0]}, fileName{segmentFile, segments[0] - 1})
			return r.directory.missing(either, "the journal starts before "+fileName{segmentFile, segments[0]}.String())
		}
		return nil
	}
	return r.readFile(fileName{snapshotFile, r.files.first()}, func(in *input) error {
		if r.snapshotSize = in.size; !in.ended {
			return in.damage("")
		}
		return nil
	})
}

// readFile sends on a file's good frames, and lets check judge how they end.
func (r *reader) readFile(name fileName, check func(*input) error) error {
	in, err := r.directory.openInput(name)
	if err != nil {
		return err
	}
	defer in.file.Close()
	for in.more() {
		b, ok := <-r.free
		if !ok {
			return errAbandoned
		}
		if err := in.read(b); err != nil {
			return err
		}
		r.full <- b
	}
	return check(in)
}

// checkSegment tells damage from a torn tail, in a segment that has no end
// frame: it is damage if anything says that the journal was synced further.
func (r *reader) checkSegment(in *input) error {
	r.batchBytes += in.end - fileHeaderSize
	if in.ended {
		return nil
	}
	if in.location().before(r.directory.current().Synced) {
		return in.damage(", and a clean stop says it was synced")
	}
	t, err := in.searchTail()
	if err != nil {
		return err
	}
	if t.synced > in.end {
		return in.damage(", and a later batch says it was synced")
	}
	for _, number := range r.files.segments {
		if number > in.name.number {
			if err := r.checkUnused(number, in); err != nil {
				return err
			}
		}
	}
	r.last, r.tornEnd = in, t.end
	return nil
}

// checkUnused checks that a segment after last is only a spare.
func (r *reader) checkUnused(number uint64, last *input) error {
	in, err := r.directory.openInput(fileName{segmentFile, number})
	if err != nil {
		return err
	}
	defer in.file.Close()
	t, err := in.searchTail()
	if err == nil && (t.frames || number > last.name.number+1) {
		return last.damage(fmt.Sprintf(", and the later %s says it was synced", in.name))
	}
	return err
}
