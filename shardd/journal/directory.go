package journal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	draftSuffix = ".tmp"   // of a file that is still being written
	tornMark    = ".torn-" // in the name of a torn tail that was set aside
)

type fileKind struct{ prefix, magic string }

var (
	segmentFile = fileKind{"journal-", "SLUICEJL"}
	// Snapshot n is the state just before segment n.
	snapshotFile = fileKind{"snapshot-", "SLUICESN"}
)

type fileName struct {
	kind   fileKind
	number uint64
}

func (n fileName) String() string { return fmt.Sprintf("%s%012d", n.kind.prefix, n.number) }

func (k fileKind) parse(name string) (number uint64, ok bool) {
	number, err := strconv.ParseUint(strings.TrimPrefix(name, k.prefix), 10, 64)
	return number, err == nil && number > 0 && name == fileName{k, number}.String()
}

// directory is the files of one shard. Any goroutine may use it.
type directory struct {
	fs  FS
	dir string

	mu       sync.Mutex
	identity identityFile
}

func (d *directory) path(name string) string { return filepath.Join(d.dir, name) }

func (d *directory) missing(name, evidence string) error {
	return fmt.Errorf("%s is missing, though %s: put it back, or restore the directory from a backup", d.path(name), evidence)
}

// listing is a directory's own files. Others, such as lost+found, are left alone.
type listing struct {
	segments, snapshots []uint64 // ascending
	drafts, torn        []string
}

func (l listing) empty() bool { return len(l.segments)+len(l.snapshots) == 0 }

// first is the number of the first segment that the newest snapshot lacks.
func (l listing) first() uint64 {
	if len(l.snapshots) == 0 {
		return 1
	}
	return l.snapshots[len(l.snapshots)-1]
}

func (d *directory) list() (listing, error) {
	var files listing
	names, err := d.fs.List(d.dir)
	for _, name := range names {
		final, draft := strings.CutSuffix(name, draftSuffix)
		segment, isSegment := segmentFile.parse(final)
		snapshot, isSnapshot := snapshotFile.parse(final)
		switch {
		case draft && (isSegment || isSnapshot):
			files.drafts = append(files.drafts, name)
		case strings.HasPrefix(name, segmentFile.prefix) && strings.Contains(name, tornMark):
			files.torn = append(files.torn, name)
		case isSegment:
			files.segments = append(files.segments, segment)
		case isSnapshot:
			files.snapshots = append(files.snapshots, snapshot)
		}
	}
	slices.Sort(files.segments)
	slices.Sort(files.snapshots)
	return files, err
}

// prune deletes what snapshot first has replaced.
func (d *directory) prune(first uint64) error {
	files, err := d.list()
	for kind, numbers := range map[fileKind][]uint64{segmentFile: files.segments, snapshotFile: files.snapshots} {
		for _, number := range numbers {
			if number < first {
				err = errors.Join(err, d.fs.Remove(d.path(fileName{kind, number}.String())))
			}
		}
	}
	return err
}

func (d *directory) remove(names []string) (err error) {
	for _, name := range names {
		err = errors.Join(err, d.fs.Remove(d.path(name)))
	}
	return err
}

// draft is a file that gets its name only once it is whole and on disk.
type draft struct {
	File
	directory *directory
	name      string
}

func (d *directory) newDraft(name string) (*draft, error) {
	file, err := d.fs.Open(d.path(name+draftSuffix), os.O_RDWR|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return nil, err
	}
	return &draft{file, d, name}, nil
}

func (d *draft) commit() error {
	if err := d.Sync(); err != nil {
		return err
	}
	if err := d.Close(); err != nil {
		return err
	}
	if err := d.directory.fs.Rename(d.Name(), d.directory.path(d.name)); err != nil {
		return err
	}
	return d.directory.fs.SyncDir(d.directory.dir)
}

// discard gives the space back. A draft that stays is removed by the next start.
func (d *draft) discard() {
	_ = d.Close()
	_ = d.directory.fs.Remove(d.Name())
}

// put durably makes or replaces a file, all at once.
func (d *directory) put(name string, fill func(File) error) error {
	file, err := d.newDraft(name)
	if err != nil {
		return err
	}
	if err = fill(file); err == nil {
		err = file.commit()
	}
	if err != nil {
		file.discard()
	}
	return err
}
