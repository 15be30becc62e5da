package upstream

import (
	"time"

	"sluice/wire/link"
	"sluice/wire/transport"
)

// While its slot is busy, a request is tried again after a delay between these.
const (
	minRetryDelay = time.Millisecond
	MaxRetryDelay = 50 * time.Millisecond
)

// GetRetryDelay returns the delay before the next attempt at what has been tried for elapsed.
func GetRetryDelay(elapsed time.Duration) time.Duration {
	return min(max(elapsed/4, minRetryDelay), MaxRetryDelay)
}

// A retryQueue holds what waits for a delay or a new map.
type retryQueue struct {
	pipelines []*Pipeline
	requeues  []reference
	timer     transport.Timer
	dueTime   time.Duration
}

// scheduleRetry takes back a request that did not run. Its pipeline then sends nothing
// new, lets its other requests be answered or returned, and sends those again in order.
func (p *Pool) scheduleRetry(r *Request, reason link.RetryReason) {
	r.detach()
	r.renewID() // an expired lease is repeated with the former id
	r.state = stateReserved
	pipeline := r.pipeline
	switch {
	case r.kind == link.KindRequeue:
		p.delayRequeue(r)
		return
	case pipeline == nil:
		p.endOwnRequest(r, Refused, nil)
		return
	case r.mustEndUnsent():
		p.endWait(r, link.FlagCancelled)
		return
	case reason == link.RetryPaused && r.flags&link.FlagWasParked != 0 && p.isPastDeadline(r):
		p.endWait(r, 0)
		return
	case r.Is(Blocks) && p.now-r.submitTime > time.Second: // it was parked, which is progress
		pipeline.busySince = 0
	}
	pipeline.conditions |= awaitingAnswers
	switch reason {
	case link.RetryBusy:
		p.delayPipeline(pipeline)
	case link.RetryPaused:
		pipeline.busySince = 0 // so the shard timeout does not apply
		p.queueForRetry(pipeline, p.now-time.Second)
	case link.RetryBacklog:
		pipeline.conditions |= awaitingReader
	}
	pipeline.hold(r)
}

func (p *Pool) delayPipeline(pipeline *Pipeline) {
	if pipeline.busySince == 0 {
		pipeline.busySince = p.now
	}
	p.queueForRetry(pipeline, pipeline.busySince)
}

func (p *Pool) queueForRetry(pipeline *Pipeline, busySince time.Duration) {
	if pipeline.conditions&awaitingTimer == 0 {
		pipeline.conditions |= awaitingTimer
		p.retries.pipelines = append(p.retries.pipelines, pipeline)
	}
	p.armRetryTimer(busySince)
}

func (p *Pool) delayRequeue(r *Request) {
	r.state = stateHeld
	p.retries.requeues = append(p.retries.requeues, r.makeReference())
	p.armRetryTimer(r.arrivalTime)
}

func (p *Pool) armRetryTimer(busySince time.Duration) {
	q, delay := &p.retries, GetRetryDelay(p.now-busySince)
	if !q.timer.Armed() || p.now+delay < q.dueTime {
		q.dueTime = p.now + delay
		q.timer.Reset(delay)
	}
}

func (p *Pool) retryDelayed() {
	pipelines, requeues := p.retries.pipelines, p.retries.requeues
	p.retries.pipelines, p.retries.requeues = nil, nil
	for _, ref := range requeues {
		if r := ref.resolve(stateHeld); r != nil {
			p.submitRequeue(r)
		}
	}
	for _, pipeline := range pipelines {
		pipeline.conditions &^= awaitingTimer
		pipeline.owner.OnProgress()
	}
}
