package upstream

import (
	"slices"

	"sluice/router/slot"
	"sluice/wire/link"
)

// NoSlot marks a request that any shard can run.
const NoSlot slot.ID = link.NoSlot

const blockSize = 128 // slots

// routes says which link leads to each slot.
type routes struct {
	slotMap *slot.Map
	links   []*Link // never modified in place, so it may change during a loop over it
	// generation grows when a slot changes owner. A pipeline lets its requests
	// of an older generation be answered before it sends more.
	generation uint32
	linkCount  uint // ever made
	// blocks has the owner of each run of blockSize slots that has only one.
	// Unlike owners, it stays in the processor's cache.
	blocks         [slot.Count/blockSize + 1]*Link
	owners         [slot.Count]*Link
	redirectEpochs map[slot.ID]uint64 // of the redirects that are newer than the map
}

// Map returns the map that SetMap was last given.
func (p *Pool) Map() *slot.Map { return p.slotMap }

// SetMap routes by m from now on.
func (p *Pool) SetMap(m *slot.Map) {
	hasSameOwners := p.redirectEpochs == nil &&
		slices.EqualFunc(p.slotMap.Shards, m.Shards, func(a, b slot.Shard) bool { return a.ID == b.ID && a.Slots == b.Slots })
	p.slotMap, p.redirectEpochs = m, nil
	for _, l := range p.links {
		l.mapped = false
	}
	for i := range m.Shards {
		shard := &m.Shards[i]
		l := p.findLink(shard.ID)
		if l == nil {
			l, hasSameOwners = newLink(p, shard.ID), false
			p.links = append(slices.Clip(p.links), l)
		}
		l.mapped = true
		l.setAddress(shard)
	}
	if !hasSameOwners { // they are the same after a failover, whose pause this would lengthen
		p.findOwners()
	}
	p.expireRequests()
	p.retryDelayed()
}

func (t *routes) findOwners() {
	owners := new([slot.Count]*Link)
	for i := range t.slotMap.Shards {
		shard := &t.slotMap.Shards[i]
		l := t.findLink(shard.ID)
		for id := range shard.Slots.All() {
			owners[id] = l
		}
	}
	if *owners != t.owners {
		t.owners = *owners
		t.generation++
		t.findBlocks()
	}
}

func (t *routes) findBlocks() {
	for id, l := range &t.owners {
		if block := &t.blocks[id/blockSize]; id%blockSize == 0 {
			*block = l
		} else if *block != l {
			*block = nil
		}
	}
}

func (t *routes) findLink(shardID string) *Link {
	if i := slices.IndexFunc(t.links, func(l *Link) bool { return l.shardID == shardID }); i >= 0 {
		return t.links[i]
	}
	return nil
}

// followRedirect believes a shard that knows of a move before the map has arrived.
// A shard that the map lacks has no address yet, so then the route stays.
func (t *routes) followRedirect(id slot.ID, shardID string, epoch uint64) {
	l := t.findLink(shardID)
	if l == nil || !l.mapped || id >= slot.Count || epoch <= max(t.slotMap.Epoch, t.redirectEpochs[id]) {
		return
	}
	if t.redirectEpochs == nil {
		t.redirectEpochs = map[slot.ID]uint64{}
	}
	t.redirectEpochs[id], t.owners[id], t.blocks[id/blockSize] = epoch, l, nil
	t.generation++
}

// Route returns the link for a slot, or nil if there is none for now.
func (t *routes) Route(id slot.ID) *Link {
	if id >= slot.Count {
		return t.chooseLink()
	}
	if l := t.blocks[id/blockSize]; l != nil {
		return l
	}
	return t.owners[id]
}

// chooseLink returns the same link for as long as its shard answers promptly.
func (t *routes) chooseLink() (fallback *Link) {
	for _, l := range t.links {
		switch {
		case !l.mapped || !l.IsAvailable():
		case l.IsPrompt():
			return l
		case fallback == nil:
			fallback = l
		}
	}
	return fallback
}

// ListLinks returns the links to the map's shards that keep accepts, or all if it is nil.
func (t *routes) ListLinks(keep func(*Link) bool) (links []*Link) {
	for _, l := range t.links {
		if l.mapped && (keep == nil || keep(l)) {
			links = append(links, l)
		}
	}
	return links
}

// ReachesAllSlots reports whether every slot has an available shard.
func (t *routes) ReachesAllSlots() bool {
	return !slices.ContainsFunc(t.owners[:], func(l *Link) bool { return l == nil || !l.IsAvailable() })
}

// ReachesAnySlot reports whether some slot has an available shard.
func (t *routes) ReachesAnySlot() bool {
	return slices.ContainsFunc(t.owners[:], func(l *Link) bool { return l != nil && l.IsAvailable() })
}

// SendToAll sends a frame that is not a request on every link that can send.
func (t *routes) SendToAll(f *link.Frame) {
	for _, l := range t.links {
		l.Send(f)
	}
}
