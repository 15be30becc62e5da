package rdb

import (
	"errors"
	"fmt"
	"math"

	"sluice/shardd/store/hash"
	"sluice/shardd/store/value"
	"sluice/wire/resp"
)

// A Visitor receives a value's parts in the order of the input. Slices are valid only during
// the call. An error stops the Reader. Rejecting duplicates is up to the Visitor.
type Visitor interface {
	// BeginValue comes first.
	BeginValue(kind value.Kind)
	// VisitCount comes next if the encoding gives the number of elements. Corrupt input may have fewer.
	VisitCount(count uint64)
	VisitString(str []byte) error
	VisitListElement(element []byte) error
	VisitSetMember(member []byte) error
	VisitScoredMember(member []byte, score float64) error
	// VisitField gets the expiry in Unix milliseconds, or 0 for never.
	VisitField(field, val []byte, expires int64) error
	StreamVisitor
}

// An encoding says how to read one Type.
type encoding struct {
	kind   value.Kind
	format packedFormat // for the functions that read packed strings
	read   func(*valueReader)
}

var encodings = [math.MaxUint8 + 1]encoding{
	typeString:             {kind: value.String, read: (*valueReader).readStringValue},
	typeList:               {kind: value.List, read: (*valueReader).readElements},
	typeListZiplist:        {value.List, ziplist, (*valueReader).readPackedElements},
	typeQuicklist:          {value.List, ziplist, (*valueReader).readQuicklist},
	typeQuicklistListpack:  {value.List, listpack, (*valueReader).readQuicklist},
	typeSet:                {kind: value.Set, read: (*valueReader).readElements},
	typeSetIntset:          {value.Set, intset, (*valueReader).readPackedElements},
	typeSetListpack:        {value.Set, listpack, (*valueReader).readPackedElements},
	typeSortedSetText:      {kind: value.SortedSet, read: (*valueReader).readSortedSet},
	typeSortedSet:          {kind: value.SortedSet, read: (*valueReader).readSortedSet},
	typeSortedSetZiplist:   {value.SortedSet, ziplist, (*valueReader).readPackedSortedSet},
	typeSortedSetListpack:  {value.SortedSet, listpack, (*valueReader).readPackedSortedSet},
	typeHash:               {kind: value.Hash, read: (*valueReader).readHash},
	typeHashExpiry:         {kind: value.Hash, read: (*valueReader).readHash},
	typeHashExpiryValkey:   {kind: value.Hash, read: (*valueReader).readHash},
	typeHashZiplist:        {value.Hash, ziplist, (*valueReader).readPackedHash},
	typeHashListpack:       {value.Hash, listpack, (*valueReader).readPackedHash},
	typeHashExpiryListpack: {value.Hash, listpack, (*valueReader).readPackedHash},
	typeStream:             {kind: value.Stream, read: (*valueReader).readStream},
	typeStreamCounters:     {kind: value.Stream, read: (*valueReader).readStream},
	typeStreamActiveTime:   {kind: value.Stream, read: (*valueReader).readStream},
	typeStreamIdempotency:  {kind: value.Stream, read: (*valueReader).readStream},
	typeStreamReleased:     {kind: value.Stream, read: (*valueReader).readStream},
}

// ErrUnsupportedType is the cause for a type that Sluice lacks, such as a module's.
var ErrUnsupportedType = errors.New("unsupported value type")

// A valueReader is the state for one value. A Reader reuses it.
type valueReader struct {
	*Reader
	encoding
	valueType Type
	visitor   Visitor

	digits [2][20]byte // for the integers of a packed pair
	entry  entryBuffer
}

// ReadValue passes a value of the given type to visitor, and returns Err.
func (r *Reader) ReadValue(valueType Type, visitor Visitor) error {
	v := &r.value
	v.Reader, v.encoding, v.valueType, v.visitor = r, encodings[valueType], valueType, visitor
	if v.read == nil || (valueType == typeHashExpiryValkey && r.Version != VersionValkey9) {
		r.Fail(fmt.Errorf("%w %d", ErrUnsupportedType, valueType))
	}
	if r.err == nil {
		visitor.BeginValue(v.kind)
		v.read(v)
	}
	return r.err
}

func (v *valueReader) readStringValue() {
	if str := v.ReadString(); v.err == nil {
		v.Fail(v.visitor.VisitString(str))
	}
}

func (v *valueReader) visitElement(element []byte) {
	switch {
	case v.err != nil:
	case v.kind == value.List:
		v.Fail(v.visitor.VisitListElement(element))
	default:
		v.Fail(v.visitor.VisitSetMember(element))
	}
}

func (v *valueReader) readCount() uint64 {
	count := v.ReadLength()
	v.visitor.VisitCount(count)
	return count
}

func (v *valueReader) readElements() {
	v.repeat(v.readCount(), func() { v.visitElement(v.ReadString()) })
}

func (v *valueReader) readPackedElements() {
	for c := v.readPacked(v.format); c.hasNext(); {
		v.visitElement(c.next().formatText(v.digits[0][:0]))
	}
}

func (v *valueReader) readQuicklist() {
	const plainNode, packedNode = 1, 2
	v.repeat(v.ReadLength(), func() {
		container := uint64(packedNode)
		if v.valueType == typeQuicklistListpack {
			container = v.ReadLength()
		}
		switch container {
		case plainNode:
			v.visitElement(v.ReadString())
		case packedNode:
			v.readPackedElements()
		default:
			v.Fail(fmt.Errorf("invalid quicklist container %d", container))
		}
	})
}

func (v *valueReader) visitScoredMember(member []byte, score float64) {
	if math.IsNaN(score) {
		v.Fail(errors.New("score is not a number"))
	}
	if v.err == nil {
		v.Fail(v.visitor.VisitScoredMember(member, score))
	}
}

// parseScore returns NaN for invalid text.
func parseScore(text []byte) float64 {
	if score, ok := resp.ParseFloat(text); ok {
		return score
	}
	return math.NaN()
}

func (v *valueReader) readSortedSet() {
	v.repeat(v.readCount(), func() {
		if member := v.readKeptString(); v.valueType == typeSortedSet {
			v.visitScoredMember(member, math.Float64frombits(v.ReadUint64()))
		} else {
			v.visitScoredMember(member, v.readTextScore())
		}
	})
}

func (v *valueReader) readTextScore() float64 {
	const nanSize = 253 // followed by the sizes that stand for the infinities
	size := int(v.ReadUint8())
	if size >= nanSize {
		return [...]float64{math.NaN(), math.Inf(1), math.Inf(-1)}[size-nanSize]
	}
	return parseScore(v.take(size))
}

func (v *valueReader) readPackedSortedSet() {
	for c := v.readPacked(v.format); c.hasNext(); {
		if member, score := c.next().formatText(v.digits[0][:0]), c.next(); score.text == nil {
			v.visitScoredMember(member, float64(score.integer))
		} else {
			v.visitScoredMember(member, parseScore(score.text))
		}
	}
}

func (v *valueReader) visitField(field, val []byte, expires int64) {
	if expires < 0 {
		v.Fail(fmt.Errorf("negative field expiry %d", expires))
	}
	if v.err == nil {
		v.Fail(v.visitor.VisitField(field, val, min(expires, hash.MaxExpiry))) // Valkey allows later times
	}
}

func (v *valueReader) readHash() {
	var earliest uint64
	if v.valueType == typeHashExpiry {
		earliest = v.ReadUint64()
	}
	v.repeat(v.readCount(), func() {
		var expires int64
		if v.valueType == typeHashExpiry {
			if delta := v.ReadLength(); delta != 0 {
				expires = int64(earliest + delta - 1)
			}
		}
		field := v.readKeptString()
		if v.valueType != typeHashExpiryValkey {
			v.visitField(field, v.ReadString(), expires)
			return
		}
		v.kept = append(field, v.ReadString()...) //nolint:gocritic // field is v.kept
		if expires = int64(v.ReadUint64()); expires == -1 {
			expires = 0
		}
		v.visitField(v.kept[:len(field)], v.kept[len(field):], expires)
	})
}

func (v *valueReader) readPackedHash() {
	hasExpiries := v.valueType == typeHashExpiryListpack
	if hasExpiries {
		v.ReadUint64() // the earliest expiry
	}
	for c := v.readPacked(v.format); c.hasNext(); {
		field, val, expires := c.next().formatText(v.digits[0][:0]), c.next().formatText(v.digits[1][:0]), int64(0)
		if hasExpiries {
			expires = c.nextInteger()
		}
		v.visitField(field, val, expires)
	}
}
