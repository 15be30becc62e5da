package simulation

import (
	"bytes"
	"slices"
	"time"

	"sluice/e2e/simulation/virtual"
	"sluice/wire/link"
)

// A jobFate is everywhere that one job has turned up.
type jobFate struct {
	pops        []*call // the blocking ones, whose elements are leased
	moves       []*call // BLMOVE, XREADGROUP and scripts
	queuedCount int
	takenCount  int
}

func (q *queue) check() {
	s := q.scenario
	fates := map[string]*jobFate{}
	for _, j := range q.jobs {
		fates[j.token] = new(jobFate)
	}
	unansweredMoveCount := 0
	for _, take := range q.takes {
		for _, token := range listTokens(take.reply.listTexts()) {
			if fate := fates[token]; take.leases {
				fate.pops = append(fate.pops, take)
			} else {
				fate.moves = append(fate.moves, take)
			}
		}
		switch {
		case take.isAnswered():
		case take.connection.isOpen() && len(q.queued) > 0:
			s.failf("stranded waiter", "%s is still blocked, although %s holds %v", take, q.key, q.queued)
		case !take.connection.isOpen() && !take.leases:
			unansweredMoveCount++
		}
	}
	for _, token := range q.queued {
		fates[token].queuedCount++
	}
	unclaimedCount := 0
	for _, token := range q.taken {
		if fates[token].takenCount++; fates[token].takenCount > len(fates[token].moves) {
			unclaimedCount++
		}
	}
	if q.kind == "stream" {
		unansweredMoveCount *= 2 // the largest COUNT
	}
	if unclaimedCount > unansweredMoveCount {
		s.failf("job taken for nobody", "%d jobs were taken from %s without a reply, but commands without one can take only %d: %v",
			unclaimedCount, q.key, unansweredMoveCount, q.taken)
	}
	for _, j := range q.jobs {
		q.checkJob(j, fates[j.token])
	}
	q.checkPayloads()
}

func (q *queue) checkJob(j *job, fate *jobFate) {
	s := q.scenario
	count := len(fate.pops) + max(len(fate.moves), fate.takenCount) + fate.queuedCount
	switch {
	case j.push.reply.isError() && count > 0:
		s.failf("refused write ran", "%s got %q, but its job exists", j.push, j.push.reply.text)
	case count == 0 && j.push.hasSucceeded():
		if exception := q.explainLoss(j); exception != "" {
			s.cover("job lost: " + exception)
		} else {
			s.failf("job lost", "%s of %s is neither queued nor delivered", j.token, j.push)
		}
	case count == 0, count == 1 && len(fate.moves) <= fate.takenCount:
	case q.isTouchedByLoss(j, fate):
		s.cover("job repeated: its shard lost writes")
	case len(fate.moves) > fate.takenCount:
		s.failf("job not kept", "%s was returned by %v, but is recorded as taken %d times", j.token, fate.moves, fate.takenCount)
	default:
		for _, pop := range fate.pops {
			if count > 1 && s.mayBeRedelivered(pop, q) {
				s.cover("job repeated: its delivery was not acknowledged")
				count--
			}
		}
		for _, u := range q.listUndelivered(j.token) {
			if count > 1 && u.spansSessions {
				s.cover("job repeated: a session expired between its write and its requeue")
				count--
			}
		}
		if count > 1 {
			s.failf("job repeated", "%s is queued %d times and taken %d times, and was delivered to %v",
				j.token, fate.queuedCount, max(len(fate.moves), fate.takenCount), fate.pops)
		}
	}
}

// isTouchedByLoss reports whether a crash may have undone a write that concerned the job.
func (q *queue) isTouchedByLoss(j *job, fate *jobFate) bool {
	s := q.scenario
	for _, c := range slices.Concat([]*call{j.push}, fate.pops, fate.moves) {
		if s.hasLoss(q.slot, period{c.sentAt, c.answeredAt}) {
			return true
		}
	}
	for _, h := range s.links {
		for _, f := range slices.Concat(h.pops, h.requeues) {
			if f.holds(j.token) && s.hasLoss(q.slot, period{f.sentAt, f.answeredAt}) {
				return true
			}
		}
	}
	return false
}

func (f *elementFrame) holds(token string) bool { return bytes.Contains(f.body, []byte(token)) }

// An undelivered is a job that a proxy wrote to a client's socket, and the client never
// read. From then on only that proxy can requeue it.
type undelivered struct {
	proxy     *virtual.Process
	writtenAt time.Duration
	requeues  []*elementFrame
	// spansSessions says that the proxy lost its session after the write, and requeued the job later.
	spansSessions bool
}

func (q *queue) listUndelivered(token string) (all []undelivered) {
	for _, take := range q.takes {
		proxyEnd := take.connection.conn.Peer
		offset := bytes.LastIndex(proxyEnd.Output(), []byte(token))
		if !take.leases || take.isAnswered() || offset < take.connection.readCount {
			continue
		}
		u := undelivered{proxy: proxyEnd.Process, writtenAt: proxyEnd.FindWriteTime(offset + 1)}
		for _, h := range q.scenario.links {
			for _, requeue := range h.requeues {
				if h.proxy == u.proxy && requeue.holds(token) && requeue.sentAt >= u.writtenAt {
					u.requeues = append(u.requeues, requeue)
					u.spansSessions = u.spansSessions || h.hasResumedWith(link.HistoryUnknown, period{u.writtenAt, requeue.answeredAt})
				}
			}
		}
		all = append(all, u)
	}
	return all
}

// explainLoss names the exception under which a job may be lost, if one applies.
func (q *queue) explainLoss(j *job) (exception string) {
	if q.isTouchedByLoss(j, new(jobFate)) {
		return "its shard lost writes"
	}
	for _, u := range q.listUndelivered(j.token) {
		if q.scenario.hasEndedTooSoon(u) && !slices.ContainsFunc(u.requeues, func(f *elementFrame) bool { return f.answeredAt != never }) {
			return "its worker and then its proxy went away"
		}
	}
	return ""
}

// hasEndedTooSoon reports whether a proxy has ended before it could have requeued an undelivered job.
func (s *scenario) hasEndedTooSoon(u undelivered) bool {
	index := slices.IndexFunc(s.faults, func(f *fault) bool { return f.victim == u.proxy })
	if index < 0 {
		return false
	}
	ending := s.faults[index]
	return ending.kind.name != stopProxyName && ending.start < u.writtenAt+deliveryTime ||
		slices.ContainsFunc(s.listFaults(period{u.writtenAt, ending.start + stopTimeout}), func(f *fault) bool {
			return f != ending && f.kind.effects&(makesShardAbsent|keepsShardBusy) != 0
		})
}

// mayBeRedelivered reports whether a delivered job may be delivered again: the client's TCP
// acknowledgement was lost, or the proxy fell silent between its write and its own acknowledgement.
func (s *scenario) mayBeRedelivered(pop *call, q *queue) bool {
	proxyEnd := pop.connection.conn.Peer
	if proxyEnd.CountAcknowledged() < pop.replyEnd {
		return true
	}
	beganAt, writtenAt := proxyEnd.FindWriteTime(pop.replyStart+1), proxyEnd.FindWriteTime(pop.replyEnd)
	token := listTokens(pop.reply.listTexts())[0]
	for _, h := range s.links {
		if h.proxy != proxyEnd.Process || !slices.ContainsFunc(h.pops, func(f *elementFrame) bool { return f.holds(token) }) {
			continue
		}
		// The first ping after the write may precede the acknowledgement. The answer to the second proves it.
		provenAt, pongCount := never, 0
		for _, p := range h.pongs {
			if p.pingAt > writtenAt && !s.hasLoss(q.slot, period{p.pingAt, p.sentAt}) {
				if pongCount++; pongCount == 2 {
					provenAt = p.sentAt
				}
			}
		}
		// A shard counts silence in ticks, of which the first may come at once.
		const leaseTime = link.LeaseTimeout - 200*time.Millisecond
		for i, heardAt := range h.heardAt {
			nextAt := never
			if i+1 < len(h.heardAt) {
				nextAt = h.heardAt[i+1]
			}
			if expiresAt := heardAt + leaseTime; beganAt < expiresAt && expiresAt < min(nextAt, provenAt) {
				return true
			}
		}
	}
	return false
}

// checkPayloads checks that a payload is stored before the push that names it.
func (q *queue) checkPayloads() {
	s := q.scenario
	for _, r := range q.reads {
		j := q.jobs[slices.IndexFunc(q.jobs, func(j *job) bool { return j.token == r.token })]
		if s.cover("payload read"); r.read.reply.isNil() && !j.payload.reply.isError() &&
			!s.hasLoss(j.slot, period{j.payload.sentAt, r.read.answeredAt}) &&
			(j.payload.isAnswered() || !s.hasFault(refusesWrites, period{j.payload.sentAt, r.read.answeredAt})) {
			s.failf("signal before payload", "%s found nothing, although %s preceded the push", r.read, j.payload)
		}
	}
}
