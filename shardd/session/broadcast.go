package session

import (
	"slices"
	"time"

	"sluice/wire/link"
	"sluice/wire/resp"
)

// broadcastTimeout is how long a broadcast waits for a stalled proxy.
const broadcastTimeout = time.Second

// A broadcast carries one proxy's query, such as CLIENT LIST, to the others.
type broadcast struct {
	id          uint64
	sender      *Session
	reply       link.Frame
	query       []byte
	awaited     []*Session
	answers     resp.Writer
	answerCount int
	age         time.Duration
}

type broadcasts struct {
	open   []*broadcast
	lastID uint64
}

// Broadcast handles a KindBroadcast.
func (s *Session) Broadcast(f *link.Frame) {
	all := &s.table.broadcasts
	all.lastID++
	b := &broadcast{id: all.lastID, sender: s, reply: link.Frame{Kind: link.KindReply, ID: f.ID, Client: f.Client}, query: slices.Clone(f.Body)}
	for _, other := range s.table.sessions {
		if other != s && other.mayAnswer() {
			b.awaited = append(b.awaited, other)
			b.sendQuery(other)
		}
	}
	all.open = append(all.open, b)
	all.finishComplete()
}

func (s *Session) mayAnswer() bool {
	return !s.local && (s.state == connected || s.state == disconnected && s.idleTime < reconnectGrace && s.silence < link.IdleTimeout)
}

func (b *broadcast) sendQuery(to *Session) {
	to.Send(&link.Frame{Kind: link.KindQuery, ID: b.id, Client: b.reply.Client, Body: b.query}, false)
}

// sendQueries gives a session that has just connected the queries that wait for it.
func (all *broadcasts) sendQueries(s *Session) {
	for _, b := range all.open {
		if slices.Contains(b.awaited, s) {
			b.sendQuery(s)
		}
	}
}

// Answer handles a KindAnswer.
func (s *Session) Answer(f *link.Frame) {
	all := &s.table.broadcasts
	for _, b := range all.open {
		if i := slices.Index(b.awaited, s); b.id == f.ID && i >= 0 {
			b.awaited = slices.Delete(b.awaited, i, i+1)
			b.answers.Bulk(f.Body)
			b.answerCount++
		}
	}
	all.finishComplete()
}

// forgetConnection drops the broadcasts that a session sent on a connection that has closed.
func (all *broadcasts) forgetConnection(s *Session) {
	all.open = slices.DeleteFunc(all.open, func(b *broadcast) bool { return b.sender == s })
}

func (all *broadcasts) tick(elapsed time.Duration) {
	for _, b := range all.open {
		b.age += elapsed
		b.awaited = slices.DeleteFunc(b.awaited, func(s *Session) bool { return b.age > broadcastTimeout || !s.mayAnswer() })
	}
	all.finishComplete()
}

func (all *broadcasts) finishComplete() {
	all.open = slices.DeleteFunc(all.open, func(b *broadcast) bool {
		if len(b.awaited) > 0 {
			return false
		}
		b.answers.ArrayAt(0, b.answerCount)
		b.reply.Body = b.answers.Buf
		b.sender.Send(&b.reply, false)
		return true
	})
}
