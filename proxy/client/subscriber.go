package client

import (
	"bytes"

	"sluice/proxy/pubsub"
	"sluice/proxy/upstream"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// maxMessageBacklog is how many bytes of messages a subscriber may leave unread.
const maxMessageBacklog = 32 << 20

// A subscriber is a client's part in pub/sub.
type subscriber struct {
	*pubsub.Subscriber
	deferred           chunkQueue         // messages that must follow a reply that is still to come
	monitor            *pubsub.Subscriber // after MONITOR
	isMonitorConfirmed bool
}

func (c *client) editSubscriber() *pubsub.Subscriber {
	if c.subscriber == nil {
		c.subscriber = &subscriber{Subscriber: pubsub.NewSubscriber(c)}
	}
	return c.subscriber.Subscriber
}

// getSubscriber may return nil, which has no subscriptions.
func (c *client) getSubscriber() *pubsub.Subscriber {
	if c.subscriber == nil {
		return nil
	}
	return c.subscriber.Subscriber
}

func (c *client) removeSubscriber() {
	if c.stopMonitoring(); c.subscriber != nil {
		c.worker.subscriptions.Remove(c.subscriber.Subscriber)
		c.subscriber = nil
	}
}

func (c *client) isSubscribedInRESP2() bool {
	return c.login.Proto == resp.RESP2 && c.getSubscriber().IsSubscribed()
}

func makeSubscribe(namespace link.Namespace) localCommand {
	return localCommand{barrier: true, run: func(c *client, w *resp.Writer, req *resp.Request) error {
		s := c.editSubscriber()
		for _, name := range req.Args[1:] {
			c.worker.subscriptions.Subscribe(s, namespace, c.qualifyChannel(name))
			s.WriteConfirmation(w, namespace, "subscribe", name)
		}
		c.confirmSubscriptions(w, replyFirst, nil)
		return nil
	}}
}

func makeUnsubscribe(namespace link.Namespace) localCommand {
	return localCommand{barrier: true, run: func(c *client, w *resp.Writer, req *resp.Request) error {
		s, names := c.editSubscriber(), req.Args[1:]
		if len(names) == 0 {
			names = nil
			for _, name := range s.ListNames(namespace) {
				names = append(names, c.login.User.UnqualifyOwnChannel([]byte(name)))
			}
		}
		if len(names) == 0 {
			s.WriteConfirmation(w, namespace, "unsubscribe", nil)
		}
		for _, name := range names {
			c.worker.subscriptions.Unsubscribe(s, namespace, string(c.qualifyChannel(name)))
			s.WriteConfirmation(w, namespace, "unsubscribe", name)
		}
		c.confirmSubscriptions(w, messagesFirst, nil)
		return nil
	}}
}

// A confirmationOrder says where the messages go that arrive before a confirmation is written.
type confirmationOrder bool

const (
	replyFirst    confirmationOrder = false
	messagesFirst confirmationOrder = true
)

// confirmSubscriptions holds back the reply in w until the shards have the client's subscriptions.
func (c *client) confirmSubscriptions(w *resp.Writer, order confirmationOrder, onConfirmed func()) {
	reply := bytes.Clone(w.Buf)
	w.Buf = w.Buf[:0]
	c.suspend()
	c.worker.subscriptions.Confirm(c.subscriber.Subscriber, func() {
		if c.resume(); order == messagesFirst {
			c.releaseMessages()
		}
		c.write(reply) // CLIENT REPLY does not mute pushes
		c.releaseMessages()
		callIfSet(onConfirmed)
	})
}

// OnMessage writes a published message, or keeps a shared copy of it.
func (c *client) OnMessage(m *pubsub.Message) {
	proto, deferred, head := c.login.Proto, &c.subscriber.deferred, c.pipeline.Head()
	switch unsentSize := c.getUnsentSize(); {
	case c.connState != connOpen && c.connState != connHalfClosed:
		return
	case unsentSize+deferred.size > maxMessageBacklog:
		c.worker.counters.OutputOverflows++
		c.evict("closing a subscriber: its unread messages exceed the limit", "limit", maxMessageBacklog)
		return
	case deferred.size > 0 || c.execState.isMidCommand() || head != nil && head.Is(upstream.Publishes):
		deferred.add(m.Share(proto))
		return
	case unsentSize > len(c.output.batch) || len(m.Bytes(proto)) >= largeReplySize:
		c.writeShared(m.Share(proto))
	default:
		if c.write(m.Bytes(proto)); len(c.output.batch) >= maxHeldSize {
			c.sendBatch()
		}
	}
	if !c.isQueued(messageQueue) {
		c.worker.scheduler.enqueue(messageQueue, c)
		c.worker.pool.ArmFlush()
	}
}

// OnMessagesLost closes the connection, which is how client libraries know to read their state again.
func (c *client) OnMessagesLost() {
	c.logWarning("closing a subscriber that may have missed a message")
	c.sendOutput()
	c.disconnect()
}

func (c *client) releaseMessages() {
	if s := c.subscriber; s != nil && s.deferred.size > 0 && !c.execState.isMidCommand() {
		for _, message := range s.deferred.chunks {
			c.writeShared(message)
		}
		s.deferred = chunkQueue{}
	}
}
