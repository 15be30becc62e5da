package stream

import (
	"container/list"
	"iter"
	"sort"
)

// DefaultIdempotencySettings are Redis's.
var DefaultIdempotencySettings = IdempotencySettings{Seconds: 100, Size: 100}

// The limits of IdempotencySettings, which are Redis's.
const (
	MaxIdempotencySeconds = 86400
	MaxIdempotencySize    = 10000
)

// Estimates of memory, besides the names.
const (
	producerCost = 400
	receiptCost  = 96
)

// IdempotencySettings say how long a stream remembers each producer's messages, and how many.
type IdempotencySettings struct{ Seconds, Size int64 }

// IsValid checks the limits.
func (s IdempotencySettings) IsValid() bool {
	return s.Seconds >= 1 && s.Seconds <= MaxIdempotencySeconds && s.Size >= 1 && s.Size <= MaxIdempotencySize
}

// Idempotency maps the recent message IDs of each producer to the entries that they added.
// It forgets only within Find, so that a replay forgets at the same points.
type Idempotency struct {
	Settings                   IdempotencySettings
	AddedCount, DuplicateCount int64

	stream    *Stream
	byName    map[string]*list.Element
	producers list.List // of *producer, least recently recorded first
}

// A Receipt is the entry that a producer's message added.
type Receipt struct {
	MessageID string
	EntryID   ID
}

type producer struct {
	name        string
	receipts    []Receipt // oldest first; never overwritten, so encoders share it
	byMessageID map[string]ID
}

// Idempotency returns nil unless EnableIdempotency was called.
func (s *Stream) Idempotency() *Idempotency { return s.idempotency }

// EnableIdempotency returns the stream's Idempotency, which starts with the default settings.
func (s *Stream) EnableIdempotency() *Idempotency {
	if s.idempotency == nil {
		s.idempotency = &Idempotency{Settings: DefaultIdempotencySettings, stream: s, byName: map[string]*list.Element{}}
		s.size += producerCost
	}
	return s.idempotency
}

// Configure forgets every receipt if the settings change.
func (x *Idempotency) Configure(settings IdempotencySettings) {
	for settings != x.Settings && x.producers.Len() > 0 {
		x.deleteProducer(x.producers.Front())
	}
	x.Settings = settings
}

func (x *Idempotency) hasExpired(r Receipt, now int64) bool {
	return r.EntryID.Ms <= uint64(max(now-1000*x.Settings.Seconds, 0))
}

// CountReceipts counts the receipts that have not expired by now, and their producers.
func (x *Idempotency) CountReceipts(now int64) (producerCount, receiptCount int) {
	for element := x.producers.Front(); element != nil; element = element.Next() {
		receipts := element.Value.(*producer).receipts
		if count := len(receipts) - sort.Search(len(receipts), func(i int) bool { return !x.hasExpired(receipts[i], now) }); count > 0 {
			producerCount, receiptCount = producerCount+1, receiptCount+count
		}
	}
	return producerCount, receiptCount
}

// Find returns the entry of a producer's message, unless its receipt has expired by now.
func (x *Idempotency) Find(producerName, messageID []byte, now int64) (id ID, found bool) {
	const producersPerCall = 2 // more than a call of Record adds
	for range producersPerCall {
		if oldest := x.producers.Front(); oldest != nil {
			if receipts := oldest.Value.(*producer).receipts; x.hasExpired(receipts[len(receipts)-1], now) {
				x.deleteProducer(oldest)
			}
		}
	}
	element := x.byName[string(producerName)]
	if element == nil {
		return id, false
	}
	p := element.Value.(*producer)
	for len(p.receipts) > 0 && x.hasExpired(p.receipts[0], now) {
		x.deleteOldestReceipt(p)
	}
	if id, found = p.byMessageID[string(messageID)]; len(p.receipts) == 0 {
		x.deleteProducer(element)
	}
	return id, found
}

// Record remembers a message, and reports false if the producer has a receipt for it already.
func (x *Idempotency) Record(producerName []byte, r Receipt) bool {
	element := x.byName[string(producerName)]
	if element == nil {
		name := string(producerName)
		element = x.producers.PushBack(&producer{name: name, byMessageID: map[string]ID{}})
		x.byName[name] = element
		x.stream.size += producerCost + len(name)
	}
	p := element.Value.(*producer)
	if _, found := p.byMessageID[r.MessageID]; found {
		return false
	}
	x.producers.MoveToBack(element)
	p.receipts, p.byMessageID[r.MessageID] = append(p.receipts, r), r.EntryID
	x.stream.size += receiptCost + len(r.MessageID)
	if int64(len(p.receipts)) > x.Settings.Size {
		x.deleteOldestReceipt(p)
	}
	return true
}

func (x *Idempotency) deleteOldestReceipt(p *producer) {
	delete(p.byMessageID, p.receipts[0].MessageID)
	x.stream.size -= receiptCost + len(p.receipts[0].MessageID)
	p.receipts = p.receipts[1:]
}

func (x *Idempotency) deleteProducer(element *list.Element) {
	p := x.producers.Remove(element).(*producer)
	for _, r := range p.receipts {
		x.stream.size -= receiptCost + len(r.MessageID)
	}
	delete(x.byName, p.name)
	x.stream.size -= producerCost + len(p.name)
}

// CountProducers returns the number of producers, each of which has a receipt.
func (x *Idempotency) CountProducers() int { return x.producers.Len() }

// Producers yields each producer's name and receipts. Later changes leave those slices intact.
func (x *Idempotency) Producers() iter.Seq2[string, []Receipt] {
	return func(yield func(string, []Receipt) bool) {
		for element := x.producers.Front(); element != nil; element = element.Next() {
			if p := element.Value.(*producer); !yield(p.name, p.receipts) {
				return
			}
		}
	}
}

func (x *Idempotency) cloneInto(s *Stream) {
	clone := s.EnableIdempotency()
	clone.Settings, clone.AddedCount, clone.DuplicateCount = x.Settings, x.AddedCount, x.DuplicateCount
	for name, receipts := range x.Producers() {
		for _, r := range receipts {
			clone.Record([]byte(name), r)
		}
	}
}
