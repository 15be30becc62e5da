package pubsub

import (
	"bytes"

	"sluice/router/acl"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// prefixes start the names of each namespace's commands and messages.
var prefixes = [link.NamespaceCount]string{link.Channels: "", link.Patterns: "p", link.ShardChannels: "s"}

// A Message is encoded once for all subscribers: the protocols differ only in its first byte.
type Message struct {
	writer resp.Writer
	shared [2][]byte // by protocol
	isRaw  bool      // it is the same in both
}

// MakeRawMessage returns a message that is already encoded.
func MakeRawMessage(encoded []byte) Message {
	return Message{writer: resp.Writer{Buf: encoded}, isRaw: true}
}

// Bytes returns the message. It is valid until OnMessage returns.
func (m *Message) Bytes(proto resp.Proto) []byte {
	if m.isRaw {
		return m.writer.Buf
	}
	if m.writer.Buf[0] = '*'; proto == resp.RESP3 {
		m.writer.Buf[0] = '>'
	}
	return m.writer.Buf
}

// Share returns one copy of the message for all subscribers that keep it. It must not be modified.
func (m *Message) Share(proto resp.Proto) []byte {
	shared := &m.shared[proto-resp.RESP2]
	if *shared == nil {
		*shared = bytes.Clone(m.Bytes(proto))
	}
	return *shared
}

// OnMessage gives a KindMessage to its subscribers.
func (r *Registry) OnMessage(f *link.Frame) {
	if f.Namespace < 0 || f.Namespace >= link.NamespaceCount || f.ChannelLength < 0 || f.ChannelLength > int64(len(f.Body)) {
		return
	}
	channel, payload := f.Body[:f.ChannelLength], f.Body[f.ChannelLength:]
	if t := r.byName[f.Namespace][string(channel)]; t != nil {
		r.fanOut(f.Namespace, t, channel, payload)
	}
	if f.Namespace != link.Channels {
		return
	}
	for _, t := range r.topics[link.Patterns] {
		if acl.MatchChannel(t.name, channel) {
			r.fanOut(link.Patterns, t, channel, payload)
		}
	}
}

func (r *Registry) fanOut(namespace link.Namespace, t *topic, channel, payload []byte) {
	const maxKeptCapacity = 2 << 20
	m, w := &r.message, &r.message.writer
	if w.Buf = w.Buf[:0]; namespace == link.Patterns {
		w.Array(4)
		w.BulkString("pmessage")
		w.Bulk(acl.UnqualifyChannel(t.name))
	} else {
		w.Array(3)
		w.BulkString(prefixes[namespace] + "message")
	}
	w.Bulk(acl.UnqualifyChannel(channel))
	w.Bulk(payload)
	for _, subscription := range t.subscriptions {
		subscription.subscriber.sink.OnMessage(m)
	}
	if clear(m.shared[:]); cap(w.Buf) > maxKeptCapacity {
		w.Buf = nil
	}
}

// WriteConfirmation writes the reply to one name of a command such as "subscribe". The name may be nil.
func (s *Subscriber) WriteConfirmation(w *resp.Writer, namespace link.Namespace, command string, name []byte) {
	w.Push(3)
	if w.BulkString(prefixes[namespace] + command); name == nil {
		w.Null()
	} else {
		w.Bulk(name)
	}
	if namespace == link.ShardChannels {
		w.Len(s.counts[namespace])
	} else {
		w.Len(s.counts[link.Channels] + s.counts[link.Patterns])
	}
}
