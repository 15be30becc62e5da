package engine

import (
	"maps"

	"sluice/router/slot"
	"sluice/shardd/script"
)

// maxTenantScripts bounds what is remembered after a tenant's SCRIPT FLUSH. Beyond it, the flush is forgotten.
const maxTenantScripts = 1024

// tenantScripts is SCRIPT FLUSH for a tenant. The cache is shared, so its scripts stay, and the shard
// of the tenant's database hides those that the tenant has not loaded since. This is not journaled:
// after a restart or a move all scripts are visible again, which no client can be harmed by.
type tenantScripts struct {
	engine           *Engine
	loadedSinceFlush map[slot.ID]map[script.Digest]bool
}

// getHomeSlot returns the slot of the only database of the request's user, or else one of database 0.
func (t *tenantScripts) getHomeSlot() slot.ID {
	return slot.ForDatabase(int(t.engine.access.getUser().HomeDatabase))
}

// flush runs SLUICE FLUSHSCRIPTS.
func (t *tenantScripts) flush() error {
	if id := t.getHomeSlot(); id.Database() > 0 && t.engine.slots.state[id] == owned {
		t.loadedSinceFlush[id] = map[script.Digest]bool{}
	}
	t.engine.executor.OK()
	return nil
}

func (t *tenantScripts) isHidden(digest script.Digest) bool {
	if len(t.loadedSinceFlush) == 0 {
		return false
	}
	loaded, hasFlushed := t.loadedSinceFlush[t.getHomeSlot()]
	return hasFlushed && !loaded[digest]
}

func (t *tenantScripts) noteLoaded(digest script.Digest) {
	if !t.isHidden(digest) {
		return
	}
	id := t.getHomeSlot()
	if t.loadedSinceFlush[id][digest] = true; len(t.loadedSinceFlush[id]) > maxTenantScripts {
		delete(t.loadedSinceFlush, id)
	}
}

// forgetFlushes is for slots that change their state.
func (t *tenantScripts) forgetFlushes(slots *slot.Set) {
	maps.DeleteFunc(t.loadedSinceFlush, func(id slot.ID, _ map[script.Digest]bool) bool { return slots.Has(id) })
}
