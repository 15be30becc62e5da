package vm

import "math/bits"

const (
	maxArrayBits = 26 // larger integer keys are in the hash part

	// The capacities up to which a table keeps its memory for the next run.
	retainedElements = 64
	retainedNodes    = 32

	minGrownCapacity = 4
)

// NewTable returns a table whose parts have the given sizes.
func (m *Machine) NewTable(elementCount, fieldCount int) *Table {
	nodeCount := roundUpToPowerOfTwo(fieldCount)
	m.Allocate(tableBytes + nodeCount*nodeBytes)
	t := m.tables.get(m.isPooling)
	if t.id = m.newID(); elementCount > 0 {
		m.resizeArray(t, elementCount, 0)
	}
	if nodeCount > cap(t.nodes) {
		t.nodes = make([]node, nodeCount)
	}
	t.nodes, t.freeLimit = t.nodes[:nodeCount], int32(nodeCount)
	return t
}

// NewList returns an empty table with the array part that appending elementCount elements would give it.
func (m *Machine) NewList(elementCount int) *Table {
	return m.NewTable(roundUpToPowerOfTwo(elementCount), 0)
}

// NewRecord returns a table with one field.
func (m *Machine) NewRecord(key, v Value) *Table {
	t := m.NewTable(0, 1)
	m.RawSet(t, key, v)
	return t
}

// FillList stores copies of texts in the empty table t.
func (m *Machine) FillList(t *Table, texts [][]byte) {
	m.resizeArray(t, roundUpToPowerOfTwo(len(texts)), 0)
	for i, text := range texts {
		t.array[i] = m.NewString(text)
	}
}

// Clear makes t an empty, writable table without a metatable. It keeps the memory of t if that is small.
func (t *Table) Clear() {
	*t = Table{array: clearSlice(t.array, retainedElements), nodes: clearSlice(t.nodes, retainedNodes), header: t.header}
}

// clearSlice returns s emptied for reuse, or nil if its capacity exceeds maxCapacity.
func clearSlice[T any](s []T, maxCapacity int) []T {
	if cap(s) > maxCapacity {
		return nil
	}
	clear(s)
	return s[:0]
}

func roundUpToPowerOfTwo(n int) int {
	if n == 0 {
		return 0
	}
	return 1 << bits.Len(uint(n-1))
}

// A keyHistogram counts integer keys: bucket b has those in (2^(b-1), 2^b].
type keyHistogram struct {
	buckets [maxArrayBits + 1]int32
	total   int
}

func (h *keyHistogram) addKey(key Value) {
	if i := int(key.Float()); key.IsNumber() && i >= 1 && i <= 1<<maxArrayBits && float64(i) == key.Float() {
		h.buckets[bits.Len(uint(i-1))]++
		h.total++
	}
}

func (h *keyHistogram) addArray(array []Value) {
	for bucket, start := 0, 0; start < len(array) && bucket <= maxArrayBits; bucket++ {
		end, count := min(1<<bucket, len(array)), 0
		for _, v := range array[start:end] {
			if !v.IsNil() {
				count++
			}
		}
		h.buckets[bucket], h.total, start = int32(count), h.total+count, end
	}
}

// chooseArraySize returns the largest power of two for which more than half of the array is used, and the keys in it.
func (h *keyHistogram) chooseArraySize() (size, keyCount int) {
	sum := 0
	for bucket := 0; bucket <= maxArrayBits && 1<<bucket/2 < h.total; bucket++ {
		if sum += int(h.buckets[bucket]); h.buckets[bucket] > 0 && sum > 1<<bucket/2 {
			size, keyCount = 1<<bucket, sum
		}
	}
	return size, keyCount
}

// rehash resizes both parts of t for its entries and newKey.
func (m *Machine) rehash(t *Table, newKey Value) {
	m.AddWork(16 + len(t.array) + 4*len(t.nodes))
	var histogram keyHistogram
	histogram.addArray(t.array)
	keyCount := histogram.total + 1
	histogram.addKey(newKey)
	for i := range t.nodes {
		if n := &t.nodes[i]; !n.value.IsNil() {
			histogram.addKey(n.key)
			keyCount++
		}
	}
	arraySize, arrayKeyCount := histogram.chooseArraySize()
	m.resize(t, arraySize, keyCount-arrayKeyCount, minGrownCapacity)
}

// resize rebuilds t. The order of reinsertion determines the order of later traversals.
func (m *Machine) resize(t *Table, arraySize, fieldCount, minCapacity int) {
	nodeCount := roundUpToPowerOfTwo(fieldCount)
	m.Allocate(max(nodeCount-len(t.nodes), 0) * nodeBytes)
	var surplus []Value
	if arraySize < len(t.array) {
		surplus, t.array = t.array[arraySize:], append([]Value(nil), t.array[:arraySize]...)
	} else {
		m.resizeArray(t, arraySize, minCapacity)
	}
	oldNodes := t.nodes
	if nodeCount <= cap(oldNodes) && cap(oldNodes) <= retainedNodes {
		oldNodes = m.nodeBuffer[:copy(m.nodeBuffer[:], oldNodes)]
		clear(t.nodes)
		t.nodes = t.nodes[:nodeCount]
	} else {
		t.nodes = make([]node, nodeCount, max(nodeCount, min(minCapacity, 4*nodeCount)))
	}
	t.freeLimit = int32(nodeCount)
	for i, v := range surplus {
		if !v.IsNil() {
			*m.insertNode(t, Int(arraySize+i+1)) = v
		}
	}
	for i := len(oldNodes) - 1; i >= 0; i-- {
		if n := &oldNodes[i]; !n.value.IsNil() {
			*m.insertKey(t, n.key) = n.value
		}
		oldNodes[i] = node{}
		m.AddWork(1)
	}
}

// resizeArray extends the array part of t to size.
func (m *Machine) resizeArray(t *Table, size, minCapacity int) {
	m.Allocate((size - len(t.array)) * valueBytes)
	if size > cap(t.array) {
		grown := make([]Value, max(size, minCapacity))
		copy(grown, t.array)
		t.array = grown
	}
	t.array = t.array[:size]
}
