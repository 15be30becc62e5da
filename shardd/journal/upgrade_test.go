package journal

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"sluice/shardd/record"
)

var format1ID = strings.Repeat("d", directoryIDSize)

// putFormat1File writes payloads from up to to as format 1 did, and returns the offset after them.
func putFormat1File(disk *memFS, name fileName, suffix string, from, to int, ended bool) int {
	data, fileSalt := newFileHeader(name, format1ID)
	le.PutUint32(data[8:], 1)
	le.PutUint32(data[56:], checksum(data[:56]))
	add := func(kind frameKind, payload []byte) {
		frame := appendFrame(nil, kind, payload)
		fileSalt.stamp(frame, int64(len(data)), int64(len(data)))
		data = append(data, frame...)
	}
	for n := from; n < to; n++ {
		add(kindData, payload(n))
	}
	end := len(data)
	if ended {
		add(kindEnd, nil)
	} else {
		data = append(data, make([]byte, testSegmentSize)...)
	}
	disk.put(testDir+"/"+name.String()+suffix, data)
	return end
}

// format1Directories returns each state that format 1 can be left in. All hold 9 payloads.
func format1Directories() map[string]*memFS {
	putIdentity := func(disk *memFS, segment, offset int) {
		disk.put(testDir+"/"+identityName, withChecksum(fmt.Appendf(nil,
			`{"format":1,"cluster":"c","shard":"1","folder":%q,"synced":{"segment":%d,"offset":%d}}`, format1ID, segment, offset)))
	}
	crashed := newMemFS()
	putIdentity(crashed, 1, fileHeaderSize)
	putFormat1File(crashed, fileName{segmentFile, 1}, "", 0, 4, true)
	putFormat1File(crashed, fileName{segmentFile, 2}, "", 4, 6, true)
	end := putFormat1File(crashed, fileName{segmentFile, 3}, "", 6, 9, false)
	disks := map[string]*memFS{"crashed": crashed}
	for name, change := range map[string]func(*memFS){
		"stopped":             func(disk *memFS) { putIdentity(disk, 3, end) },
		"spare segment":       func(disk *memFS) { putFormat1File(disk, fileName{segmentFile, 4}, "", 0, 0, false) },
		"unfinished snapshot": func(disk *memFS) { putFormat1File(disk, fileName{snapshotFile, 2}, draftSuffix, 0, 2, false) },
		"unpruned snapshot":   func(disk *memFS) { putFormat1File(disk, fileName{snapshotFile, 2}, "", 0, 4, true) },
	} {
		disks[name] = crashed.killed()
		change(disks[name])
	}
	disks["torn tail"] = changed(crashed, testDir+"/journal-000000000003", func(data []byte) []byte {
		copy(data[end:], "half a write")
		return data
	})
	return disks
}

func TestUpgradeSurvivesPowerLossAtEveryStep(t *testing.T) {
	for name, disk := range format1Directories() {
		t.Run(name, func(t *testing.T) {
			s := new(testShard)
			s.acknowledged.Store(9)
			crashes := recordCrashes(disk, s)
			must(t, s.start(crash{node: upgradedNode}.options(disk)))
			must(t, errors.Join(s.commitEach(6), s.snapshot(), s.Close()))
			random := rand.New(rand.NewPCG(5, 5))
			for _, c := range *crashes {
				c.node = upgradedNode
				must(t, errors.Join(c.survivesPowerLoss(random, 0, 0.5, 1), c.survivesRestart(random, c.disk.afterKill())))
			}
		})
	}
}

func TestBackupIsMarkedAndKeepsItsFormat(t *testing.T) {
	disks := format1Directories()
	disks["format 2"], _, _ = usedDirectory(t)
	for name, disk := range disks {
		original, copied := &directory{fs: disk, dir: testDir}, &directory{fs: newMemFS(), dir: testDir}
		must(t, errors.Join(backup(original, copied), copied.readIdentity()))
		if copied.identity.Format != original.identity.Format || !copied.identity.Backup || original.identity.Backup {
			t.Errorf("%s: the backup of %+v is %+v", name, original.identity, copied.identity)
		}
		expected, _, err := recovered(crash{node: upgradedNode}.options(disk))
		must(t, err)
		expectCount(t, crash{node: upgradedNode}.options(copied.fs.(*memFS)), expected)
	}
}

func TestHistorySurvivesSnapshotsAndRestarts(t *testing.T) {
	options := memOptions(newMemFS())
	s := startShard(t, options)
	must(t, errors.Join(s.commit(11), s.snapshot(), s.commit(2), s.Close()))
	var expected record.History
	for index := uint64(1); index <= 16; index++ {
		must(t, expected.Advance(record.Position{Term: index / 5, Index: index}))
	}
	if actual := startShard(t, options).History(); !reflect.DeepEqual(actual, expected) {
		t.Fatalf("the history is %+v, expected %+v", actual, expected)
	}
}

func TestEverySyncIsReported(t *testing.T) {
	s := startShard(t, memOptions(newMemFS()))
	for count := range 3 {
		s.Sync()
		must(t, s.waitUntil(func() bool { return s.progressCount > count }))
	}
}

func TestDirectoryOfAnotherNodeIsRefused(t *testing.T) {
	options := memOptions(newMemFS())
	options.Node = "1b"
	s := startShard(t, options)
	must(t, errors.Join(s.commit(1), s.Close()))
	_ = expectRefusal(t, options.FS.(*memFS), `belongs to shard "1" (node "1b"), not to shard "1":`)
}
