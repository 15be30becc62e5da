package replication

import (
	"errors"
	"time"

	"sluice/router/slot"
)

// A mapUpdater makes one change of the map at a time, and pauses between attempts.
type mapUpdater struct {
	inFlight bool
	// hasRun says that etcd has let the last attempt read the map. If not, that attempt
	// has sent no change. It is set on any goroutine, and read only while none is in flight.
	hasRun        bool
	nextAttemptAt time.Duration
	nextWarningAt time.Duration
}

func (u *mapUpdater) isReady(m *Member) bool { return !u.inFlight && m.clock.Now() >= u.nextAttemptAt }

// start changes the member's shard, unless a later term has begun. warning is logged if that fails.
func (u *mapUpdater) start(m *Member, term uint64, warning string, change func(*slot.Map, *slot.Shard) error) {
	const retryInterval, warningInterval = 100 * time.Millisecond, 10 * time.Second
	shardID := m.config.ShardID
	u.inFlight, u.hasRun = true, false
	m.config.Host.UpdateMap(func(next *slot.Map) error {
		u.hasRun = true
		shard := next.Shard(shardID)
		if shard == nil || shard.Term > term {
			return errSuperseded
		}
		return change(next, shard)
	}, func(err error) {
		now := m.clock.Now()
		if u.inFlight = false; err != nil {
			u.nextAttemptAt = now + retryInterval
		}
		if err != nil && !errors.Is(err, errSuperseded) && now >= u.nextWarningAt {
			u.nextWarningAt = now + warningInterval
			m.config.Log.Warn(warning, "err", err)
		}
		m.config.Loop.ArmFlush()
	})
}

var errSuperseded = errors.New("the shard's entry in the slot map was changed concurrently")
