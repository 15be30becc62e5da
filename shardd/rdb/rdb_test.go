package rdb

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"sluice/shardd/store"
	"sluice/shardd/store/hash"
	"sluice/shardd/store/list"
	"sluice/shardd/store/set"
	"sluice/shardd/store/stream"
	"sluice/shardd/store/value"
	"sluice/shardd/store/zset"
)

//go:embed testdata/payloads.txt
var fixtureText string

// expectedValues has what was stored before each DUMP in the fixtures, as describeItem writes it.
var expectedValues = map[string]string{
	"string":  strings.Repeat("abc", 30),
	"integer": "-70000",
	"list": "0 12 13 -1 127 128 -4096 4096 -32768 32768 8388607 -8388609 2147483648 -9223372036854775808 a " +
		strings.Repeat("b", 64) + " " + strings.Repeat("c", 300) + " " + strings.Repeat("abc", 9),
	"intset":             "-70000 1 3",
	"set":                "7 a",
	"sorted-set":         "7=-Inf a=1.5 c=3",
	"large-sorted-set":   strings.Repeat("m", 70) + "=1.5 7=+Inf",
	"hash":               "22=b@0 a=1@0",
	"large-hash":         "a=" + strings.Repeat("v", 70) + "@0",
	"field-expiry":       "22=b@4102444800000 a=1@0",
	"large-field-expiry": "22=b@4102444800000 a=" + strings.Repeat("v", 70) + "@0",
	"stream":             "{1 5} a=1 2=x {3 1} b=z last{3 1} g{3 1} c{1 5}x1 c{3 1}x1",
	"released-stream": "{1 5} a=1 2=x {3 1} b=z {4102444800000 1} f=v last{4102444800000 1} g{3 1} {3 1}x1 {1 5}x1 " +
		"p[{m {4102444800000 1}}]",
}

type fixture struct {
	server, name string
	payload      []byte
}

func loadFixtures(t testing.TB) (fixtures []fixture) {
	for line := range strings.Lines(fixtureText) {
		if words := strings.Fields(line); words[0] != "#" {
			payload, err := hex.DecodeString(words[2])
			if err != nil {
				t.Fatal(err)
			}
			fixtures = append(fixtures, fixture{words[0], words[1], payload})
		}
	}
	return fixtures
}

func describeItem(item store.Item) string {
	var words []string
	add := func(format string, args ...any) { words = append(words, fmt.Sprintf(format, args...)) }
	switch v := item.Value.(type) {
	case nil:
		add("%s", item.Str)
	case *list.List:
		for element := range v.From(0) {
			add("%s", element)
		}
	case *set.Set:
		for member := range v.Keys {
			add("%s", member)
		}
		slices.Sort(words)
	case *zset.Set:
		for member, score := range v.All() {
			add("%s=%v", member, score+0)
		}
	case *hash.Hash:
		for field, val := range v.Pairs {
			add("%s=%s@%d", field, val, v.GetExpiry(field))
		}
		slices.Sort(words)
	case *stream.Stream:
		describeStream(v, add)
	}
	return strings.Join(words, " ")
}

func describeStream(s *stream.Stream, add func(string, ...any)) {
	s.Ascend(stream.ID{}, stream.MaxID, func(e stream.Entry) bool {
		add("%v", e.ID)
		for range e.Fields {
			name, val := e.Next()
			add("%s=%s", name, val)
		}
		return true
	})
	add("last%v", s.LastID)
	for _, g := range s.Groups() {
		add("%s%v", g.Name, g.LastID)
		g.AscendIdle(func(p stream.Pending) bool {
			if p.Owner == nil {
				add("%vx%d", p.ID, p.Count)
			}
			return p.Owner == nil
		})
		g.AscendPending(nil, stream.ID{}, func(p stream.Pending) bool {
			if p.Owner != nil {
				add("%s%vx%d", p.Owner.Name, p.ID, p.Count)
			}
			return true
		})
	}
	if x := s.Idempotency(); x != nil {
		for producer, receipts := range x.Producers() {
			add("%s%v", producer, receipts)
		}
	}
}

// checkRoundTrips passes an item through a payload, and through the stored format of snapshots.
func checkRoundTrips(t *testing.T, item store.Item) {
	t.Helper()
	var codec PayloadCodec
	expected := describeItem(item)
	if again, err := codec.DecodePayload(codec.AppendPayload(nil, item)); err != nil || describeItem(again) != expected {
		t.Fatalf("payload of %.300q gives %.300q, %v", expected, describeItem(again), err)
	}
	if item.Value == nil {
		return
	}
	encoder, loaded := item.Value.Clone().Freeze(), store.NewValue(item.Kind)
	defer encoder.Close()
	for last := false; !last; {
		var chunk []byte
		if chunk, last = encoder.Next(nil); loaded.Load(chunk) != nil {
			t.Fatalf("cannot load a chunk of %.300q", expected)
		}
	}
	if actual := describeItem(store.Item{Value: loaded}); actual != expected {
		t.Fatalf("snapshot of %.300q gives %.300q", expected, actual)
	}
}

func TestPayloadsOfEveryServer(t *testing.T) {
	var codec PayloadCodec
	for _, f := range loadFixtures(t) {
		item, err := codec.DecodePayload(f.payload)
		if actual := describeItem(item); err != nil || actual != expectedValues[f.name] {
			t.Fatalf("%s %s: got %q, %v", f.server, f.name, actual, err)
		}
		checkRoundTrips(t, item)
	}
}

func TestSourceIsSplitAtEveryByte(t *testing.T) {
	for _, f := range loadFixtures(t) {
		var b Builder
		r := NewReader(iotest.OneByteReader(bytes.NewReader(f.payload)))
		r.Version = Version(binary.LittleEndian.Uint16(f.payload[len(f.payload)-footerSize:]))
		if err := r.ReadValue(Type(r.ReadUint8()), &b); err != nil || describeItem(b.Item) != expectedValues[f.name] {
			t.Fatalf("%s %s: got %q, %v", f.server, f.name, describeItem(b.Item), err)
		}
		if r.ReadBytes(2); r.Checksum() != r.ReadUint64() || r.Offset() != int64(len(f.payload)) {
			t.Errorf("%s %s: wrong checksum, or wrong offset %d", f.server, f.name, r.Offset())
		}
	}
}

func appendFooter(body []byte, version Version) []byte {
	payload := binary.LittleEndian.AppendUint16(slices.Clip(body), uint16(version))
	return binary.LittleEndian.AppendUint64(payload, updateChecksum(0, payload))
}

func TestTruncationIsReportedWithItsOffset(t *testing.T) {
	var codec PayloadCodec
	for _, f := range loadFixtures(t) {
		for size := range len(f.payload) - footerSize {
			_, err := codec.DecodePayload(appendFooter(f.payload[:size], VersionValkey9))
			if e, ok := errors.AsType[*Error](err); !ok || !errors.Is(err, io.ErrUnexpectedEOF) || e.Offset > int64(size) {
				t.Fatalf("%s %s cut to %d bytes: %v", f.server, f.name, size, err)
			}
		}
	}
}

func TestMalformedPayloads(t *testing.T) {
	var codec PayloadCodec
	for body, expected := range map[string]string{
		"\x07\x00":                 "at offset 0: unsupported value type 7",
		"\x16\x00":                 "at offset 0: unsupported value type 22",
		"\x01\x00":                 "at offset 1: empty collection",
		"\x02\x02\x01a\x01a":       `at offset 4: duplicate member "a"`,
		"\x01\x02\x01a\x82":        "at offset 4: invalid length prefix 0x82",
		"\x00\x80\x7f\x00\x00\x00": "at offset 1: string of 2130706432 bytes exceeds the limit of 1074790400",
		"\x00\xc3\x02\x03\x20\x00": "at offset 1: corrupt LZF data",
		"\x03\x01\x01a\xfd":        "at offset 4: score is not a number",
		"\x14\x09\x09\x00\x00\x00\x02\x00\x01\x01\xff": "at offset 1: element 1 of a listpack: the header gives a count of 2",
	} {
		if _, err := codec.DecodePayload(appendFooter([]byte(body), VersionRedis74)); err == nil || err.Error() != expected {
			t.Errorf("%q: got %v, expected %s", body, err, expected)
		}
	}
	valid := appendFooter([]byte("\x00\x01a"), VersionRedis74)
	for _, payload := range [][]byte{nil, valid[2:], appendFooter(valid[:3], VersionRedis88+1)} {
		if _, err := codec.DecodePayload(payload); !errors.Is(err, ErrFooter) {
			t.Errorf("%q: %v", payload, err)
		}
	}
}

// elementCounter is a Visitor that keeps nothing.
type elementCounter struct {
	Visitor
	count int
}

func (*elementCounter) BeginValue(value.Kind) {}

func (*elementCounter) VisitCount(uint64) {}

func (c *elementCounter) VisitListElement([]byte) error {
	c.count++
	return nil
}

func TestBuffersDoNotGrowWithTheValue(t *testing.T) {
	l := list.New()
	for i := range 100_000 {
		l.Push(list.Right, []byte("a job with the number "+strconv.Itoa(i)))
	}
	var file bytes.Buffer
	w := NewWriter(&file, VersionRedis74)
	w.WriteValue(store.Item{Kind: value.List, Value: l})
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	r, counter := NewReader(&file), elementCounter{}
	if err := r.ReadValue(typeList, &counter); err != nil || counter.count != l.Len() || r.Checksum() != w.Checksum() {
		t.Errorf("read %d elements, %v, checksums %x and %x", counter.count, err, r.Checksum(), w.Checksum())
	}
	if cap(r.buffer) > 2*readSize || cap(w.buffer) > 2*flushSize {
		t.Errorf("buffers of %d and %d bytes for %d bytes", cap(r.buffer), cap(w.buffer), r.Offset())
	}
}

func TestReleasedEntriesGetAnOwnerForRedis7(t *testing.T) {
	fixtures := loadFixtures(t)
	item, _ := new(PayloadCodec).DecodePayload(fixtures[len(fixtures)-1].payload)
	w := Writer{Version: VersionRedis74}
	w.WriteUint8(uint8(w.SelectType(item)))
	w.WriteValue(item)
	item, err := new(PayloadCodec).DecodePayload(appendFooter(w.buffer, w.Version))
	if err != nil || Type(w.buffer[0]) != typeStreamActiveTime || item.Value.(*stream.Stream).Groups()[0].Consumer(nil).PendingCount() != 2 {
		t.Errorf("type %d, %q, %v", w.buffer[0], describeItem(item), err)
	}
}

// checkBody accepts any error, and otherwise expects a value that can be stored and dumped.
func checkBody(t *testing.T, body []byte) {
	if item, err := new(PayloadCodec).DecodePayload(appendFooter(body, VersionValkey9)); err == nil {
		checkRoundTrips(t, item)
	}
}

func TestLargeTablesRoundTrip(t *testing.T) {
	s, h := set.New(), hash.New()
	for i := range 5000 {
		name := []byte(strconv.Itoa(i))
		s.Add(name)
		h.Set(name, name)
		h.SetExpiry(name, int64(i+1))
	}
	checkRoundTrips(t, store.Item{Kind: value.Set, Value: s})
	checkRoundTrips(t, store.Item{Kind: value.Hash, Value: h})
}

func TestMutatedPayloads(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, f := range loadFixtures(t) {
		for range 500 {
			body := slices.Clone(f.payload[:len(f.payload)-footerSize])
			for range 1 + r.IntN(2) {
				body[r.IntN(len(body))] = []byte{0, 1, 0x7f, 0xff, byte(r.Uint32())}[r.IntN(5)]
			}
			checkBody(t, body)
		}
	}
}

func FuzzPayload(f *testing.F) {
	for _, fixture := range loadFixtures(f) {
		f.Add(fixture.payload[:len(fixture.payload)-footerSize])
	}
	f.Fuzz(checkBody)
}
