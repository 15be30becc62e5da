package journal

import (
	"errors"
	"fmt"
	"os"
)

// resume makes all that was replayed durable, clears away what a crash left,
// and returns the segment to append to.
func (j *Journal) resume(r *reader) (*output, error) {
	d := j.directory
	// A killed process may have left names that are not on disk yet.
	if err := d.fs.SyncDir(d.dir); err != nil {
		return nil, err
	}
	if err := d.removeLeftovers(r); err != nil || r.last == nil {
		return nil, err
	}
	// Likewise the end frame that leads to the last segment.
	if number := r.last.name.number; number > r.files.first() {
		if err := d.syncFile(fileName{segmentFile, number - 1}); err != nil {
			return nil, err
		}
	}
	file, err := d.fs.Open(r.last.file.Name(), os.O_RDWR)
	if err != nil {
		return nil, err
	}
	r.last.file = file
	out := &output{file: file, number: r.last.name.number, salt: r.last.salt, end: r.last.end}
	if err := j.reopen(r, out); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return out, nil
}

func (d *directory) removeLeftovers(r *reader) error {
	names := r.files.drafts
	for _, number := range r.files.segments {
		if number > r.last.name.number {
			names = append(names, fileName{segmentFile, number}.String())
		}
	}
	return errors.Join(d.remove(names), d.prune(r.files.first()))
}

func (d *directory) syncFile(name fileName) error {
	file, err := d.fs.Open(d.path(name.String()), os.O_RDWR)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// reopen leaves nothing but zeros after the last good batch, so that no part
// of a torn tail can come back to life between later batches.
func (j *Journal) reopen(r *reader, out *output) error {
	d, in := j.directory, r.last
	switch {
	case r.tornEnd > in.end:
		aside := fmt.Sprint(in.name, tornMark, in.end)
		copyPath := d.path(aside)
		if err := d.put(aside, func(file File) error { return copyBackwards(file, 0, in.file, in.end, r.tornEnd) }); isNoSpace(err) {
			copyPath = "no file, because the disk is full"
		} else if err != nil {
			return err
		}
		j.options.Log.Warn("dropped the journal's torn tail, a write that a crash cut short",
			"file", in.file.Name(), "offset", in.end, "bytes", r.tornEnd-in.end, "kept_in", copyPath)
	case in.size < min(in.end+frameHeaderSize, j.options.segmentSize) && d.current().Synced.before(in.location()):
		j.options.Log.Warn("the journal's last segment is shorter than it was made, so its last writes may be missing",
			"file", in.file.Name(), "offset", in.size)
	}
	// After a failed sync Linux keeps serving the pages but never writes them,
	// so write again whatever no later batch vouches for.
	if err := copyBackwards(out.file, in.synced, in.file, in.synced, in.end); err != nil {
		return err
	}
	if err := fillWithZeros(out.file, in.end, r.tornEnd); err != nil {
		return err
	}
	if err := fillWithZeros(out.file, in.size, j.options.segmentSize); err != nil && !isNoSpace(err) {
		return err
	}
	if err := out.sync(); err != nil {
		return err
	}
	if d.current().Synced.Segment == 0 {
		return d.markSynced(out.location())
	}
	return nil
}
