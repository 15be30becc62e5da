package command

import (
	"bytes"
	"crypto/subtle"
	"encoding/binary"
	"slices"

	"sluice/shardd/store/spare"
	"sluice/wire/resp"
)

func init() { register(map[string]Handler{"bitop": bitop}) }

// A bitOperator combines src into dst, which is no shorter. Past its end, src counts as zeros.
type bitOperator func(dst, src []byte)

func word(b []byte) uint64       { return binary.NativeEndian.Uint64(b) }
func putWord(b []byte, w uint64) { binary.NativeEndian.PutUint64(b, w) }

func andBytes(dst, src []byte) {
	clear(dst[len(src):])
	at := andAhead(dst, src)
	for ; at+32 <= len(src); at += 32 {
		d, s := (*[32]byte)(dst[at:at+32]), (*[32]byte)(src[at:at+32])
		putWord(d[0:], word(d[0:])&word(s[0:]))
		putWord(d[8:], word(d[8:])&word(s[8:]))
		putWord(d[16:], word(d[16:])&word(s[16:]))
		putWord(d[24:], word(d[24:])&word(s[24:]))
	}
	for ; at < len(src); at++ {
		dst[at] &= src[at]
	}
}

func orBytes(dst, src []byte) {
	at := orAhead(dst, src)
	for ; at+32 <= len(src); at += 32 {
		d, s := (*[32]byte)(dst[at:at+32]), (*[32]byte)(src[at:at+32])
		putWord(d[0:], word(d[0:])|word(s[0:]))
		putWord(d[8:], word(d[8:])|word(s[8:]))
		putWord(d[16:], word(d[16:])|word(s[16:]))
		putWord(d[24:], word(d[24:])|word(s[24:]))
	}
	for ; at < len(src); at++ {
		dst[at] |= src[at]
	}
}

func xorBytes(dst, src []byte) { subtle.XORBytes(dst, dst, src) }

// The result is built a block at a time, which stays in the cache for all the sources.
const bitopBlock = 8 << 10

var allOnes = bytes.Repeat([]byte{0xff}, bitopBlock)

// parseBitOperator returns nil for NOT.
func parseBitOperator(name []byte, sources int) (bitOperator, error) {
	switch {
	case resp.Is(name, "and"):
		return andBytes, nil
	case resp.Is(name, "or"):
		return orBytes, nil
	case resp.Is(name, "xor"):
		return xorBytes, nil
	case !resp.Is(name, "not"):
		return nil, resp.ErrSyntax
	case sources > 1:
		return nil, resp.Error("ERR BITOP NOT must be called with a single source key.")
	}
	return nil, nil
}

func bitop(c *Context) error {
	target, keys := c.Args[2], c.Args[3:]
	combine, err := parseBitOperator(c.Args[1], len(keys))
	if err != nil {
		return err
	}
	c.Slot.Get(target) // removing it later, if it has expired, could move the sources
	sources, length := make([][]byte, 0, 8), 0
	for _, key := range keys {
		s, err := c.readString(key)
		if err != nil {
			return err
		}
		sources, length = append(sources, s.bytes), max(length, len(s.bytes))
	}
	if err := c.admitResult(target, length); err != nil {
		return err
	}
	if c.Len(length); length == 0 {
		c.deleteKey(target)
		return nil
	}
	// The first source is read before anything is written, so it alone may be the target.
	if length > bitopBlock && !slices.ContainsFunc(keys[1:], func(key []byte) bool { return bytes.Equal(key, target) }) {
		c.Slot.FillString(target, length, func(result []byte) { combine.apply(result, sources) })
	} else {
		result := spare.Bytes(length)[:length]
		combine.apply(result, sources)
		c.Slot.SetString(target, result, 0)
		spare.Free(result)
	}
	c.notify(stringEvent, "set", target)
	c.replaced(target)
	return nil
}

func (combine bitOperator) apply(result []byte, sources [][]byte) {
	for at := 0; at < len(result); at += bitopBlock {
		blockOf := func(b []byte) []byte { return b[min(at, len(b)):min(at+bitopBlock, len(b))] }
		block, first := blockOf(result), blockOf(sources[0])
		if combine == nil {
			subtle.XORBytes(block, first, allOnes)
			continue
		}
		clear(block[copy(block, first):])
		for _, src := range sources[1:] {
			combine(block, blockOf(src))
		}
	}
}
