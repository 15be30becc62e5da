package rdb

import (
	"cmp"
	"io"

	"sluice/shardd/store"
	"sluice/shardd/store/fields"
	"sluice/shardd/store/hash"
	"sluice/shardd/store/list"
	"sluice/shardd/store/stream"
	"sluice/shardd/store/value"
	"sluice/shardd/store/zset"
)

// A Spool is temporary storage, such as a file.
type Spool interface {
	io.ReaderAt
	io.WriterAt
}

// An Assembler encodes a large value from the chunks of its value.Encoder. A value begins with its
// length, so the elements wait in a spool. Only a hash's expiries and a stream's groups stay in memory.
type Assembler struct {
	spool  Spool
	output *io.OffsetWriter
	writer Writer // to output

	kind     value.Kind
	count    int // of elements, or of a string's bytes, or of a stream's nodes
	expiries *zset.Set
	stream   *stream.Stream // without the entries that have been spooled
	span     streamSpan
}

// NewAssembler returns an Assembler that is ready for a value's first chunk.
func NewAssembler(spool Spool) *Assembler {
	a := &Assembler{spool: spool}
	a.reset()
	return a
}

func (a *Assembler) reset() {
	output := io.NewOffsetWriter(a.spool, 0)
	*a = Assembler{spool: a.spool, output: output, writer: Writer{Version: VersionRedis74, sink: output, buffer: a.writer.buffer[:0]}}
}

// AddChunk takes the value's next chunk.
func (a *Assembler) AddChunk(kind value.Kind, chunk []byte) (err error) {
	w := &a.writer
	switch a.kind = kind; kind {
	case value.String:
		part := store.GetStringPart(chunk)
		a.count += len(part)
		w.WriteBytes(part)
	case value.List:
		part := list.New()
		err = part.Load(chunk)
		a.count += part.Len()
		w.writeListElements(part)
		part.Release()
	case value.SortedSet:
		part := zset.New()
		err = part.Load(chunk)
		a.count += part.Len()
		w.writeScoredMembers(part)
		part.Release()
	case value.Set, value.Hash:
		err = a.addTableChunk(chunk)
	case value.Stream:
		err = a.addStreamChunk(chunk)
	default:
		err = value.ErrCorrupt
	}
	return cmp.Or(err, w.err)
}

func (a *Assembler) addTableChunk(chunk []byte) error {
	if expiries, isExpiries := hash.CutExpiries(chunk); isExpiries {
		if a.expiries == nil {
			a.expiries = zset.New()
		}
		return a.expiries.Load(expiries)
	}
	return fields.VisitChunk(chunk, func(key, val []byte) {
		a.count++
		if a.writer.WriteString(key); a.kind == value.Hash {
			a.writer.WriteString(val)
		}
	})
}

func (a *Assembler) addStreamChunk(chunk []byte) error {
	if a.stream == nil {
		a.stream = stream.New()
	}
	s := a.stream
	if err := s.Load(chunk); err != nil || s.Len() == 0 {
		return err
	}
	if a.span.length == 0 {
		a.span.firstID = s.FirstID()
	}
	a.count, a.span.length = a.count+countNodes(s), a.span.length+s.Len()
	a.writer.writeNodes(s)
	s.Trim(stream.Trim{})
	return nil
}

// WriteKey writes the value to a file, and readies the Assembler for the next one.
func (a *Assembler) WriteKey(file *FileWriter, key []byte, expires int64) error {
	defer a.reset()
	if err := a.writer.Flush(); err != nil {
		return err
	}
	size, err := a.output.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	spooled, w := NewReader(io.NewSectionReader(a.spool, 0, size)), &file.writer
	if a.expiries != nil {
		file.beginKey(key, typeHashExpiry, expires)
		a.writeExpiringHash(w, spooled)
		return spooled.Err()
	}
	valueType := [...]Type{
		value.String: typeString, value.List: typeList, value.SortedSet: typeSortedSet,
		value.Hash: typeHash, value.Set: typeSet, value.Stream: typeStreamActiveTime,
	}[a.kind]
	file.beginKey(key, valueType, expires)
	for w.writeCount(a.count); size > 0 && spooled.Err() == nil; size -= readSize {
		w.WriteBytes(spooled.ReadBytes(int(min(size, readSize))))
	}
	if a.stream != nil {
		w.writeStreamState(a.stream, a.span, false)
		file.endKey(key, a.stream, &a.writer)
	}
	return spooled.Err()
}

func (a *Assembler) writeExpiringHash(w *Writer, pairs *Reader) {
	_, earliest := a.expiries.At(0)
	w.WriteUint64(uint64(earliest))
	w.writeCount(a.count)
	pairs.repeat(uint64(a.count), func() {
		field := pairs.ReadString()
		expires, _ := a.expiries.Score(field)
		w.writeFieldExpiry(int64(expires), int64(earliest))
		w.WriteString(field)
		w.WriteString(pairs.ReadString())
	})
}
