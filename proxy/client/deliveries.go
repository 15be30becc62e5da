package client

import (
	"slices"
	"time"

	"sluice/proxy/upstream"
	"sluice/wire/link"
	"sluice/wire/transport"
)

const (
	// Asking for the acknowledged bytes costs system calls, so a busy client is checked only this often.
	popsPerCheck  = 16
	bytesPerCheck = 64 << 10

	minLingerDelay = time.Millisecond
	maxLingerDelay = 100 * time.Millisecond
)

// deliveries holds the pops that have reached a client's socket, until its TCP stack
// has acknowledged them. No input proves as much: it may have been sent earlier.
type deliveries struct {
	pops           []*upstream.Request // oldest first
	uncheckedCount int
	uncheckedBytes int

	lingerTimer transport.Timer
	lingerDelay time.Duration
}

func (c *client) enableDeliveryTracking() {
	if c.deliveries == nil {
		c.deliveries = new(deliveries)
		c.conn.SetUserTimeout(link.DeliveryTimeout)
	}
}

func (c *client) trackDelivery(r *upstream.Request) {
	d, scheduler := c.deliveries, &c.worker.scheduler
	d.pops = append(d.pops, r)
	scheduler.deliveredCount++
	scheduler.enqueue(deliveryQueue, c)
	d.uncheckedCount, d.uncheckedBytes = d.uncheckedCount+1, d.uncheckedBytes+len(r.Reply())
	if d.uncheckedCount >= popsPerCheck || d.uncheckedBytes >= bytesPerCheck {
		c.checkDeliveries()
	}
}

// checkDeliveries frees the pops that are acknowledged, and reports whether that is all of them.
func (c *client) checkDeliveries() (acknowledged bool) {
	d := c.deliveries
	if d == nil || len(d.pops) == 0 {
		return true
	}
	acknowledgedSize, broken := c.conn.Acknowledged()
	count := 0
	for ; count < len(d.pops) && d.pops[count].StreamEnd() <= acknowledgedSize; count++ {
		c.worker.pool.Free(d.pops[count])
	}
	c.worker.scheduler.deliveredCount -= count
	d.pops, d.uncheckedCount, d.uncheckedBytes = slices.Delete(d.pops, 0, count), 0, 0
	if broken && len(d.pops) > 0 && c.connState.hasSocket() {
		c.conn.Abort()
		c.handleEvent(eventSocketLost)
	}
	return len(d.pops) == 0
}

// requeueUnacknowledged returns the pops of a lost socket, newest first, which restores their order.
func (c *client) requeueUnacknowledged() {
	if c.checkDeliveries() {
		return
	}
	d := c.deliveries
	for _, r := range slices.Backward(d.pops) {
		c.worker.pool.Requeue(r)
	}
	c.worker.scheduler.deliveredCount -= len(d.pops)
	d.pops = nil
}

// closeOnceAcknowledged keeps the socket until it is known whether its pops have
// arrived. The socket's user timeout bounds that.
func (c *client) closeOnceAcknowledged() {
	if c.checkDeliveries() {
		c.conn.Finish()
		return
	}
	d := c.deliveries
	if d.lingerTimer == nil {
		d.lingerTimer = c.worker.pool.NewTimer(c.markDirty)
	}
	if !d.lingerTimer.Armed() {
		d.lingerDelay = min(max(2*d.lingerDelay, minLingerDelay), maxLingerDelay)
		d.lingerTimer.Reset(d.lingerDelay)
	}
}
