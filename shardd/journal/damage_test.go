package journal

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// usedDirectory holds a snapshot and at least three segments. It is returned as
// a crash left it, and as a clean stop did.
func usedDirectory(t testing.TB) (crashed, stopped *memFS, count int) {
	stopped = newMemFS()
	s := startShard(t, memOptions(stopped))
	must(t, errors.Join(s.SetCluster("c"), s.commit(5), s.snapshot()))
	for range 3 {
		s.Snapshot().Abort() // starts a segment
		must(t, s.commitEach(4))
	}
	crashed = stopped.killed()
	must(t, s.Close())
	return crashed, stopped, s.count
}

// changed returns a copy of the directory with one file changed.
func changed(disk *memFS, path string, change func([]byte) []byte) *memFS {
	disk = disk.killed()
	disk.put(path, change(disk.names[path].data))
	return disk
}

func flip(offset int) func([]byte) []byte {
	return func(data []byte) []byte {
		data[offset] ^= 1 << (offset % 8)
		return data
	}
}

// lastBatch finds the frame of the last of count payloads.
func lastBatch(t *testing.T, disk *memFS, count int) (path string, from, to int) {
	for path, data := range disk.contents() {
		if i := strings.Index(data, string(payload(count-1))); i >= 0 && strings.Contains(path, segmentFile.prefix) {
			return path, i - frameHeaderSize - positionSize, i + len(payload(count-1))
		}
	}
	t.Fatal("no segment holds the last batch")
	return "", 0, 0
}

func expectRefusal(t *testing.T, disk *memFS, parts ...string) error {
	t.Helper()
	before := disk.contents()
	_, _, err := recovered(memOptions(disk))
	expectError(t, err, parts...)
	if !maps.Equal(before, disk.contents()) {
		t.Fatalf("the refused start changed the directory: %v", err)
	}
	return err
}

func TestAfterACleanStopEveryByteIsChecked(t *testing.T) {
	_, disk, count := usedDirectory(t)
	expectCount(t, memOptions(disk.killed()), count)
	for path, data := range disk.contents() {
		for offset := range len(data) {
			if offset > 0 && hasEnded(data[:offset]) {
				break // only padding follows
			}
			err := expectRefusal(t, changed(disk, path, flip(offset)), path)
			if damage := new(DamageError); errors.As(err, &damage) && damage.Offset > int64(offset) {
				t.Fatalf("a flip at %d gave: %v", offset, err)
			}
			_ = expectRefusal(t, changed(disk, path, func(data []byte) []byte { return data[:offset] }), path, "offset")
		}
	}
}

// hasEnded reports whether a file's frames stop with an end frame just here.
func hasEnded(data string) bool {
	if len(data) < fileHeaderSize+frameHeaderSize {
		return false
	}
	f := decodeFrame([]byte(data[len(data)-frameHeaderSize:]))
	return f.kind == kindEnd && f.length == 0 && f.checksum == 0
}

func TestAfterACrashOnlyTheLastBatchCanBeATornTail(t *testing.T) {
	disk, _, count := usedDirectory(t)
	lastPath, lastFrom, lastTo := lastBatch(t, disk, count)
	for path, data := range disk.contents() {
		for offset := range len(data) {
			got, log, err := recovered(memOptions(changed(disk, path, flip(offset))))
			switch {
			case path == lastPath && offset >= lastFrom && offset < lastTo:
				if err != nil || got != count-1 || !strings.Contains(log, fmt.Sprintf("file=%s offset=%d", path, lastFrom)) {
					t.Fatalf("a flip in the last batch gave %d of %d payloads, error %v, log %q", got, count, err, log)
				}
			case err != nil:
				expectError(t, err, path)
			case got != count:
				t.Fatalf("a flip in %s at %d left %d of %d payloads", path, offset, got, count)
			}
		}
	}
}

func TestTornTailIsSetAsideOnce(t *testing.T) {
	disk, _, count := usedDirectory(t)
	path, from, to := lastBatch(t, disk, count)
	disk = changed(disk, path, flip(to-1))
	torn := disk.contents()[path][from:to]
	expectCount(t, memOptions(disk), count-1)
	if kept := disk.contents()[fmt.Sprint(path, tornMark, from)]; kept != torn {
		t.Fatalf("kept %q, expected %q", kept, torn)
	}
	if _, log, err := recovered(memOptions(disk)); log != "" || err != nil {
		t.Fatalf("the next start gave error %v and log %q", err, log)
	}
}

func TestSegmentCutShortAfterACrashIsLogged(t *testing.T) {
	disk, _, count := usedDirectory(t)
	path, from, to := lastBatch(t, disk, count)
	for size := from; size < to; size++ {
		got, log, err := recovered(memOptions(changed(disk, path, func(data []byte) []byte { return data[:size] })))
		if err != nil || got != count-1 || !strings.Contains(log, path) {
			t.Fatalf("cut at %d: %d of %d payloads, error %v, log %q", size, got, count, err, log)
		}
	}
}

func TestFramesInsideATornPayloadAreNotEvidence(t *testing.T) {
	disk := newMemFS()
	s := startShard(t, Options{Dir: testDir, FS: disk, segmentSize: 8 << 10})
	must(t, s.commitEach(3))
	path, _, end := lastBatch(t, disk.killed(), 3)
	forged := appendFrame(nil, kindBatch, nil)
	salt(0).stamp(forged, int64(end+frameHeaderSize+positionSize), int64(end+1))
	must(t, s.wait(s.appendPayload(append(forged, disk.killed().contents()[path][:end]...))))
	expectCount(t, memOptions(changed(disk, path, flip(end))), 3)
}

func TestMissingFile(t *testing.T) {
	crashed, stopped, _ := usedDirectory(t)
	for path := range stopped.contents() {
		for _, disk := range []*memFS{crashed.killed(), stopped.killed()} {
			must(t, disk.Remove(path))
			_ = expectRefusal(t, disk, filepath.Base(path), "is missing")
		}
	}
}

func TestOnlyTheIdentityIsLeft(t *testing.T) {
	disk := newMemFS()
	must(t, startShard(t, memOptions(disk)).commit(1))
	disk = disk.killed()
	must(t, disk.Remove(testDir+"/journal-000000000001"))
	_ = expectRefusal(t, disk, "journal-000000000001 is missing")
}

func TestMisplacedFile(t *testing.T) {
	_, disk, _ := usedDirectory(t)
	_, other, _ := usedDirectory(t)
	paths := slices.Sorted(maps.Keys(disk.names))
	with := func(data []byte) *memFS { return changed(disk, paths[1], func([]byte) []byte { return data }) }
	_ = expectRefusal(t, with(disk.names[paths[2]].data), paths[1], "another name")
	_ = expectRefusal(t, with(other.names[slices.Sorted(maps.Keys(other.names))[1]].data), paths[1], "another data directory")
}

func TestNewerFormat(t *testing.T) {
	_, disk, _ := usedDirectory(t)
	for path := range disk.contents() {
		newer := changed(disk, path, func(data []byte) []byte {
			if filepath.Base(path) == identityName {
				return bytes.Replace(data, []byte(`"format":2`), []byte(`"format":3`), 1)
			}
			le.PutUint32(data[8:], 3)
			le.PutUint32(data[56:], checksum(data[:56]))
			return data
		})
		_ = expectRefusal(t, newer, path, "has format 3", "newer release")
	}
}

// FuzzReplay overwrites part of one file and cuts it short. Replay may refuse,
// but gives no wrong payload, and after a clean stop no fewer.
func FuzzReplay(f *testing.F) {
	crashed, stopped, count := usedDirectory(f)
	paths := slices.Sorted(maps.Keys(stopped.names))
	f.Add(uint8(0), uint16(10), uint16(999), []byte("9"))
	f.Add(uint8(1), uint16(68), uint16(999), bytes.Repeat([]byte{0xff}, 7))
	f.Add(uint8(4), uint16(200), uint16(300), appendFrame(nil, kindEnd, nil))
	f.Fuzz(func(t *testing.T, file uint8, offset, size uint16, junk []byte) {
		spoil := func(data []byte) []byte {
			data = fileWrite{int(offset) % (len(data) + 1), append([]byte{}, junk...)}.apply(data)
			return data[:min(len(data), int(size))]
		}
		for _, disk := range []*memFS{crashed, stopped} {
			got, _, err := recovered(memOptions(changed(disk, paths[int(file)%len(paths)], spoil)))
			if err != nil && strings.Contains(err.Error(), "cannot load") || err == nil && disk == stopped && got != count {
				t.Fatalf("%d of %d payloads, error %v", got, count, err)
			}
		}
	})
}
