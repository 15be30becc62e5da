package engine

import (
	"encoding/json"
	"fmt"
	"slices"

	"sluice/router/slot"
	"sluice/shardd/record"
	"sluice/wire/link"
)

// slotState is what a shard holds of a slot. The numbers are stored.
type slotState uint8

const (
	absent   slotState = iota
	owned              // served
	frozen             // sent to another shard; kept, unchanged, until the move's outcome is certain
	incoming           // being received from another shard
	slotStateCount
)

// ownership is the shard's journaled view of its slots, and the map it last saw.
type ownership struct {
	engine *Engine
	state  [slot.Count]slotState
	epoch  [slot.Count]uint64 // owned or absent: of the map that said so; otherwise the move's id

	holds []*slot.Set // see HoldRequests

	current   *slot.Map
	changedAt uint64 // the epoch at which the shard last gained or lost slots
	undecided bool   // some slots are frozen, and the map still gives them to this shard

	lastChangeEpoch uint64 // the highest of any journaled change
	lacksMap        bool   // see Engine.ServeJournaledSlots
}

// slotChange is the body of a record.Slots.
type slotChange struct {
	Slots slot.Set  `json:"slots"`
	State slotState `json:"state"`
	Epoch uint64    `json:"epoch"`
}

// settledAt reports whether the shard serves just the slots that the map of an epoch gave it.
func (o *ownership) settledAt(epoch uint64) bool {
	if o.current == nil {
		return o.lacksMap && !o.undecided && o.lastChangeEpoch <= epoch
	}
	return !o.undecided && o.changedAt <= epoch && epoch <= o.current.Epoch
}

// ServeJournaledSlots serves the slots that the journal calls owned, until SetMap. Those that were being moved wait for it.
func (e *Engine) ServeJournaledSlots() {
	o := &e.slots
	o.lacksMap, o.undecided = true, e.Importing() || slices.Contains(o.state[:], frozen)
}

// admit sets the executor's slot, and reports whether a request may run now. If not, it has been refused.
func (o *ownership) admit(origin *Origin, f *link.Frame) bool {
	x := &o.engine.executor
	switch x.slotID = slot.ID(f.Slot); {
	case f.Kind == link.KindShard || f.Kind == link.KindCheck:
		x.slotID = noSlot
		return true
	case f.Kind == link.KindAllSlots:
		if x.slotID = 0; origin.Local && !o.undecided || o.settledAt(uint64(f.Epoch)) {
			return true
		}
	case x.export.throttles(x.slotID), len(o.holds) > 0 && o.isHeld(x.slotID):
	case x.slotID == noSlot || o.state[x.slotID] == owned:
		return true
	default:
		o.engine.Refuse(origin, f)
		return false
	}
	origin.Peer.Refuse(&link.Frame{Kind: link.KindRetry, Slot: f.Slot, ID: f.ID, Client: f.Client, Reason: link.RetryBusy})
	return false
}

// takesRequeues reports whether a requeue on a slot would reach its next owner.
func (o *ownership) takesRequeues(id slot.ID) bool {
	export := o.engine.executor.export
	return o.state[id] == owned || o.state[id] == frozen && export != nil && !export.sealed && export.slots.Has(id)
}

// Importing reports whether any slot is being received.
func (e *Engine) Importing() bool { return slices.Contains(e.slots.state[:], incoming) }

// NextOwned returns the first hash slot from one on that is served here, or else slot.HashCount.
func (e *Engine) NextOwned(slotID slot.ID) slot.ID {
	for slotID < slot.HashCount && e.slots.state[slotID] != owned {
		slotID++
	}
	return slotID
}

// SetMap brings the slots into line with a map. What it does depends only on
// the map and the slots' journaled states, so it is right after any crash.
// An error means that the data directory and the map contradict each other.
func (e *Engine) SetMap(m *slot.Map) error {
	o := &e.slots
	if o.current != nil && m.Epoch <= o.current.Epoch {
		return nil
	}
	var mine, adopt, unfreeze, drop, strays, missing slot.Set
	if me := m.Shard(e.config.ShardID); me != nil {
		mine = me.Slots
	}
	hasSameSlots := o.isAssigned(&mine)
	if hasSameSlots && len(m.Moves)+len(o.current.Moves) == 0 { // so no slot is frozen or incoming
		o.current = m
		e.adoptSettings(m.Settings)
		return nil
	}
	blank := o.state == [slot.Count]slotState{}
	o.undecided = false
	for id := range slot.ID(slot.Count) {
		state, isMine := o.state[id], mine.Has(id)
		moving := (state == frozen || state == incoming) && m.Move(o.epoch[id]) != nil
		switch {
		case state == owned && !isMine:
			strays.Add(id)
		case state == absent && isMine && !blank:
			missing.Add(id)
		case (state == absent || state == incoming) && isMine:
			adopt.Add(id)
		case state == frozen && isMine && moving:
			o.undecided = true
		case state == frozen && isMine:
			unfreeze.Add(id)
		case (state == frozen || state == incoming) && !moving:
			drop.Add(id)
		}
	}
	if err := o.checkMismatch(m, &missing, &strays); err != nil {
		return err
	}
	if !hasSameSlots {
		o.changedAt = m.Epoch
	}
	o.current = m
	e.adoptSettings(m.Settings)
	for _, slots := range []*slot.Set{&adopt, &missing, &unfreeze} {
		o.change(slots, owned, m.Epoch)
	}
	o.change(&drop, absent, m.Epoch)
	o.change(&strays, absent, m.Epoch)
	e.waiters.redirect(&mine)
	if unfreeze.Len() > 0 {
		e.waiters.MarkAllReady()
		e.waiters.serve()
	}
	return nil
}

// isAssigned reports whether the last map gave the shard exactly these slots.
func (o *ownership) isAssigned(slots *slot.Set) bool {
	if o.current == nil {
		return false
	}
	shard := o.current.Shard(o.engine.config.ShardID)
	return shard != nil && shard.Slots == *slots
}

// checkMismatch decides whether a shard may go on that lacks slots which the map gives
// it, or holds those of other shards. It may after a restore, or if the map accepts the loss.
func (o *ownership) checkMismatch(m *slot.Map, missing, strays *slot.Set) error {
	config := &o.engine.config
	if !config.Durable || missing.Len()+strays.Len() == 0 {
		return nil
	}
	lost, isAccepted := m.FindAcceptedLoss(config.ShardID)
	for id := range missing.All() {
		isAccepted = isAccepted && lost.Has(id)
	}
	if !isAccepted && (!config.IsRestored || o.current != nil) {
		return fmt.Errorf("the data directory does not fit the slot map: it lacks %d of this shard's slots and has %d of others'. "+
			"Is it a copy from before a move? To serve it all the same, run `sluice failover %s --accept-data-loss`",
			missing.Len(), strays.Len(), config.ShardID)
	}
	if missing.Len() > 0 {
		config.Log.Warn("the data directory lacks slots that this shard owns, which start empty", "slots", missing.Describe(slot.Count))
	}
	if strays.Len() > 0 {
		config.Log.Warn("the data directory holds slots that other shards own now, which are not restored", "slots", strays.Describe(slot.Count))
	}
	return nil
}

// makeRefusal returns KindMoved for a slot that the map gives to another shard, or else KindRetry.
func (o *ownership) makeRefusal(id slot.ID, request, client uint64) *link.Frame {
	answer := &link.Frame{Kind: link.KindRetry, Slot: uint16(id), ID: request, Client: client, Reason: link.RetryBusy}
	if o.current == nil || id >= slot.Count || o.state[id] == incoming {
		return answer
	}
	if owner := o.current.Owner(id); owner != nil && owner.ID != o.engine.config.ShardID {
		answer.Kind, answer.Epoch, answer.Body = link.KindMoved, int64(o.current.Epoch), []byte(owner.ID)
	}
	return answer
}

func (o *ownership) change(slots *slot.Set, state slotState, epoch uint64) {
	if slots.Len() > 0 {
		change := slotChange{*slots, state, epoch}
		o.engine.executor.record(change.record())
		if o.apply(&change); state != owned {
			o.engine.tracking.invalidateSlots(slots)
		}
	}
}

func (c *slotChange) record() *record.Record {
	body, _ := json.Marshal(c) // numbers cannot fail to encode
	return &record.Record{Type: record.Slots, Body: body}
}

func (o *ownership) apply(c *slotChange) {
	e := o.engine
	o.lastChangeEpoch = max(o.lastChangeEpoch, c.Epoch)
	for id := range c.Slots.All() {
		o.state[id], o.epoch[id] = c.State, c.Epoch
		e.keys.SetOwned(id, c.State == owned)
		if (c.State == absent || c.State == incoming) && e.keys.Occupied(id) {
			e.keys.Slot(id).Clear()
		}
	}
	e.scripts.tenants.forgetFlushes(&c.Slots)
	e.memory.applyDatabaseLimits(0)
	e.watches.tripAll(func(id slot.ID, _ []byte) bool { return c.Slots.Has(id) })
}

// listChanges returns the fewest changes that rebuild the slots' states.
func (o *ownership) listChanges() []*slotChange {
	type group struct {
		state slotState
		epoch uint64
	}
	changes := []*slotChange{{State: absent, Epoch: o.lastChangeEpoch}}
	var last *slotChange
	byGroup := map[group]*slotChange{}
	for id, state := range o.state {
		if state == absent {
			continue
		}
		if g := (group{state, o.epoch[id]}); last == nil || g != (group{last.State, last.Epoch}) { // most slots are like the one before
			if byGroup[g] == nil {
				byGroup[g] = &slotChange{State: state, Epoch: g.epoch}
				changes = append(changes, byGroup[g])
			}
			last = byGroup[g]
		}
		last.Slots.Add(slot.ID(id))
	}
	return changes
}
