package rdb

import (
	"bytes"
	"embed"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"sluice/shardd/store"
	"sluice/shardd/store/stream"
	"sluice/shardd/store/value"
	"sluice/shardd/store/zset"
)

// Each server has saved the cases of payloads.txt, with an expiry on the list, and from 7.0 on a function library.
// 6.2 and 7.0 had the policies allkeys-lru and allkeys-lfu. 7.4 and Valkey were in cluster mode.
//
//go:embed testdata/*.rdb
var fixtureFiles embed.FS

var fixtureKeyCounts = map[string]int{"redis-6.2": 10, "redis-7.0": 10, "redis-7.4": 12, "redis-8.8": 13, "valkey-9.1": 12}

func readFixtureFile(t testing.TB, server string) []byte {
	content, err := fixtureFiles.ReadFile("testdata/" + server + ".rdb")
	if err != nil {
		t.Fatal(err)
	}
	return content
}

type fileContent struct {
	values           map[string]string // as describeItem writes them
	expiries         map[string]int64
	functions, skips []string
}

// readFile calls visit for each key.
func readFile(source io.Reader, visit func(key []byte, item *store.Item)) (fileContent, error) {
	content := fileContent{values: map[string]string{}, expiries: map[string]int64{}}
	file := NewFileReader(source)
	for record := &file.Record; file.Next(); {
		var b Builder
		switch {
		case record.Kind == RecordFunction:
			content.functions = append(content.functions, string(record.Text))
		case record.Kind == RecordModuleData:
			content.skips = append(content.skips, string(record.Name))
		case record.Kind == RecordKey && file.ReadKeyValue(&b) == nil && !b.IsEmpty():
			b.Item.Expires = record.Expires
			content.values[string(record.Name)], content.expiries[string(record.Name)] = describeItem(b.Item), record.Expires
			visit(record.Name, &b.Item)
		}
	}
	return content, file.Err()
}

func ignoreKey([]byte, *store.Item) {}

func TestFilesOfEveryServer(t *testing.T) {
	for server, keyCount := range fixtureKeyCounts {
		content, err := readFile(iotest.OneByteReader(bytes.NewReader(readFixtureFile(t, server))), ignoreKey)
		if err != nil || len(content.values) != keyCount || (len(content.functions) == 1) == (server == "redis-6.2") {
			t.Errorf("%s: got %d keys, the functions %q and %v; expected %d keys", server, len(content.values), content.functions, err, keyCount)
		}
		for name, actual := range content.values {
			if expires := content.expiries[name]; actual != expectedValues[name] || expires != map[string]int64{"list": 4102444800000}[name] {
				t.Errorf("%s %s: got %q, expiring at %d; expected %q", server, name, actual, expires, expectedValues[name])
			}
		}
	}
}

func TestEveryTruncationAndChangedByteIsReported(t *testing.T) {
	for server := range fixtureKeyCounts {
		content := readFixtureFile(t, server)
		for i := 0; i < len(content); i += 3 {
			changed := slices.Clone(content)
			changed[i] ^= 1 << (i % 8)
			for _, damaged := range [][]byte{content[:i], changed} {
				_, err := readFile(bytes.NewReader(damaged), ignoreKey)
				if failure, ok := errors.AsType[*Error](err); !ok || failure.Offset > int64(len(damaged)) {
					t.Fatalf("%s, damaged at offset %d: got %v", server, i, err)
				}
			}
		}
	}
}

func TestModules(t *testing.T) {
	id := string(binary.BigEndian.AppendUint64([]byte{length64Bit}, 0x45e25238df912c03))
	data := id + "\x02\x02\x01\x07\x03abcd\x04abcdefgh\x05\x02hi\x00"
	const end = "\xff\x00\x00\x00\x00\x00\x00\x00\x00" // without a checksum

	content, err := readFile(strings.NewReader("REDIS0012\xf7"+data+"\x00\x01k\x01v"+end), ignoreKey)
	if err != nil || content.values["k"] != "v" || !slices.Equal(content.skips, []string{"ReJSON-RL"}) {
		t.Errorf("a module's data outside of keys: got %v, %v", content, err)
	}
	withKey := "REDIS0012\x07\x01k" + data + end
	if _, err := readFile(strings.NewReader(withKey), ignoreKey); !errors.Is(err, ErrUnsupportedType) || !strings.Contains(err.Error(), "ReJSON-RL") {
		t.Errorf("reading a module's key: got %v", err)
	}
	if file := NewFileReader(strings.NewReader(withKey)); !file.Next() || file.SkipKeyValue() != nil || file.Next() || file.Err() != nil {
		t.Errorf("skipping a module's key: got %v", file.Err())
	}
}

func TestUnknownHeaders(t *testing.T) {
	for header, expected := range map[string]string{
		"REDIS0015": "version 15 is not supported", "VALKEY081": "version 81 is not supported", "REDIS0080": "version 80 is not supported",
		"REDIS00x1": "not an RDB file", "123456789": "not an RDB file", "": "unexpected EOF",
	} {
		if err := NewFileReader(strings.NewReader(header)).Err(); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: got %v, expected %s", header, err, expected)
		}
	}
}

// A memorySpool is a Spool that is only written at its end, or from its start again.
type memorySpool struct{ data []byte }

func (s *memorySpool) WriteAt(data []byte, offset int64) (int, error) {
	s.data = append(s.data[:offset], data...)
	return len(data), nil
}

func (s *memorySpool) ReadAt(data []byte, offset int64) (int, error) {
	return bytes.NewReader(s.data).ReadAt(data, offset)
}

// checkFile accepts any error, and otherwise expects that the keys can be written whole and through an Assembler.
func checkFile(t *testing.T, input []byte) {
	var whole, assembled bytes.Buffer
	wholeFile, assembledFile, assembler, hasCaveat := NewFileWriter(&whole), NewFileWriter(&assembled), NewAssembler(new(memorySpool)), false
	wholeFile.OnCaveat = func([]byte, Caveat) { hasCaveat = true }
	content, _ := readFile(bytes.NewReader(input), func(key []byte, item *store.Item) {
		if wholeFile.WriteKey(key, item); item.Value == nil {
			assembledFile.WriteKey(key, item)
			return
		}
		var err error
		for encoder, isLast := item.Value.Freeze(), false; !isLast && err == nil; {
			var chunk []byte
			chunk, isLast = encoder.Next(nil)
			err = assembler.AddChunk(item.Kind, chunk)
		}
		if err = errors.Join(err, assembler.WriteKey(assembledFile, key, item.Expires)); err != nil {
			t.Fatalf("%q: %v", key, err)
		}
	})
	if err := errors.Join(wholeFile.Close(), assembledFile.Close()); err != nil {
		t.Fatal(err)
	}
	for _, output := range []io.Reader{&whole, &assembled} {
		written, err := readFile(output, ignoreKey)
		if err != nil || !maps.Equal(written.expiries, content.expiries) || !hasCaveat && !maps.Equal(written.values, content.values) {
			t.Fatalf("got %.2000v, %v; expected %.2000v", written, err, content)
		}
	}
}

func TestMutatedFiles(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, server := range slices.Sorted(maps.Keys(fixtureKeyCounts)) {
		for i := range 100 {
			content := readFixtureFile(t, server)
			for range i % 3 {
				content[r.IntN(len(content))] = byte(r.Uint32())
			}
			checkFile(t, content)
		}
	}
}

func FuzzFile(f *testing.F) {
	for server := range fixtureKeyCounts {
		f.Add(readFixtureFile(f, server))
	}
	f.Fuzz(checkFile)
}

// TestPartsAreBoundedAndJoin builds each kind in parts, and loads their chunks into one value.
func TestPartsAreBoundedAndJoin(t *testing.T) {
	const count = 6000
	for kind := value.List; kind <= value.Stream; kind++ {
		joined, partCount := store.NewValue(kind), 0
		var whole, parts Builder
		parts.OnPart = func() (err error) {
			if partCount++; parts.Item.Value.Size() > 2*partSize {
				t.Errorf("%v: a part of %d bytes", kind, parts.Item.Value.Size())
			}
			for encoder, isLast := parts.Item.Value.Freeze(), false; !isLast && err == nil; {
				var chunk []byte
				chunk, isLast = encoder.Next(nil)
				err = joined.Load(chunk)
			}
			return err
		}
		for _, b := range []*Builder{&whole, &parts} {
			b.BeginValue(kind)
			b.VisitCount(count)
			for i := range count {
				if err := addElement(b, i); err != nil {
					t.Fatal(kind, err)
				}
			}
		}
		if err := parts.OnPart(); err != nil || partCount < 3 || describeItem(store.Item{Value: joined}) != describeItem(whole.Item) {
			t.Errorf("%v: %d parts do not join: %v", kind, partCount, err)
		}
	}
}

func addElement(b *Builder, index int) error {
	text := fmt.Appendf(nil, "%0200d", index)
	switch b.Item.Kind {
	case value.List:
		return b.VisitListElement(text)
	case value.Set:
		return b.VisitSetMember(text)
	case value.SortedSet:
		return b.VisitScoredMember(text, float64(-index))
	case value.Hash:
		return b.VisitField(text, text[190:], int64(index%3))
	default:
		return b.VisitEntry(stream.ID{Ms: uint64(index + 1)}, [][]byte{[]byte("job"), text})
	}
}

func TestLargeSortedSetKeepsNegativeZero(t *testing.T) {
	var b Builder
	b.BeginValue(value.SortedSet)
	b.VisitCount(zset.MaxNarrowLen + 1)
	err := b.VisitScoredMember([]byte("a"), math.Copysign(0, -1))
	if score, _ := b.Item.Value.(*zset.Set).Score([]byte("a")); err != nil || !math.Signbit(score) {
		t.Errorf("got %v, %v; expected -0", score, err)
	}
}
