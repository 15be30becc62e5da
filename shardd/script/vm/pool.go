package vm

const (
	maxPooledObjects = 256 // of each type
	retainedUpvalues = 16
)

// A pool recycles the first objects of each run, so a short script allocates nothing.
type pool[T any] struct {
	objects   []*T
	usedCount int
}

// get returns a cleared object.
func (p *pool[T]) get(isPooling bool) *T {
	if !isPooling || p.usedCount == maxPooledObjects {
		return new(T)
	}
	if p.usedCount == len(p.objects) {
		p.objects = append(p.objects, new(T))
	}
	p.usedCount++
	return p.objects[p.usedCount-1]
}

// reclaim returns the objects in use, which the caller must clear.
func (p *pool[T]) reclaim() []*T {
	used := p.objects[:p.usedCount]
	p.usedCount = 0
	return used
}

type pools struct {
	isPooling bool
	tables    pool[Table]
	functions pool[Function]
	upvalues  pool[upvalue]
}

func (p *pools) reset() {
	for _, t := range p.tables.reclaim() {
		t.Clear()
	}
	for _, f := range p.functions.reclaim() {
		*f = Function{upvalues: clearSlice(f.upvalues, retainedUpvalues)}
	}
	for _, u := range p.upvalues.reclaim() {
		*u = upvalue{}
	}
}
