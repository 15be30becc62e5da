package vm

// minMeasuredGrowth is the least allocation after which a heap is measured again.
const minMeasuredGrowth = 16 << 10

// A Heap holds objects that outlive runs.
//
// A run takes objects and strings from memory that Reset reuses, so none of them may become
// reachable from a heap. The objects of a sealed heap have a write barrier: the first
// write to one hands that memory to Go's collector, and later runs in that heap do not use it.
type Heap struct {
	roots      []Value
	isMutable  bool // runs in it reuse no memory
	lastID     uint32
	size       int // reachable bytes at the last measurement
	arenaBytes int // of the arena that its strings may keep alive
	growth     int // bytes allocated since the last measurement, including garbage
}

// NewHeap returns an empty, mutable heap.
func NewHeap() *Heap { return &Heap{isMutable: true} }

// AddRoot keeps v and all that it references. h must not have been sealed.
func (h *Heap) AddRoot(v Value) { h.roots = append(h.roots, v) }

// IsModified reports whether a run has stored a value in h since Seal, other than a number in an upvalue.
func (h *Heap) IsModified() bool { return h.isMutable }

// GetSize returns the bytes of h at its last measurement.
func (h *Heap) GetSize() int { return h.size + h.arenaBytes }

// NeedsMeasurement reports whether h may have doubled, which keeps the cost of measuring linear.
func (h *Heap) NeedsMeasurement() bool { return h.growth > max(h.size, minMeasuredGrowth) }

// Seal is MeasureHeap, and also enables the write barrier. h must contain no coroutine, whose stack has none.
func (m *Machine) Seal(h *Heap, maxSize int) {
	h.isMutable = false
	m.MeasureHeap(h, maxSize)
}

// MeasureHeap updates the size of h between runs. It stops counting above maxSize.
func (m *Machine) MeasureHeap(h *Heap, maxSize int) {
	w := m.newHeapWalker()
	w.setsBarriers = !h.isMutable
	w.visitAll(h.roots)
	h.size, h.growth = w.walk(maxSize), 0
}

func (m *Machine) enterHeap(h *Heap) {
	if m.heap, m.lastID = h, max(m.lastID, h.lastID); h.isMutable {
		m.disableReuse()
	}
}

func (m *Machine) disableReuse() {
	m.isPooling, m.bypassesArena, m.threshold = false, true, max(m.threshold, m.config.MaxMemory)
}

// triggerBarrier is called before a write to an object whose hasBarrier is set.
func (m *Machine) triggerBarrier(hasBarrier *bool) {
	if *hasBarrier = false; !m.heap.isMutable {
		m.heap.isMutable, m.heap.arenaBytes = true, cap(m.arena)
		m.pools, m.arena = pools{}, nil
		m.disableReuse()
	}
}

func (m *Machine) leaveHeap() {
	if h := m.heap; h.isMutable {
		m.main.closeUpvalues(0) // an error leaves them open
		h.lastID, h.growth = m.lastID, h.growth+max(m.allocated-m.external, 0)
	}
	m.heap, m.bypassesArena = nil, false
}

// ReplaceCode gives p and its children the code of other, which was compiled from the same source
// with other globals. Existing closures of p remain valid, since both capture the same variables.
func (p *Prototype) ReplaceCode(other *Prototype) {
	children := p.Children
	for i, child := range children {
		child.ReplaceCode(other.Children[i])
	}
	*p = *other
	p.Children = children
}
