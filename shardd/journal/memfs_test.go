package journal

import (
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
)

// memFS is one directory on a simulated disk that knows what has been synced.
type memFS struct {
	mu      sync.Mutex
	names   map[string]*inode
	durable map[string]*inode
	changes []nameChange // since the last SyncDir

	// step runs, with mu held, before each change. Its error fails the change.
	step func(op, path string) error
	// skipSync takes the sync of a file, or of the directory, out.
	skipSync func(path string) bool
	// capacity, unless 0, bounds the files' total size. A write beyond it is partial.
	capacity int
	// hidesCapacity makes GetSpace ignore it, as with a quota.
	hidesCapacity bool
}

type inode struct {
	data, durable []byte
	writes        []fileWrite // since the last Sync
}

// fileWrite is a write, or with nil data a truncation.
type fileWrite struct {
	offset int
	data   []byte
}

// nameChange is a creation, a removal or, with both names, a rename.
type nameChange struct {
	from, to string
	node     *inode
}

func newMemFS() *memFS {
	return &memFS{
		names:    map[string]*inode{},
		durable:  map[string]*inode{},
		step:     func(string, string) error { return nil },
		skipSync: func(string) bool { return false },
	}
}

func (w fileWrite) apply(data []byte) []byte {
	if w.data == nil {
		return data[:min(len(data), w.offset)]
	}
	if grow := w.offset + len(w.data) - len(data); grow > 0 {
		data = append(data, make([]byte, grow)...)
	}
	copy(data[w.offset:], w.data)
	return data
}

func (c nameChange) apply(names map[string]*inode) {
	delete(names, c.from)
	if c.to != "" {
		names[c.to] = c.node
	}
}

// afterPowerLoss keeps each unsynced change of a name, and each unsynced piece
// of a write, with the given chance, in no particular order.
func (m *memFS) afterPowerLoss(random *rand.Rand, chance float64) *memFS {
	names := maps.Clone(m.durable)
	for _, change := range m.changes {
		if random.Float64() < chance {
			change.apply(names)
		}
	}
	image := newMemFS()
	for _, name := range slices.Sorted(maps.Keys(names)) {
		data := slices.Clone(names[name].durable)
		for _, write := range names[name].writes {
			for _, piece := range write.tear(random) {
				if random.Float64() < chance {
					data = piece.apply(data)
				}
			}
		}
		image.put(name, data)
	}
	return image
}

func (w fileWrite) tear(random *rand.Rand) (pieces []fileWrite) {
	for len(w.data) > 1 && random.IntN(4) > 0 {
		n := 1 + random.IntN(len(w.data)-1)
		pieces = append(pieces, fileWrite{w.offset, w.data[:n]})
		w = fileWrite{w.offset + n, w.data[n:]}
	}
	return append(pieces, w)
}

// afterKill is what the next process sees: everything, synced or not.
func (m *memFS) afterKill() *memFS {
	copies := map[*inode]*inode{nil: nil}
	clone := func(node *inode) *inode {
		if _, ok := copies[node]; !ok {
			copies[node] = &inode{slices.Clone(node.data), slices.Clone(node.durable), slices.Clone(node.writes)}
		}
		return copies[node]
	}
	image := newMemFS()
	for name, node := range m.names {
		image.names[name] = clone(node)
	}
	for name, node := range m.durable {
		image.durable[name] = clone(node)
	}
	for _, change := range m.changes {
		image.changes = append(image.changes, nameChange{change.from, change.to, clone(change.node)})
	}
	return image
}

// killed is afterKill for a directory whose journal may be at work.
func (m *memFS) killed() *memFS {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.afterKill()
}

func (m *memFS) put(path string, data []byte) {
	node := &inode{data: data, durable: slices.Clone(data)}
	m.names[path], m.durable[path] = node, node
}

func (m *memFS) contents() map[string]string {
	files := map[string]string{}
	for name, node := range m.names {
		files[name] = string(node.data)
	}
	return files
}

// change runs do as one step.
func (m *memFS) change(op, path string, do func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := m.step(op, path)
	if err == nil {
		err = do()
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: path, Err: err}
	}
	return nil
}

func (m *memFS) changeName(change nameChange) error {
	if change.node == nil {
		return syscall.ENOENT
	}
	change.apply(m.names)
	m.changes = append(m.changes, change)
	return nil
}

func (m *memFS) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

func (m *memFS) List(string) (names []string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for path := range m.names {
		names = append(names, filepath.Base(path))
	}
	return names, nil
}

func (m *memFS) Open(path string, flag int) (File, error) {
	if flag&os.O_CREATE != 0 {
		node := new(inode)
		return &memFile{m, path, node}, m.change("create", path, func() error { return m.changeName(nameChange{"", path, node}) })
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.names[path] == nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: syscall.ENOENT}
	}
	return &memFile{m, path, m.names[path]}, nil
}

func (m *memFS) Rename(from, to string) error {
	return m.change("rename", from, func() error { return m.changeName(nameChange{from, to, m.names[from]}) })
}

func (m *memFS) Remove(path string) error {
	return m.change("remove", path, func() error { return m.changeName(nameChange{path, "", m.names[path]}) })
}

func (m *memFS) SyncDir(dir string) error {
	return m.change("sync", dir, func() error {
		if !m.skipSync(dir) {
			m.durable, m.changes = maps.Clone(m.names), nil
		}
		return nil
	})
}

func (m *memFS) countUsedBytes() (size int) {
	for _, node := range m.names {
		size += len(node.data)
	}
	return size
}

func (m *memFS) GetSpace(string) (available, total int64, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.hidesCapacity {
		return 0, 0, nil
	}
	return int64(m.capacity - m.countUsedBytes()), int64(m.capacity), nil
}

func (m *memFS) setAvailableBytes(size int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacity = m.countUsedBytes() + size
}

type memFile struct {
	fs   *memFS
	path string
	node *inode
}

func (f *memFile) Name() string { return f.path }
func (f *memFile) Close() error { return nil }

func (f *memFile) Size() (int64, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	return int64(len(f.node.data)), nil
}

func (f *memFile) ReadAt(data []byte, offset int64) (int, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if n := copy(data, f.node.data[min(int(offset), len(f.node.data)):]); n < len(data) {
		return n, io.EOF
	}
	return len(data), nil
}

func (f *memFile) write(op string, write fileWrite) error {
	return f.fs.change(op, f.path, func() (err error) {
		if write.data != nil && f.fs.capacity != 0 {
			limit := len(f.node.data) + max(f.fs.capacity-f.fs.countUsedBytes(), 0)
			if write.offset+len(write.data) > limit {
				if write.offset >= limit {
					return syscall.ENOSPC
				}
				write.data, err = write.data[:limit-write.offset], syscall.ENOSPC
			}
		}
		f.node.data, f.node.writes = write.apply(f.node.data), append(f.node.writes, write)
		return err
	})
}

func (f *memFile) WriteAt(data []byte, offset int64) (int, error) {
	return len(data), f.write("write", fileWrite{int(offset), slices.Clone(data)})
}

func (f *memFile) Truncate(size int64) error {
	return f.write("truncate", fileWrite{offset: int(size)})
}

func (f *memFile) Sync() error {
	return f.fs.change("sync", f.path, func() error {
		if !f.fs.skipSync(f.path) {
			for _, write := range f.node.writes {
				f.node.durable = write.apply(f.node.durable)
			}
			f.node.writes = nil
		}
		return nil
	})
}
