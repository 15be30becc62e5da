package node

import (
	"sluice/router/slot"
	"sluice/shardd/migration"
)

// moveHost is the node as migration sees it.
type moveHost struct{ *Node }

func (h moveHost) BeginExport(move *slot.Move) (migration.Export, error) {
	export, err := h.engine.BeginExport(move)
	if err != nil {
		return nil, err
	}
	return export, nil
}

func (h moveHost) BeginImport(move uint64) error { return h.engine.BeginImport(move) }

func (h moveHost) Import(move uint64, records []byte) error { return h.engine.Import(move, records) }

func (h moveHost) CountLeases(slots *slot.Set) int { return h.sessions.CountLeases(slots) }

func (h moveHost) Sync(done func()) { h.log.sync(done) }

func (h moveHost) Backlog() int { return h.log.backlog() }

func (h moveHost) UpdateMap(change func(*slot.Map) error, done func(error)) {
	h.membership.updateAsPrimary(change, done)
}
