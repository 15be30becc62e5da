package journal

import (
	"errors"
	"fmt"
	"io/fs"

	"sluice/shardd/record"
)

// A Source is a data directory that is only read: not locked, repaired or upgraded.
type Source struct {
	Identity
	directory *directory
}

// OpenSource reads a directory's identity.
func OpenSource(dir string) (*Source, error) {
	d := &directory{fs: Disk{}, dir: dir}
	if err := d.requireIdentity(); err != nil {
		return nil, err
	}
	return &Source{d.identity.Identity, d}, nil
}

func (d *directory) requireIdentity() error {
	err := d.readIdentity()
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is not a shard's data directory: it has no %s file", d.dir, identityName)
	}
	return err
}

// Replay is Journal.Replay, and returns the position of the last batch.
func (s *Source) Replay(apply func(payload []byte) error) (record.Position, error) {
	files, err := s.directory.list()
	if err != nil {
		return record.Position{}, err
	}
	r := &reader{directory: s.directory, files: files, format: s.directory.current().Format}
	err = r.feed(apply)
	return r.history.Last(), err
}
