// Package pubsub holds one worker's subscriptions. Every shard is told how many
// subscribers each name has, and sends each message once; the worker fans it out.
// A subscriber that may have missed a message is told, so that it can be disconnected.
package pubsub

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"sluice/proxy/upstream"
	"sluice/wire/link"
)

// restartTimeout is how long a change of subscriptions waits for an absent shard.
const restartTimeout = 2 * time.Second

// A Sink is a subscriber's client. Its methods must not change subscriptions.
type Sink interface {
	OnMessage(m *Message)
	OnMessagesLost()
}

// A topic is a channel or pattern with its subscribers.
type topic struct {
	name          []byte
	subscriptions []*subscription
	count         int // of those that are not ending, which is what the shards are told
	index         int // in Registry.topics
}

type subscription struct {
	subscriber *Subscriber
	topic      *topic
	index      int // in topic.subscriptions
	ending     bool
}

// A Subscriber is one client's subscriptions.
type Subscriber struct {
	sink          Sink
	subscriptions [link.NamespaceCount]map[string]*subscription
	counts        [link.NamespaceCount]int // of those that are not ending
	ending        []endingName
	confirmed     bool
	// missingLinks did not have a subscription when it was confirmed. A nil stands for every link.
	missingLinks []*upstream.Link
}

type endingName struct {
	namespace link.Namespace
	name      string
}

// NewSubscriber returns a subscriber without subscriptions.
func NewSubscriber(sink Sink) *Subscriber { return &Subscriber{sink: sink} }

// Count counts the subscriptions of one namespace. The subscriber may be nil.
func (s *Subscriber) Count(namespace link.Namespace) int {
	if s == nil {
		return 0
	}
	return s.counts[namespace]
}

// IsSubscribed reports whether there is any subscription. The subscriber may be nil.
func (s *Subscriber) IsSubscribed() bool { return s != nil && s.counts != [link.NamespaceCount]int{} }

// ListNames returns the names of one namespace, sorted.
func (s *Subscriber) ListNames(namespace link.Namespace) []string {
	return slices.Sorted(maps.Keys(s.subscriptions[namespace]))
}

// A Registry is one worker's subscriptions.
type Registry struct {
	pool            *upstream.Pool
	byName          [link.NamespaceCount]map[string]*topic
	topics          [link.NamespaceCount][]*topic // for a deterministic order
	subscriberCount int
	message         Message
}

// NewRegistry returns an empty registry.
func NewRegistry(pool *upstream.Pool) *Registry {
	r := &Registry{pool: pool}
	for namespace := range r.byName {
		r.byName[namespace] = map[string]*topic{}
	}
	return r
}

// SubscriberCount counts the clients with a subscription to a channel or pattern.
func (r *Registry) SubscriberCount() int { return r.subscriberCount }

// Subscribe adds a subscription. Confirm must follow.
func (r *Registry) Subscribe(s *Subscriber, namespace link.Namespace, name []byte) {
	key := string(name)
	if s.subscriptions[namespace][key] != nil {
		return
	}
	t := r.byName[namespace][key]
	if t == nil {
		t = &topic{name: bytes.Clone(name), index: len(r.topics[namespace])}
		r.byName[namespace][key], r.topics[namespace] = t, append(r.topics[namespace], t)
	}
	if s.subscriptions[namespace] == nil {
		s.subscriptions[namespace] = map[string]*subscription{}
	}
	added := &subscription{subscriber: s, topic: t, index: len(t.subscriptions)}
	s.subscriptions[namespace][key], t.subscriptions = added, append(t.subscriptions, added)
	r.changeCount(added, namespace, 1)
}

// Unsubscribe tells the shards that a subscription ends. Its messages are delivered
// until Confirm has succeeded, for a shard may have counted them.
func (r *Registry) Unsubscribe(s *Subscriber, namespace link.Namespace, name string) {
	if found := s.subscriptions[namespace][name]; found != nil && !found.ending {
		found.ending, s.ending = true, append(s.ending, endingName{namespace, name})
		r.changeCount(found, namespace, -1)
	}
}

// UnsubscribeAll is Unsubscribe for every subscription.
func (r *Registry) UnsubscribeAll(s *Subscriber) {
	for namespace := range link.NamespaceCount {
		for _, name := range s.ListNames(namespace) {
			r.Unsubscribe(s, namespace, name)
		}
	}
}

// Remove ends every subscription at once.
func (r *Registry) Remove(s *Subscriber) {
	r.UnsubscribeAll(s)
	r.removeEnding(s)
}

func (r *Registry) changeCount(changed *subscription, namespace link.Namespace, change int) {
	s, t := changed.subscriber, changed.topic
	wasSubscribed := s.IsSubscribed()
	s.counts[namespace] += change
	t.count += change
	if s.IsSubscribed() != wasSubscribed && namespace <= link.ShardChannels {
		r.subscriberCount += change
	}
	r.pool.SendToAll(t.makeFrame(namespace))
}

func (t *topic) makeFrame(namespace link.Namespace) *link.Frame {
	return &link.Frame{Kind: link.KindSubscribe, Namespace: namespace, SubscriberCount: int64(t.count), Body: t.name}
}

func (r *Registry) removeEnding(s *Subscriber) {
	for _, ending := range s.ending {
		namespace, removed := ending.namespace, s.subscriptions[ending.namespace][ending.name]
		delete(s.subscriptions[namespace], ending.name)
		t := removed.topic
		t.subscriptions[len(t.subscriptions)-1].index = removed.index
		if t.subscriptions = replaceWithLast(t.subscriptions, removed.index); len(t.subscriptions) == 0 {
			topics := r.topics[namespace]
			topics[len(topics)-1].index = t.index
			r.topics[namespace] = replaceWithLast(topics, t.index)
			delete(r.byName[namespace], ending.name)
		}
	}
	if s.ending = nil; !s.IsSubscribed() {
		s.confirmed, s.missingLinks = false, nil
	}
}

func replaceWithLast[T any](items []T, index int) []T {
	last := len(items) - 1
	items[index] = items[last]
	return slices.Delete(items, last, last+1)
}

// Confirm calls done once the shards have the subscriber's changes. It waits for a
// shard that is restarting, but not for one that stays absent.
func (r *Registry) Confirm(s *Subscriber, done func()) {
	ping := link.Frame{Kind: link.KindShard, Body: upstream.PingCommand}
	r.pool.SendToEach(r.pool.ListLinks((*upstream.Link).IsAvailable), ping, upstream.FailsIfAbsent, 0, func(answers []upstream.Answer) {
		missing := r.pool.ListLinks(func(l *upstream.Link) bool {
			return !slices.ContainsFunc(answers, func(a upstream.Answer) bool { return a.Link == l && a.Outcome == upstream.Answered })
		})
		if slices.ContainsFunc(missing, func(l *upstream.Link) bool { return l.IsAvailable() || l.AbsentDuration() < restartTimeout }) {
			r.pool.RunAfter(upstream.MaxRetryDelay, func() { r.Confirm(s, done) })
			return
		}
		if len(answers) == 0 {
			missing = []*upstream.Link{nil}
		}
		s.confirmed, s.missingLinks = true, missing
		r.removeEnding(s)
		done()
	})
}

// VisitSinks calls visit for each subscription in a namespace whose name is a prefix of key. The name stays valid.
func (r *Registry) VisitSinks(namespace link.Namespace, key []byte, visit func(name []byte, sink Sink)) {
	for _, t := range r.topics[namespace] {
		if bytes.HasPrefix(key, t.name) {
			for _, subscription := range t.subscriptions {
				visit(t.name, subscription.subscriber.sink)
			}
		}
	}
}

// OnResumed sends the subscriptions on a new connection.
func (r *Registry) OnResumed(l *upstream.Link, history link.History, hadSession bool) {
	for namespace, topics := range r.topics {
		for _, t := range topics {
			if t.count > 0 {
				l.Send(t.makeFrame(link.Namespace(namespace)))
			}
		}
	}
	l.Send(&link.Frame{Kind: link.KindSubscribed})
	shard := r.pool.Map().Shard(l.ShardID()) // a new one may have published since it got slots
	if history != link.HistoryComplete && (hadSession || shard != nil && shard.Slots.Len() > 0) {
		r.OnMessagesLost()
	}
}

// OnShardAvailable tells the subscribers that were confirmed without l's shard.
func (r *Registry) OnShardAvailable(l *upstream.Link) {
	r.reportLoss(func(s *Subscriber) bool {
		return slices.Contains(s.missingLinks, l) || slices.Contains(s.missingLinks, nil)
	})
}

// OnMessagesLost tells the subscribers that have had a confirmation.
func (r *Registry) OnMessagesLost() { r.reportLoss(func(*Subscriber) bool { return true }) }

func (r *Registry) reportLoss(isAffected func(*Subscriber) bool) {
	for _, topics := range r.topics {
		for _, t := range topics {
			for _, subscription := range t.subscriptions {
				if s := subscription.subscriber; s.confirmed && isAffected(s) {
					s.confirmed = false
					s.sink.OnMessagesLost()
				}
			}
		}
	}
}
