// Package queues reports on a shard's queues: their depths, ages, rates and consumers, and what their
// keys mean to the common job libraries. Depths and ages are read from the data. Rates and consumers
// are observed as commands run, in bounded memory, and are not stored.
package queues

import (
	"sluice/router/slot"
	"sluice/shardd/store/dict"
)

// A Monitor observes the commands on queues. The zero value is ready for use.
type Monitor struct {
	activities activityTable
	consumers  consumerTable
	last       lookup
	sampler    sampler
}

// A KeyID identifies a key, or a consumer group of a stream, by a hash. It is never 0.
type KeyID uint64

// MakeKeyID takes the key's dict.Hash.
func MakeKeyID(id slot.ID, keyHash uint64) KeyID {
	return KeyID(keyHash+uint64(id)*0x9e3779b97f4a7c15) | 1<<63
}

// WithGroup returns the id of a consumer group of the stream that has this id.
func (id KeyID) WithGroup(group []byte) KeyID { return KeyID(dict.Hash(group)+3*uint64(id)) | 1<<63 }

// An Access is a command's use of one key.
type Access struct {
	ID   KeyID
	Slot slot.ID
	Key  []byte // nil for a consumer group
	Now  int64  // Unix milliseconds
}

// RecordChange counts the elements that were added to and removed from a key, which now has depth elements.
func (m *Monitor) RecordChange(access *Access, pushCount, popCount, depth int) {
	const minBacklog = 16
	hasPriority := depth >= minBacklog
	if m.last.matches(access, hasPriority) {
		m.last.activity.add(pushCount, popCount)
	} else {
		m.count(access, hasPriority, pushCount, popCount)
	}
}

// RecordConsumer notes that a client has tried to take elements, and has got popCount of them.
func (m *Monitor) RecordConsumer(access *Access, client Client, popCount int) {
	if m.last.matches(access, true) {
		m.last.activity.add(0, popCount)
	} else {
		m.count(access, true, 0, popCount)
	}
	m.consumers.record(client, access.ID, toSecond(access.Now))
}

// A lookup is the last one in the activity table. It spares a run of commands on one key the others.
type lookup struct {
	id          KeyID
	time        int64
	hasPriority bool
	activity    *activity
}

func (l *lookup) matches(access *Access, hasPriority bool) bool {
	return l.id == access.ID && l.time == access.Now && (l.hasPriority || !hasPriority)
}

func (m *Monitor) count(access *Access, hasPriority bool, pushCount, popCount int) {
	weight := m.sampler.getWeight(access.ID, toSecond(access.Now))
	if weight == 0 {
		return
	}
	if a := m.activities.findOrAdd(access, hasPriority); a != nil {
		a.add(weight*pushCount, weight*popCount)
		m.last = lookup{access.ID, access.Now, hasPriority, a}
	}
}

// HasConsumers reports whether a client that is still connected has tried to take from a key.
func (m *Monitor) HasConsumers(id KeyID) bool { return m.consumers.countByKey[id] > 0 }

// RemoveClient forgets a client that has closed its connection.
func (m *Monitor) RemoveClient(clientID uint64) {
	if c := m.consumers.byClient[clientID]; c != nil {
		m.consumers.remove(c)
	}
}

// RemoveOrigin forgets the clients of an origin that has disconnected.
func (m *Monitor) RemoveOrigin(origin *Origin) {
	if origin.consumerCount == 0 {
		return
	}
	for _, c := range m.consumers.byClient {
		if c.Origin == origin {
			m.consumers.remove(c)
		}
	}
}

// A second is a Unix time. Differences are signed, because the clock may be set back.
type second uint32

func toSecond(unixMilli int64) second { return second(uint64(unixMilli) / 1000) }

func (s second) since(earlier second) int32 { return int32(s - earlier) }
