package vm

import (
	"slices"
	"strings"
)

const (
	maxArenaBytes  = 128 << 10
	retainedBuffer = 128 << 10
)

// stringStorage is the memory for strings that the machine reuses from run to run.
type stringStorage struct {
	arena    []byte // holds the first strings of a run
	overflow int    // bytes that did not fit in the arena
	buffer   []byte

	bypassesArena bool // the strings of this run may outlive it
}

func (s *stringStorage) reset() {
	if s.overflow > 0 && cap(s.arena) < maxArenaBytes {
		s.arena = make([]byte, 0, min(roundUpToPowerOfTwo(len(s.arena)+s.overflow), maxArenaBytes))
	}
	s.arena, s.overflow = s.arena[:0], 0
}

// takeArenaBytes counts a new string, and returns its memory, or nil if the arena cannot hold it.
func (m *Machine) takeArenaBytes(length int) []byte {
	m.Allocate(length)
	if m.bypassesArena {
		return nil
	}
	start := len(m.arena)
	if length > cap(m.arena)-start {
		m.overflow += length
		return nil
	}
	m.arena = m.arena[:start+length]
	return m.arena[start:]
}

// NewString returns a copy of text as a value.
func (m *Machine) NewString(text []byte) Value { return m.CopyString(viewString(text)) }

// CopyString returns a copy of text as a value. A substring must be copied, or it keeps uncounted memory alive.
func (m *Machine) CopyString(text string) Value {
	if len(text) == 1 {
		return String(allBytes[text[0]:][:1])
	}
	if target := m.takeArenaBytes(len(text)); target != nil {
		copy(target, text)
		return String(viewString(target))
	}
	return String(strings.Clone(text))
}

var allBytes = func() string {
	var bytes [256]byte
	for i := range bytes {
		bytes[i] = byte(i)
	}
	return string(bytes[:])
}()

// joinStrings concatenates values, which are strings and numbers.
func (m *Machine) joinStrings(values []Value) Value {
	length := 0
	for _, v := range values {
		length += len(v.Text())
	}
	if length > retainedBuffer/8 { // worth building in its final location
		return m.joinLongStrings(values, length)
	}
	buf := m.TakeBuffer()
	for _, v := range values {
		if v.IsNumber() {
			buf = m.AppendNumber(buf, v.Float())
		} else {
			buf = append(buf, v.Text()...)
		}
	}
	return m.FinishBuffer(buf)
}

func (m *Machine) joinLongStrings(values []Value, length int) Value {
	length += len(values) * maxNumberLength
	m.Allocate(length)
	var joined strings.Builder
	joined.Grow(length)
	for _, v := range values {
		text, _ := m.ToString(v)
		joined.WriteString(text)
	}
	return String(joined.String())
}

// TakeBuffer returns an empty buffer, which FinishBuffer takes back.
func (m *Machine) TakeBuffer() []byte {
	buf := m.buffer[:0]
	m.buffer = nil
	return buf
}

// FinishBuffer returns the contents of buf as a value.
func (m *Machine) FinishBuffer(buf []byte) Value {
	if cap(buf) <= retainedBuffer {
		m.buffer = buf
	}
	return m.NewString(buf)
}

// Grow returns buf with capacity for byteCount more bytes, within the memory limit.
func (m *Machine) Grow(buf []byte, byteCount int) []byte {
	if byteCount > cap(buf)-len(buf) {
		return m.reallocate(buf, byteCount)
	}
	return buf
}

func (m *Machine) reallocate(buf []byte, byteCount int) []byte {
	m.Allocate(len(buf) + byteCount)
	return slices.Grow(buf, max(byteCount, min(len(buf), m.config.MaxMemory/8)))
}

// Append is append within the memory limit.
func (m *Machine) Append(buf []byte, text string) []byte {
	return append(m.Grow(buf, len(text)), text...)
}
