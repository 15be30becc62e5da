package engine

import "sluice/wire/link"

// A neighbourDetector finds out whether databases share the shard through different links.
// Only then does a proxy's worker not know by itself that it must throttle a flood.
type neighbourDetector struct {
	lastOrigin   *Origin
	lastDatabase int
	sharedUntil  int64 // by the engine's clock
}

func (d *neighbourDetector) noteRequest(origin *Origin, db int, now int64) {
	if origin != d.lastOrigin {
		if db != d.lastDatabase && d.lastOrigin != nil {
			d.sharedUntil = now + int64(link.NeighbourTimeout)
		}
		d.lastOrigin = origin
	}
	d.lastDatabase = db
}

// IsShared reports whether pongs are to have link.FlagShared. It may be called while the engine is busy.
func (e *Engine) IsShared() bool { return e.clock.now < e.neighbours.sharedUntil }
