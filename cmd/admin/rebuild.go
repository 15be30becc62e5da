package admin

import (
	"errors"
	"fmt"
	"slices"

	"sluice/router/slot"
	"sluice/wire/link"
)

// A claim is what one shard remembers of a lost map.
type claim struct {
	cluster  string
	shard    slot.Shard
	seen     uint64 // the epoch of its last map
	slots    []link.SlotStats
	settings slot.Settings
}

// rebuild gives each slot to the shard that got it last. It fails rather than leave a slot out.
func rebuild(claims []claim, minEpoch uint64) (*slot.Map, error) {
	first := slices.IndexFunc(claims, func(c claim) bool { return len(c.slots) > 0 })
	if first < 0 {
		return nil, errors.New("no running shard holds slots: start them all first, or for a new cluster run `sluice init`")
	}
	m := &slot.Map{Cluster: claims[first].cluster}
	var owned slot.Set
	var owner [slot.Count]int
	var since [slot.Count]uint64
	for _, c := range claims {
		if c.cluster != m.Cluster && len(c.slots) > 0 {
			return nil, fmt.Errorf("shards %s and %s belong to different clusters: stop the one that is not of this cluster", claims[first].shard.ID, c.shard.ID)
		} else if c.cluster != m.Cluster {
			continue
		}
		m.Epoch = max(m.Epoch, c.seen, c.settings.Epoch)
		if c.settings.Epoch > m.Settings.Epoch {
			m.Settings = c.settings
		}
		for _, held := range c.slots {
			slotID := slot.ID(held.Slot)
			if slotID >= slot.Count {
				return nil, fmt.Errorf("shard %s claims slot %d, which does not exist", c.shard.ID, slotID)
			}
			if !owned.Has(slotID) || held.Epoch > since[slotID] {
				owned.Add(slotID)
				owner[slotID], since[slotID] = len(m.Shards), held.Epoch
			}
			m.Epoch = max(m.Epoch, held.Epoch)
		}
		m.Shards = append(m.Shards, c.shard)
	}
	var missing slot.Set
	for slotID := range slot.ID(slot.Count) {
		if owned.Has(slotID) {
			m.Shards[owner[slotID]].Slots.Add(slotID)
		} else {
			missing.Add(slotID)
		}
	}
	if missing.Len() > 0 {
		return nil, fmt.Errorf("no running shard holds %s: start every shard, then try again", describe(&missing))
	}
	m.Epoch = max(m.Epoch+epochGap, minEpoch)
	m.Settings.Epoch = m.Epoch // so they replace those of a running proxy, which a backup may lack
	return m, nil
}
