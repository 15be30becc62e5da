package upstream

import "sluice/wire/link"

// AnnounceClosed tells the shards, once, that the client has closed and its last request has ended.
// The frame waits for a link's next write, a ping at the latest, so short connections wake no shard.
func (p *Pipeline) AnnounceClosed() {
	if !p.mayConsume {
		return
	}
	p.mayConsume = false
	f := link.Frame{Kind: link.KindClientClosed, Client: p.clientID}
	for _, l := range p.pool.links {
		if l.CanSend() {
			if l.output = f.Append(l.output); len(l.output) >= fullBatchSize {
				l.markDirty()
			}
		}
	}
}
