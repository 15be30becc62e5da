package store

import (
	"encoding/binary"
	"slices"

	"sluice/shardd/store/dict"
	"sluice/shardd/store/spare"
	"sluice/shardd/store/value"
	"sluice/wire/resp"
)

const (
	// MaxString is the length of the longest string.
	MaxString = 512 << 20

	maxPlain = 4 << 10 // a longer string is a text, which is never copied to be renamed or captured
)

// GetString is Get for a string, which is nil only if the key is missing or holds another kind.
func (s *Slot) GetString(key []byte) (str []byte, expires int64, otherKind bool) {
	var item Item
	found := item.load(s.locate(key))
	return item.Str, item.Expires, found && item.Kind != value.String
}

// SetString stores a copy of a string.
func (s *Slot) SetString(key, str []byte, expires int64) {
	p := s.locate(key)
	old := p.Object()
	if len(str) <= maxPlain {
		s.replace(p, old, key, str, nil, expires)
		return
	}
	t := s.reusable(p, old, len(str))
	t.bytes = resp.AppendCached(t.bytes[:0], str)
	s.replace(p, old, key, nil, t, expires)
}

// FillString stores a string that is not empty, with no expiry. Fill must write every byte.
// While it does, other keys' strings are valid; the key's own may be the buffer itself.
func (s *Slot) FillString(key []byte, length int, fill func(buf []byte)) {
	p, old := s.find(key)
	t := s.reusable(p, old.Object, length)
	fill(t.bytes)
	s.replace(p, old.Object, key, nil, t, 0)
}

// reusable returns a text of a length, with any content: the one that is about to be overwritten if its memory suits.
func (s *Slot) reusable(p dict.Pos, old value.Value, length int) *text {
	if t, isText := old.(*text); isText {
		if s.keys.Preserve(p); t.frozen == nil && cap(t.bytes)/2 <= length && length <= cap(t.bytes) {
			t.bytes = t.bytes[:length]
			return t
		}
	}
	return newText(length)
}

// EditString returns the string at a key, for the caller to change the bytes in
// [from, to). A string that is shorter, or missing, is first padded with zeros.
// The key must hold no other kind, and to must not be 0.
func (s *Slot) EditString(key []byte, from, to int) []byte {
	p, r := s.find(key)
	if p.Found() {
		s.keys.Preserve(p)
	}
	t, isText := r.Object.(*text)
	switch {
	case isText:
		t.edit(from, to)
		s.addSize(int64(s.keys.Recount(p)))
		return t.bytes
	case to <= len(r.Val):
		return r.Val
	case to <= dict.MaxInline:
		var padded [dict.MaxInline]byte
		copy(padded[:], r.Val)
		s.put(p, key, padded[:to], nil, r.Expires)
		return s.keys.Find(key).Val()
	}
	t = newText(to)
	clear(t.bytes[copy(t.bytes, r.Val):])
	s.put(p, key, nil, t, r.Expires)
	return t.bytes
}

// A text is a string that is long or growing. It is never empty.
type text struct {
	bytes  []byte
	frozen *textEncoder // the newest open one
}

const textOverhead = 32

func (t *text) Kind() value.Kind { return value.String }
func (t *text) Len() int         { return len(t.bytes) }
func (t *text) Size() int        { return textOverhead + cap(t.bytes) }

// newText returns a text with any content.
func newText(length int) *text { return &text{bytes: spare.Bytes(length)[:length]} }

func (t *text) Clone() value.Value {
	clone := newText(len(t.bytes))
	copy(clone.bytes, t.bytes)
	return clone
}

func (t *text) Release() {
	if t.frozen == nil {
		spare.Free(t.bytes)
	}
}

// reserve makes room for the text to reach a length.
func (t *text) reserve(length int) {
	if old := t.bytes; length > cap(old) {
		t.bytes = spare.Bytes(length)[:len(old)]
		copy(t.bytes, old)
		spare.Free(old)
	}
}

func (t *text) edit(from, to int) {
	for e := t.frozen; e != nil; e = e.older {
		e.preserve(from, to)
	}
	if end := len(t.bytes); to > end {
		if to > cap(t.bytes) {
			t.reserve(max(to, end+end/4))
		}
		t.bytes = t.bytes[:to]
		clear(t.bytes[end:])
	}
}

// Load takes a chunk: the text's whole length as a uvarint, then its next bytes.
func (t *text) Load(chunk []byte) error {
	total, n := binary.Uvarint(chunk)
	if n <= 0 || n == len(chunk) || total > MaxString || int(total) < len(t.bytes)+len(chunk)-n {
		return value.ErrCorrupt
	}
	t.reserve(int(total))
	t.bytes = append(t.bytes, chunk[n:]...)
	return nil
}

func (t *text) Freeze() value.Encoder {
	t.frozen = &textEncoder{text: t, older: t.frozen, length: len(t.bytes)}
	return t.frozen
}

// A textEncoder reads the text itself, but for copies of the blocks that have changed.
type textEncoder struct {
	text   *text
	older  *textEncoder
	length int
	next   int            // the offset of the next block
	saved  map[int][]byte // by offset
}

func (e *textEncoder) block(offset int) []byte {
	if block, ok := e.saved[offset]; ok {
		return block
	}
	return e.text.bytes[offset:min(offset+value.ChunkSize, e.length)]
}

func (e *textEncoder) preserve(from, to int) {
	if from >= e.length {
		return
	}
	if e.saved == nil {
		e.saved = map[int][]byte{}
	}
	for offset := max(e.next, from-from%value.ChunkSize); offset < min(to, e.length); offset += value.ChunkSize {
		if e.saved[offset] == nil {
			e.saved[offset] = slices.Clone(e.block(offset))
		}
	}
}

func (e *textEncoder) Next(dst []byte) (out []byte, last bool) {
	dst = append(binary.AppendUvarint(dst, uint64(e.length)), e.block(e.next)...)
	delete(e.saved, e.next)
	e.next += value.ChunkSize
	return dst, e.next >= e.length
}

func (e *textEncoder) Close() {
	for link := &e.text.frozen; *link != nil; link = &(*link).older {
		if *link == e {
			*link = e.older
			return
		}
	}
}
