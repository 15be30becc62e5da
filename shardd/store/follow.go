package store

import "sluice/router/slot"

// SetFollowDeadlines suspends expiry and eviction in each database that follows a Redis, until its deadline in Unix
// milliseconds. The source replicates its own expirations, and its later commands may extend a key that is due here.
func (k *Keyspace) SetFollowDeadlines(deadlines *[slot.DatabaseCount]int64) {
	if *deadlines == k.followDeadlines {
		return
	}
	k.followDeadlines = *deadlines
	for id := range k.owned.All() {
		if k.Occupied(id) {
			k.reschedule(k.Slot(id))
		}
	}
}

func (k *Keyspace) isFollowing(db int) bool {
	return k.followDeadlines[db] != 0 && k.Now <= k.followDeadlines[db]
}

// IsFollowing reports whether the slot's database follows a Redis, so that none of its keys or fields expires.
func (s *Slot) IsFollowing() bool { return s.keyspace.isFollowing(s.ID.Database()) }
