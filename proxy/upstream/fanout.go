package upstream

import (
	"bytes"
	"time"

	"sluice/wire/link"
	"sluice/wire/transport"
)

// SendRequest sends a request of the proxy's own to one shard. The reply is valid until done returns.
func (l *Link) SendRequest(f link.Frame, traits Traits, done func(outcome Outcome, reply []byte)) {
	r := l.pool.requests.allocate()
	r.kind, r.flags, r.slot, r.traits = f.Kind, f.Flags, NoSlot, traits
	r.resetDetails()
	r.details.epoch, r.details.client, r.details.user, r.details.done = f.Epoch, f.Client, f.User, done
	r.setBody(f.Body)
	if l.submit(r); r.state == stateQueued && l.CanSend() && r.Is(FailsIfAbsent|endsWithConnection) {
		l.transmit(r)
	}
}

// An Answer is one shard's part of SendToEach.
type Answer struct {
	Link    *Link
	Outcome Outcome
	Reply   []byte
}

// SendToEach sends a request on several links, and calls done with their answers
// in the same order. Those not received within timeout have failed; 0 disables the deadline.
func (p *Pool) SendToEach(links []*Link, f link.Frame, traits Traits, timeout time.Duration, done func([]Answer)) {
	answers, missingCount := make([]Answer, len(links)), len(links)
	var timer transport.Timer
	finish := func() {
		if missingCount = 0; timer != nil {
			timer.Stop()
		}
		done(answers)
	}
	if missingCount == 0 {
		finish()
	} else if timeout > 0 {
		timer = p.RunAfter(timeout, finish)
	}
	for i, l := range links {
		answers[i].Link = l
		l.SendRequest(f, traits, func(outcome Outcome, reply []byte) {
			if missingCount == 0 {
				return
			}
			answers[i].Outcome, answers[i].Reply = outcome, bytes.Clone(reply)
			if missingCount--; missingCount == 0 {
				finish()
			}
		})
	}
}

// ListReplies returns the replies among the answers.
func ListReplies(answers []Answer) (replies [][]byte) {
	for _, answer := range answers {
		if answer.Outcome == Answered {
			replies = append(replies, answer.Reply)
		}
	}
	return replies
}
