package stream

import (
	"maps"
	"slices"
)

// A roster holds groups or consumers by name. Its zero value is empty.
type roster[T any] struct {
	byName map[string]*T

	// The order of the last listing. It follows a few changes, each of which moves all of it.
	names   []string
	sorted  []*T
	changes int
}

const followedChanges = 16

func (r *roster[T]) add(name string, member *T) {
	if r.byName == nil {
		r.byName = map[string]*T{}
	}
	r.byName[name] = member
	if i, ok := r.follow(name); ok {
		r.names, r.sorted = slices.Insert(r.names, i, name), slices.Insert(r.sorted, i, member)
	}
}

func (r *roster[T]) remove(name string) {
	delete(r.byName, name)
	if i, ok := r.follow(name); ok {
		r.names, r.sorted = slices.Delete(r.names, i, i+1), slices.Delete(r.sorted, i, i+1)
	}
}

// follow returns a name's place in the order, or gives the order up.
func (r *roster[T]) follow(name string) (i int, ok bool) {
	if r.changes++; r.sorted == nil || r.changes > followedChanges {
		r.names, r.sorted = nil, nil
		return 0, false
	}
	i, _ = slices.BinarySearch(r.names, name)
	return i, true
}

// inOrder returns a slice that is valid until the roster changes.
func (r *roster[T]) inOrder() []*T {
	if r.changes = 0; r.sorted == nil {
		r.names = slices.Sorted(maps.Keys(r.byName))
		for _, name := range r.names {
			r.sorted = append(r.sorted, r.byName[name])
		}
	}
	return r.sorted
}
