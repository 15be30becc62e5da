package stream

import (
	"math"
	"strconv"
)

// An ID names an entry. No entry has the zero ID.
type ID struct{ Ms, Seq uint64 }

// MaxID is the last possible ID.
var MaxID = ID{math.MaxUint64, math.MaxUint64}

// Less reports whether id comes before other.
func (id ID) Less(other ID) bool {
	return id.Ms < other.Ms || (id.Ms == other.Ms && id.Seq < other.Seq)
}

// IsZero reports whether id is 0-0.
func (id ID) IsZero() bool { return id == ID{} }

// Next returns the following ID. After MaxID it wraps around and reports false.
func (id ID) Next() (ID, bool) {
	if id.Seq == math.MaxUint64 {
		return ID{id.Ms + 1, 0}, id != MaxID
	}
	return ID{id.Ms, id.Seq + 1}, true
}

// Prev returns the preceding ID. Before 0-0 it wraps around and reports false.
func (id ID) Prev() (ID, bool) {
	if id.Seq == 0 {
		return ID{id.Ms - 1, math.MaxUint64}, !id.IsZero()
	}
	return ID{id.Ms, id.Seq - 1}, true
}

// MaxIDText is the length of the longest ID as text.
const MaxIDText = 41

// Append appends the ID as "ms-seq".
func (id ID) Append(dst []byte) []byte {
	return strconv.AppendUint(append(strconv.AppendUint(dst, id.Ms, 10), '-'), id.Seq, 10)
}
