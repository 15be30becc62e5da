package virtual

import "time"

// An action is what an event does.
type action struct {
	run  func()
	path *path // of a packet, which may drop it; otherwise nil
}

// An eventQueue is a binary heap. It is where the simulator spends most of its own time, so
// unlike container/heap it allocates nothing, and the entries that it moves hold no pointers.
type eventQueue struct {
	heap        []event
	actions     []action
	freeIndexes []int32 // of actions
}

type event struct {
	at          time.Duration
	order       int32
	actionIndex int32
}

func (e event) precedes(other event) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

func (q *eventQueue) push(at time.Duration, order int, a action) {
	e := event{at, int32(order), int32(len(q.actions))}
	if count := len(q.freeIndexes); count > 0 {
		e.actionIndex, q.freeIndexes = q.freeIndexes[count-1], q.freeIndexes[:count-1]
		q.actions[e.actionIndex] = a
	} else {
		q.actions = append(q.actions, a)
	}
	q.heap = append(q.heap, e)
	heap, i := q.heap, len(q.heap)-1
	for ; i > 0 && e.precedes(heap[(i-1)/2]); i = (i - 1) / 2 {
		heap[i] = heap[(i-1)/2]
	}
	heap[i] = e
}

func (q *eventQueue) pop() (time.Duration, action) {
	heap, count := q.heap, len(q.heap)-1
	first, last, i := heap[0], heap[count], 0
	for child := 1; child < count; i, child = child, 2*child+1 {
		if child+1 < count && heap[child+1].precedes(heap[child]) {
			child++
		}
		if !heap[child].precedes(last) {
			break
		}
		heap[i] = heap[child]
	}
	heap[i] = last
	q.heap, q.freeIndexes = q.heap[:count], append(q.freeIndexes, first.actionIndex)
	return first.at, q.actions[first.actionIndex]
}
