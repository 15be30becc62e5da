package vm

import "math"

// The sizes that count toward the memory limit, in bytes.
const (
	valueBytes    = 16
	nodeBytes     = 40
	tableBytes    = 80
	functionBytes = 64
	nativeBytes   = 768 // with the Go closure's state, which is largest for gmatch
	upvalueBytes  = 56
	threadBytes   = 160
	frameBytes    = 48

	// A run that allocates more stops pooling, because a pool keeps garbage alive.
	maxPoolingBytes = 1 << 20
	// A shorter string counts once for each reference, which saves a map entry.
	minSharedLength = 64
)

// memory counts allocations. Only when their sum exceeds the limit does the machine measure what is reachable.
type memory struct {
	allocated int // reachable at the last measurement, plus the allocations since
	threshold int // of allocated, for the next check
	external  int // see AddExternalMemory
	held      int // see HoldMemory
	epoch     uint32
}

func (m *memory) begin(limit int) {
	m.allocated, m.external, m.held, m.threshold = 0, 0, 0, min(limit, maxPoolingBytes)
}

// Allocate counts byteCount bytes that the caller is about to allocate, and stops the run if they exceed the limit.
// A table that Go code is filling must be on the stack, or its contents are taken for garbage.
func (m *Machine) Allocate(byteCount int) {
	m.budget -= byteCount >> 3
	if m.allocated += byteCount; m.allocated > m.threshold {
		m.checkMemory(byteCount)
	}
}

// AddExternalMemory counts byteCount bytes that remain allocated outside of the machine until the run ends.
func (m *Machine) AddExternalMemory(byteCount int) {
	m.Allocate(byteCount)
	m.external += byteCount
}

// HoldMemory counts a buffer of byteCount bytes as reachable while its owner calls Lua code.
// A negative byteCount releases it, as does an error that unwinds the owner.
func (m *Machine) HoldMemory(byteCount int) { m.held += byteCount }

func (m *Machine) checkMemory(requested int) {
	limit := m.config.MaxMemory
	if requested > min(limit, maxStringLength) {
		panic(stop{ErrMemoryLimit})
	}
	if m.isPooling {
		m.pools, m.threshold = pools{}, limit
	}
	if m.allocated <= m.threshold {
		return
	}
	m.MeasureMemory()
	if m.allocated += requested; m.allocated > limit {
		panic(stop{ErrMemoryLimit})
	}
	m.threshold = max(limit, m.allocated+limit/8) // the margin keeps the cost of measuring linear
}

// GetAllocatedBytes returns the bytes in use, including garbage since the last measurement.
func (m *Machine) GetAllocatedBytes() int { return m.allocated }

// MeasureMemory subtracts the garbage from the count of allocated bytes.
func (m *Machine) MeasureMemory() {
	w := m.newHeapWalker()
	for _, v := range m.Pairs(m.Globals) {
		w.visit(v)
	}
	w.visit(m.main.Value())
	w.visit(m.current.Value())
	if m.heap != nil {
		w.visitAll(m.heap.roots)
	}
	m.allocated = w.walk(math.MaxInt) + m.external + m.held
}

func (m *Machine) newHeapWalker() *heapWalker {
	m.epoch++
	return &heapWalker{Machine: m, strings: map[*byte]struct{}{}}
}

// walk returns the size of all that the visited values reference, or a partial sum above maxSize.
func (w *heapWalker) walk(maxSize int) int {
	for len(w.pending) > 0 {
		if w.total > maxSize {
			return w.total
		}
		v := w.pending[len(w.pending)-1]
		w.pending = w.pending[:len(w.pending)-1]
		switch v.Kind() {
		case KindTable:
			w.scanTable(v.Table())
		case KindFunction:
			w.scanFunction(v.Function())
		default:
			w.scanThread(v.Thread())
		}
	}
	for _, key := range w.deletedKeys {
		if !w.isMarked(*key) {
			*key = tombstone
		}
	}
	return w.total
}

// A heapWalker sums the sizes of reachable objects, without recursion.
type heapWalker struct {
	*Machine
	total        int
	pending      []Value
	strings      map[*byte]struct{}
	deletedKeys  []*Value
	setsBarriers bool // see Heap
}

func (w *heapWalker) isMarked(v Value) bool {
	if v.IsString() {
		_, found := w.strings[v.getStringData()]
		return found
	}
	if f := v.Function(); f != nil && f.IsNative() && f.id == 0 {
		return true // all machines share it
	}
	return v.getHeader().mark == w.epoch
}

func isShared(v Value) bool { return len(v.Text()) >= minSharedLength || v.getHeader() != nil }

func (w *heapWalker) visit(v Value) {
	w.AddWork(2)
	switch {
	case !isShared(v):
		w.total += len(v.Text())
	case w.isMarked(v):
	case v.IsString():
		w.AddWork(32)
		w.strings[v.getStringData()] = struct{}{}
		w.total += len(v.Text())
	default:
		w.AddWork(16)
		v.getHeader().mark = w.epoch
		w.pending = append(w.pending, v)
	}
}

func (w *heapWalker) visitAll(values []Value) {
	for _, v := range values {
		w.visit(v)
	}
}

func (w *heapWalker) scanTable(t *Table) {
	if t.frozen {
		return
	}
	w.total += tableBytes + len(t.array)*valueBytes + len(t.nodes)*nodeBytes
	t.hasBarrier = t.hasBarrier || w.setsBarriers
	if t.metatable != nil {
		w.visit(t.metatable.Value())
	}
	w.visitAll(t.array)
	for i := range t.nodes {
		if n := &t.nodes[i]; n.value.IsNil() && isShared(n.key) {
			w.deletedKeys = append(w.deletedKeys, &n.key)
		} else {
			w.visit(n.key)
			w.visit(n.value)
		}
	}
}

func (w *heapWalker) scanFunction(f *Function) {
	w.total += functionBytes + 8*len(f.upvalues)
	if f.prototype == nil {
		w.total += nativeBytes
	} else if chunk := f.prototype.Chunk; chunk.mark != w.epoch {
		chunk.mark = w.epoch
		w.total += chunk.Size
	}
	for _, u := range f.upvalues {
		if u.mark == w.epoch {
			continue
		}
		u.mark, u.hasBarrier = w.epoch, u.hasBarrier || w.setsBarriers
		w.total += upvalueBytes
		if w.visit(*u.slot); u.thread != nil {
			w.visit(u.thread.Value())
		}
	}
}

func (w *heapWalker) scanThread(t *Thread) {
	w.total += threadBytes + cap(t.stack)*valueBytes + cap(t.frames)*frameBytes
	end := t.top
	if len(t.frames) > 0 {
		end = max(end, t.getFrame().getEnd())
	}
	clear(t.stack[end:]) // stale values, which Go's collector would keep
	clear(t.frames[len(t.frames):cap(t.frames)])
	w.visitAll(t.stack[:end])
}
