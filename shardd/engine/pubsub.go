package engine

import (
	handler "sluice/shardd/command"
	"sluice/shardd/record"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// A publisher holds what a request has to say to the proxies until the request
// ends: the output is in use before that, and a script may yet be rolled back.
type publisher struct {
	engine         *Engine
	pending        bool
	scriptsDropped bool
	messages       []byte // as link frames
}

// publish returns the handler of PUBLISH or SPUBLISH.
func (p *publisher) publish(namespace link.Namespace) handler.Handler {
	return func(c *handler.Context) error {
		channel, payload := p.engine.access.qualifyChannel(c.Args[1]), c.Args[2]
		count, sends := p.engine.config.Hub.CountReceivers(namespace, channel)
		if sends {
			p.engine.executor.changed = true // so that a resend does not publish twice
		}
		p.addMessage(namespace, channel, payload)
		c.Int(count)
		return nil
	}
}

func (p *publisher) addMessage(namespace link.Namespace, channel, payload []byte) {
	start, header := len(p.messages), link.Frame{Kind: link.KindMessage, Namespace: namespace, ChannelLength: int64(len(channel))}
	p.messages, p.pending = append(append(header.AppendHeader(p.messages), channel...), payload...), true
	link.SetSize(p.messages[start:], 0)
}

// addFrame adds a KindInvalidate or a KindFlushed.
func (p *publisher) addFrame(f *link.Frame) { p.messages, p.pending = f.Append(p.messages), true }

func (p *publisher) noteScriptsDropped() { p.pending, p.scriptsDropped = true, true }

// flush must not be called while a peer's buffer is lent.
func (p *publisher) flush() {
	if p.pending {
		p.deliver()
	}
}

func (p *publisher) deliver() {
	hub := p.engine.config.Hub
	var f link.Frame
	for rest := p.messages; len(rest) > 0; {
		size, _ := f.Parse(rest)
		rest = rest[size:]
		if f.Kind == link.KindMessage {
			hub.Publish(f.Namespace, f.Body[:f.ChannelLength], f.Body[f.ChannelLength:])
		} else {
			hub.SendInvalidation(&f)
		}
	}
	if p.scriptsDropped {
		hub.NotifyScriptsDropped()
	}
	p.pending, p.scriptsDropped, p.messages = false, false, record.Recycle(p.messages)
}

// listChannels returns the handler of PUBSUB CHANNELS or SHARDCHANNELS.
func (p *publisher) listChannels(namespace link.Namespace) handler.Handler {
	return func(c *handler.Context) error {
		if len(c.Args) > 3 {
			return resp.SubcommandError(c.Args)
		}
		start, count := c.Mark(), 0
		for _, name := range p.engine.access.listOwnChannels(namespace) {
			if len(c.Args) == 2 || resp.Match(c.Args[2], []byte(name)) {
				c.BulkString(name)
				count++
			}
		}
		c.ArrayAt(start, count)
		return nil
	}
}

// countSubscribers returns the handler of PUBSUB NUMSUB or SHARDNUMSUB.
func (p *publisher) countSubscribers(namespace link.Namespace) handler.Handler {
	return func(c *handler.Context) error {
		c.Array(2 * len(c.Args[2:]))
		for _, channel := range c.Args[2:] {
			c.Bulk(channel)
			c.Int(p.engine.config.Hub.CountSubscribers(namespace, p.engine.access.qualifyChannel(channel)))
		}
		return nil
	}
}

func (p *publisher) countPatterns(c *handler.Context) error {
	c.Len(len(p.engine.access.listOwnChannels(link.Patterns)))
	return nil
}
