package hash

import (
	"bytes"

	"sluice/shardd/store/value"
	"sluice/shardd/store/zset"
)

// MaxExpiry is the latest expiry of a field, in Unix milliseconds. It is Redis's limit, and exact as a float64.
const MaxExpiry = 1<<46 - 1

// GetExpiry returns when a field expires, or 0 for never.
func (h *Hash) GetExpiry(field []byte) int64 {
	if h.expiries == nil {
		return 0
	}
	expires, _ := h.expiries.Score(field)
	return int64(expires)
}

// SetExpiry sets when a field of the hash expires, up to MaxExpiry. The keyspace deletes it then.
func (h *Hash) SetExpiry(field []byte, expires int64) {
	if h.expiries == nil {
		h.expiries = zset.New()
	}
	if spot := h.expiries.Find(field); !spot.Found() || spot.Score() != float64(expires) {
		h.expiries.Put(spot, field, float64(expires))
	}
}

// ClearExpiry reports whether the field had an expiry.
func (h *Hash) ClearExpiry(field []byte) bool {
	if h.expiries == nil || !h.expiries.Remove(field) {
		return false
	}
	if h.expiries.Len() == 0 {
		h.releaseExpiries()
	}
	return true
}

func (h *Hash) releaseExpiries() {
	if h.expiries != nil {
		h.expiries.Release()
		h.expiries = nil
	}
}

// NextExpiry returns the earliest expiry of any field, or 0.
func (h *Hash) NextExpiry() int64 {
	if h.expiries == nil {
		return 0
	}
	_, expires := h.expiries.At(0)
	return int64(expires)
}

// AppendExpired appends up to limit fields that expired before now, oldest first. They are valid until the hash changes.
func (h *Hash) AppendExpired(fields [][]byte, now int64, limit int) [][]byte {
	for field := range h.expiries.Range(0, min(limit, h.expiries.CountScores(float64(now), false)), false) {
		fields = append(fields, field)
	}
	return fields
}

// DeleteExpired deletes the fields that AppendExpired has just returned.
func (h *Hash) DeleteExpired(fields [][]byte) {
	for _, field := range fields {
		h.Table.Delete(field)
	}
	if len(fields) == h.expiries.Len() {
		h.releaseExpiries()
	} else {
		h.expiries.RemoveRange(0, len(fields))
	}
}

// In the stored format, the chunks of the table are followed by those of the
// expiries, if there are any: formExpiries, then a chunk of a zset.Set.
const formExpiries = 0x80

// CutExpiries returns the chunk of a zset.Set within an encoder's chunk, if that holds expiries.
func CutExpiries(chunk []byte) (expiries []byte, isExpiries bool) {
	return bytes.CutPrefix(chunk, []byte{formExpiries})
}

type expiringEncoder struct {
	table, expiries value.Encoder
	isTableDone     bool
}

func (e *expiringEncoder) Next(dst []byte) (out []byte, last bool) {
	if e.isTableDone {
		return e.expiries.Next(append(dst, formExpiries))
	}
	dst, e.isTableDone = e.table.Next(dst)
	return dst, false
}

func (e *expiringEncoder) Close() {
	e.table.Close()
	e.expiries.Close()
}

func (h *Hash) loadExpiries(chunk []byte) error {
	if h.expiries == nil {
		h.expiries = zset.New()
	}
	if err := h.expiries.Load(chunk); err != nil || h.expiries.Len() == 0 || h.expiries.Len() > h.Len() || h.NextExpiry() <= 0 {
		h.releaseExpiries()
		return value.ErrCorrupt
	}
	return nil
}
