package client

import (
	"slices"
	"time"

	"sluice/proxy/upstream"
	"sluice/wire/transport"
)

const (
	// maxReplyDelay bounds how long replies wait for the rest of their pipeline.
	maxReplyDelay = 5 * time.Millisecond
	// maxSubscribersPerRound lets publishers go on meanwhile, so under load one write carries more messages.
	maxSubscribersPerRound = 64
	// sweepPeriod is how often each client with unacknowledged pops is checked.
	sweepPeriod = time.Second
)

// A queueID names one of the scheduler's queues.
type queueID uint8

const (
	dirtyQueue       queueID = iota // to be flushed in this round
	messageQueue                    // with messages to write
	heldRepliesQueue                // whose replies wait for maxReplyDelay
	heldInputQueue                  // whose input waits for an absent shard
	deliveryQueue                   // with pops that may be unacknowledged
	pausedQueue                     // that CLIENT PAUSE holds
	queueCount
)

// A scheduler holds the clients that have work to do later. Each is in each queue at most once.
type scheduler struct {
	pool           *upstream.Pool
	queues         [queueCount][]*client
	throttle       throttle
	replyTimer     transport.Timer
	deliveredCount int // of the pops that wait for an acknowledgement
}

func (s *scheduler) init(pool *upstream.Pool, clock transport.Clock) {
	s.throttle.pool, s.throttle.getWallTime = pool, clock.WallTime
	s.pool, s.replyTimer = pool, pool.NewTimer(s.sendHeldReplies)
}

func (c *client) isQueued(id queueID) bool { return c.queueBits&(1<<id) != 0 }

func (s *scheduler) enqueue(id queueID, c *client) {
	if !c.isQueued(id) {
		c.queueBits |= 1 << id
		s.queues[id] = append(s.queues[id], c)
	}
}

// visit takes up to limit clients off a queue, and calls handle with each. Those
// that are enqueued meanwhile stay.
func (s *scheduler) visit(id queueID, limit int, handle func(*client)) {
	count := min(len(s.queues[id]), limit)
	for i := range count {
		c := s.queues[id][i]
		c.queueBits &^= 1 << id
		handle(c)
	}
	s.queues[id] = dropFirst(s.queues[id], count)
}

func dropFirst(queue []*client, count int) []*client {
	if 2*count < len(queue) { // sliding the rest down would take quadratic time
		clear(queue[:count])
		return queue[count:]
	}
	return slices.Delete(queue, 0, count)
}

func (s *scheduler) visitAll(id queueID, handle func(*client)) {
	s.visit(id, len(s.queues[id]), handle)
}

func (c *client) markDirty() {
	if !c.isQueued(dirtyQueue) {
		c.worker.scheduler.enqueue(dirtyQueue, c)
		c.worker.pool.ArmFlush()
	}
}

// flushClients leaves those that become dirty meanwhile for the next round, so that none starves the rest.
func (s *scheduler) flushClients() (pending bool) {
	if len(s.queues[messageQueue]) > 0 {
		s.visit(messageQueue, maxSubscribersPerRound, (*client).markDirty)
	}
	if len(s.throttle.inTurn) > 0 {
		s.throttle.startTurns()
	}
	s.visitAll(dirtyQueue, (*client).flush)
	return len(s.queues[dirtyQueue])+len(s.queues[messageQueue]) > 0 || len(s.throttle.inTurn) > 0 && s.throttle.hasEndedTurn()
}

func (s *scheduler) holdReplies(c *client) {
	if s.enqueue(heldRepliesQueue, c); !s.replyTimer.Armed() {
		s.replyTimer.Reset(maxReplyDelay)
	}
}

func (s *scheduler) sendHeldReplies() {
	s.visitAll(heldRepliesQueue, func(c *client) {
		if len(c.output.batch) > 0 {
			c.sendOutput()
			c.markDirty()
		}
	})
}

// releaseHeldInput has the held pipelines screened again.
func (s *scheduler) releaseHeldInput() {
	s.visitAll(heldInputQueue, func(c *client) {
		switch {
		case c.execState != execHeld:
		case c.conn.PeerClosed():
			c.stopCommands()
		default:
			c.setExecState(execReady)
			c.markDirty()
		}
	})
}

func (s *scheduler) expireHeldInput(timeout time.Duration) {
	s.visitAll(heldInputQueue, func(c *client) {
		switch {
		case c.execState != execHeld:
		case s.pool.Now()-c.input.heldSince > timeout:
			c.logShardFailure()
			c.stopCommands()
		default:
			s.enqueue(heldInputQueue, c)
		}
	})
}

// sweepDeliveries frees the pops of idle clients, a share of them in each interval.
func (s *scheduler) sweepDeliveries(interval time.Duration) {
	s.visit(deliveryQueue, 1+len(s.queues[deliveryQueue])/int(sweepPeriod/interval), func(c *client) {
		if c.connState.hasSocket() && !c.checkDeliveries() {
			s.enqueue(deliveryQueue, c)
		}
	})
}
