package engine

import "sluice/router/command"

const (
	headroomDivisor = 4 // the headroom is this fraction of the limit
	trackingDivisor = 8 // removals earn credits from this fraction below the limit

	diskHeadroom = 8 << 20 // in bytes of data; a part of the space that a full disk still has

	// A writer other than a consumer may hold this fraction of the unused headroom.
	// A consumer may hold as much as is unused.
	otherWriterDivisor = 4

	creditsPerRemoval = 8 // a plain enqueue costs as many, any other write 1
	maxCredits        = 1024
	largeWriteSize    = 512 // in bytes of arguments; separates payloads from bookkeeping
	maxShortLength    = 64  // in elements; separates a worker's record from a backlog

	maxAccounts             = 256 // of one headroom
	maxClientsPerGeneration = 16384
)

// A headroom decides which writes run past a memory limit. Producers are refused
// there, and consumers, who also write, may use a further quarter of the limit.
// Each database has one, and the disk another.
//
// A consumer's write cannot always be told from a producer's: Celery stores each
// popped job with ZADD and HSET on another connection. So each shape of request
// has an account, and may hold only a fraction of the headroom that is still
// unused (the dynamic thresholds of shared packet buffers). A producer exhausts
// the account of its own shape, however many connections it opens, and some
// headroom always remains for the other shapes.
type headroom struct {
	level    memoryLevel
	base     int64  // where the headroom starts: the limit, or the end of the write that crossed it
	size     int64  // of the headroom
	used     int64  // as last observed
	crossing uint32 // numbers the openings of all headrooms

	accounts map[writeShape]*account // opened since the limit was crossed
	overflow account                 // shared by the shapes past maxAccounts
}

// A clientTracker remembers which clients are consumers.
type clientTracker struct {
	current uint64 // whose request is being run

	// A disk fills without warning, so the last client to remove an element is kept for each remainder of its id.
	recentConsumers [1024]uint64

	// Two generations, so that idle and closed clients are forgotten.
	states, olderStates map[uint64]clientState
}

type memoryLevel uint8

const (
	levelUnknown memoryLevel = iota // before the first request
	levelNormal
	levelNearLimit
	levelFull
)

// A writeShape identifies the requests that one piece of a client's code sends.
type writeShape struct {
	code       uint64 // a hash of the set of commands, or of the script and its argument count
	database   int
	firstID    int      // of the first command that adds data
	target     keyState // of that command's key
	isLarge    bool
	isConsumer bool
}

type keyState uint8

const (
	keyMissing keyState = iota
	keyShort
	keyLong
)

// An account estimates how much of the headroom one shape holds.
type account struct {
	baseline  int64 // the lowest memory use that the shape has seen
	added     int64 // bytes, less those that its own requests freed
	exhausted bool  // until memory use is back at baseline
}

type clientState struct {
	credits    int32  // earned by removing elements
	refusedAt  uint32 // the headroom's crossing at which it was last refused as a producer
	isConsumer bool   // it has tried to remove an element
}

// noteChange stands in for recordCommand while nothing is tracked.
func (t *clientTracker) noteChange(cmd *command.Command) {
	if commandRoles[cmd.ID] == roleRemove {
		t.recentConsumers[t.current%uint64(len(t.recentConsumers))] = t.current
	}
}

// recordCommand notes a command that has run, and whether it changed data.
func (t *clientTracker) recordCommand(cmd *command.Command, changed bool) {
	if commandRoles[cmd.ID] == roleRemove {
		state := t.getState()
		if state.isConsumer = true; changed {
			state.credits = min(state.credits+creditsPerRemoval, maxCredits)
		}
		t.setState(state)
	}
}

// admit returns the account of a write that may run past the limit, or else nil.
func (h *headroom) admit(w *write, clients *clientTracker) *account {
	state := clients.getState()
	isConsumer := w.roles&roleRemove != 0
	switch {
	case isConsumer:
	case state.credits > 0:
		cost := int32(1)
		if w.roles&rolePush != 0 && w.isEnqueue() {
			cost = creditsPerRemoval
		}
		isConsumer, state.credits = true, max(0, state.credits-cost)
		clients.setState(state)
	case w.isEnqueue():
		state.refusedAt = h.crossing
		clients.setState(state)
		return nil
	case state.refusedAt == h.crossing && !state.isConsumer && !w.isAtomic && w.roles == roleUpdate:
		return nil // a known producer gets Redis's behaviour
	}
	w.isLarge, w.isConsumer = w.size >= largeWriteSize, isConsumer
	a := h.openAccount(w.writeShape)
	share := h.base + h.size - h.used
	if !isConsumer {
		share /= otherWriterDivisor
	}
	// What a shape added may have been freed by another, but it holds no more than memory use has risen.
	if a.exhausted || min(a.added, h.used-a.baseline)+w.size > share {
		a.exhausted = !isConsumer // or a producer would take all that consumers free, and the backlog would stay
		return nil
	}
	return a
}

func (h *headroom) openAccount(shape writeShape) *account {
	a := h.accounts[shape]
	switch {
	case a != nil:
	case len(h.accounts) >= maxAccounts:
		a = &h.overflow
	default:
		if h.accounts == nil {
			h.accounts = map[writeShape]*account{}
		}
		a = &account{baseline: h.used}
		h.accounts[shape] = a
	}
	if h.used <= a.baseline {
		*a = account{baseline: h.used}
	}
	return a
}

func (t *clientTracker) getState() clientState {
	state, found := t.states[t.current]
	if !found {
		state = t.olderStates[t.current]
	}
	if recent := &t.recentConsumers[t.current%uint64(len(t.recentConsumers))]; *recent == t.current && t.current != 0 {
		*recent, state.isConsumer, state.credits = 0, true, max(state.credits, creditsPerRemoval)
		t.setState(state)
	}
	return state
}

func (t *clientTracker) setState(state clientState) {
	if t.states == nil || len(t.states) >= maxClientsPerGeneration {
		t.states, t.olderStates = map[uint64]clientState{}, t.states
	}
	t.states[t.current] = state
}
