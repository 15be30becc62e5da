package store

import (
	"sluice/shardd/store/hash"
	"sluice/shardd/store/list"
	"sluice/shardd/store/set"
	"sluice/shardd/store/stream"
	"sluice/shardd/store/value"
	"sluice/shardd/store/zset"
)

// NewValue returns an empty value to load, or nil if there is no such kind.
func NewValue(kind value.Kind) value.Value {
	switch kind {
	case value.String:
		return new(text)
	case value.List:
		return list.New()
	case value.SortedSet:
		return zset.New()
	case value.Hash:
		return hash.New()
	case value.Set:
		return set.New()
	case value.Stream:
		return stream.New()
	default:
		return nil
	}
}
