package session

import (
	"fmt"
	"maps"
	"slices"

	"sluice/router/acl"
	"sluice/shardd/record"
	"sluice/wire/link"
)

// A session that is this far behind with messages loses them and its subscriptions, but no replies.
const (
	maxMessageBacklog             = 64 << 20
	maxDisconnectedMessageBacklog = 2 << 20
	// The disconnected sessions with subscribers divide this among them.
	maxTotalDisconnectedBacklog = 4 << 20
)

// subscriptions counts a session's subscribers by namespace and name. Every
// shard has them all, so any shard can publish.
type subscriptions struct {
	names          [link.NamespaceCount]map[string]subscription
	complete       bool // the proxy has sent them all, since they were last lost
	hadSubscribers bool
	missedMessages bool // and the proxy has yet to be told
	awaited        bool // see AwaitsSubscribers
	messageBacklog int  // at least the bytes of messages that the proxy has yet to take
}

type subscription struct {
	name            []byte
	subscriberCount int64
	stale           bool // not yet repeated on the current connection
}

// Subscribe handles a KindSubscribe.
func (s *Session) Subscribe(f *link.Frame) error {
	if f.Namespace < 0 || f.Namespace >= link.NamespaceCount {
		return fmt.Errorf("subscription in namespace %d", f.Namespace)
	}
	if f.SubscriberCount <= 0 {
		delete(s.names[f.Namespace], string(f.Body))
		return nil
	}
	if s.names[f.Namespace] == nil {
		s.names[f.Namespace] = map[string]subscription{}
	}
	s.names[f.Namespace][string(f.Body)] = subscription{name: slices.Clone(f.Body), subscriberCount: f.SubscriberCount}
	if f.Namespace == link.Monitors {
		for _, other := range s.table.sessions {
			other.announceMonitor()
		}
	}
	if !s.hadSubscribers && f.Namespace != link.Prefixes {
		s.hadSubscribers = true
		s.recordState()
	}
	return nil
}

// CompleteSubscriptions handles a KindSubscribed.
func (s *Session) CompleteSubscriptions() {
	for _, names := range s.names {
		maps.DeleteFunc(names, func(_ string, sub subscription) bool { return sub.stale })
	}
	if s.complete = true; s.table.HasSubscribers(link.Monitors) {
		s.announceMonitor()
	}
	if s.stopAwaiting(); s.missedMessages {
		s.missedMessages = false
		s.recordState()
		s.Send(&link.Frame{Kind: link.KindMessagesLost}, true)
	}
}

func (s *subscriptions) markSubscriptionsStale() {
	for _, names := range s.names {
		for name, sub := range names {
			sub.stale = true
			names[name] = sub
		}
	}
}

// dropSubscriptions frees what a disconnected session holds for its subscribers.
func (s *Session) dropSubscriptions() {
	s.table.RecordPending()
	s.out.keepOnly(func(frame []byte) bool { return link.KindOf(frame) != link.KindMessage })
	clear(s.names[:])
	s.complete, s.missedMessages, s.messageBacklog = false, s.hadSubscribers, 0
}

// AwaitSubscribers starts the grace period after a restart.
func (t *Table) AwaitSubscribers() {
	for _, s := range t.sessions {
		if s.awaited = s.hadSubscribers && !s.missedMessages; s.awaited {
			t.awaitedCount++
		}
	}
}

// AwaitsSubscribers reports whether publishers should wait, because a proxy that
// had subscribers before the restart is likely to subscribe again at once.
func (t *Table) AwaitsSubscribers() bool { return t.awaitedCount > 0 }

func (s *Session) stopAwaiting() {
	if s.awaited {
		s.awaited = false
		s.table.awaitedCount--
	}
}

// countDeliveries counts the deliveries that a message makes in this session.
func (s *subscriptions) countDeliveries(namespace link.Namespace, channel []byte) int64 {
	count := s.names[namespace][string(channel)].subscriberCount
	if namespace == link.Channels {
		for _, sub := range s.names[link.Patterns] {
			if acl.MatchChannel(sub.name, channel) {
				count += sub.subscriberCount
			}
		}
	}
	return count
}

// CountReceivers returns PUBLISH's reply, and whether Publish would send anything.
// A disconnected proxy gets the message if it returns, but its clients may be gone.
func (t *Table) CountReceivers(namespace link.Namespace, channel []byte) (count int64, sends bool) {
	for _, s := range t.sessions {
		deliveries := s.countDeliveries(namespace, channel)
		if sends = sends || deliveries > 0; s.state == connected {
			count += deliveries
		}
	}
	return count, sends
}

// Publish sends a message to each session that has subscribers for it.
func (t *Table) Publish(namespace link.Namespace, channel, payload []byte) {
	for _, s := range t.sessions {
		if s.hadSubscribers && !s.complete && !s.missedMessages {
			s.missedMessages = true
			s.recordState()
		}
		if s.countDeliveries(namespace, channel) == 0 {
			continue
		}
		if len(t.message) == 0 {
			t.message = append(append(t.message, channel...), payload...)
		}
		s.sendMessage(&link.Frame{Kind: link.KindMessage, Namespace: namespace, ChannelLength: int64(len(channel)), Body: t.message})
	}
	t.message = record.Recycle(t.message)
}

func (s *Session) sendMessage(message *link.Frame) {
	limit := maxMessageBacklog + 2*len(message.Body)
	if s.state != connected {
		limit = s.table.getDisconnectedLimit() - len(message.Body)
	}
	if s.reserveBacklog(len(message.Body), limit) {
		s.Send(message, true)
		return
	}
	s.table.config.Log.Warn("dropping the subscriptions of a proxy that does not keep up with published messages", "session", s.id)
	if s.state == connected {
		s.enter(disconnected, nil)
	}
	s.dropSubscriptions()
	s.recordState()
}

// reserveBacklog counts a message with a body of bodySize, unless the earlier ones exceed limit.
func (s *Session) reserveBacklog(bodySize, limit int) bool {
	if s.messageBacklog = min(s.messageBacklog, s.backlog()); s.messageBacklog > limit {
		return false
	}
	s.messageBacklog += link.MaxHeaderSize + bodySize
	return true
}

// getDisconnectedLimit returns the bytes of messages that one disconnected session may hold.
func (t *Table) getDisconnectedLimit() int {
	count := 0
	for _, s := range t.sessions {
		if s.state == disconnected && s.hadSubscribers {
			count++
		}
	}
	return min(maxDisconnectedMessageBacklog, maxTotalDisconnectedBacklog/max(count, 1))
}

// ListSubscribed returns the names that have subscribers, sorted.
func (t *Table) ListSubscribed(namespace link.Namespace) (names []string) {
	for _, s := range t.sessions {
		if s.state == connected {
			names = slices.AppendSeq(names, maps.Keys(s.names[namespace]))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// CountSubscribers counts the clients that have subscribed to exactly this name.
func (t *Table) CountSubscribers(namespace link.Namespace, name []byte) (count int64) {
	for _, s := range t.sessions {
		if s.state == connected {
			count += s.names[namespace][string(name)].subscriberCount
		}
	}
	return count
}
