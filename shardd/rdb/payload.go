package rdb

import (
	"encoding/binary"
	"errors"

	"sluice/shardd/store"
	"sluice/shardd/store/value"
)

// A payload is what DUMP returns and RESTORE takes. Its numbers are little-endian:
//
//	payload = type value uint16(version) uint64(checksum)
const (
	checksumSize = 8
	footerSize   = 2 + checksumSize

	maxKeptBuffer = 64 << 10
)

// ErrFooter reports a payload with an unknown version or a wrong checksum.
var ErrFooter = errors.New("unsupported version or wrong checksum")

// A PayloadCodec converts between values and payloads, and reuses its buffers. The zero value is ready for use.
type PayloadCodec struct {
	reader  Reader
	builder Builder
	writer  Writer
}

// AppendPayload appends the payload of an item. Redis 7.4 restores it, unless it is a stream with state that only Redis 8 has.
func (c *PayloadCodec) AppendPayload(dst []byte, item store.Item) []byte {
	w := &c.writer
	w.Version, w.buffer = VersionRedis88, dst
	valueType := w.SelectType(item)
	if valueType != typeStreamReleased {
		w.Version = VersionRedis74
	}
	w.WriteUint8(uint8(valueType))
	w.WriteValue(item)
	out := binary.LittleEndian.AppendUint16(w.buffer, uint16(w.Version))
	w.buffer, w.node.data = nil, keepIfSmall(w.node.data)
	return binary.LittleEndian.AppendUint64(out, updateChecksum(0, out[len(dst):]))
}

// DecodePayload returns the item of a payload, whose Str is valid until the next call and as long as
// payload is. An error is ErrFooter or an *Error. As in Redis, bytes after the value are ignored.
func (c *PayloadCodec) DecodePayload(payload []byte) (store.Item, error) {
	err := c.VisitPayload(payload, &c.builder)
	if err == nil && c.builder.IsEmpty() {
		err = &Error{Offset: 1, Err: errors.New("empty collection")} // after the type
	}
	item := c.builder.Item
	if c.builder = (Builder{}); err != nil {
		return store.Item{}, err
	}
	return item, nil
}

// VisitPayload passes the value of a payload to visitor. An error is ErrFooter or an *Error.
func (c *PayloadCodec) VisitPayload(payload []byte, visitor Visitor) error {
	body, version, err := checkFooter(payload)
	if err != nil {
		return err
	}
	r := &c.reader
	r.Version, r.buffer = version, body
	err = r.ReadValue(Type(r.ReadUint8()), visitor)
	c.reader = Reader{decoded: keepIfSmall(r.decoded), kept: keepIfSmall(r.kept)}
	return err
}

// checkFooter returns a payload without its footer, or ErrFooter.
func checkFooter(payload []byte) (body []byte, version Version, err error) {
	if len(payload) < footerSize {
		return nil, 0, ErrFooter
	}
	body, checked := payload[:len(payload)-footerSize], payload[:len(payload)-checksumSize]
	version = Version(binary.LittleEndian.Uint16(payload[len(body):]))
	if !version.IsSupported() || updateChecksum(0, checked) != binary.LittleEndian.Uint64(payload[len(checked):]) {
		return nil, 0, ErrFooter
	}
	return body, version, nil
}

// IsEmpty reports whether Item is a collection that a key cannot hold, because it has no elements.
func (b *Builder) IsEmpty() bool {
	return b.Item.Value != nil && b.Item.Kind != value.Stream && b.Item.Value.Len() == 0
}

func keepIfSmall(buffer []byte) []byte {
	if cap(buffer) > maxKeptBuffer {
		return nil
	}
	return buffer
}
