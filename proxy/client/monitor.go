package client

import (
	"sluice/proxy/pubsub"
	"sluice/proxy/upstream"
	"sluice/wire/link"
	"sluice/wire/resp"
)

const errMonitorUsesKeys resp.Error = "ERR Replica can't interact with the keyspace"

// A monitorFeed carries the lines of a worker's commands to the monitors of every proxy. One batch is in
// flight at a time, which keeps the order. A batch is pairs of bulk strings: a tenant and a line. An empty
// line says that lines were lost.
type monitorFeed struct {
	worker    *Worker
	isActive  bool // a shard has announced a monitor
	isSending bool
	pending   resp.Writer
	isLossy   bool     // pending ends with an empty line
	onSent    []func() // once pending has been sent
}

func runMonitor(c *client, _ *resp.Writer, _ *resp.Request) error {
	switch {
	case c.isSplicing():
		return resp.Error("ERR MONITOR isn't allowed for DENY BLOCKING client")
	case c.isMonitor():
		return nil
	}
	w := c.worker
	c.editSubscriber()
	c.subscriber.monitor = pubsub.NewSubscriber(c)
	w.subscriptions.Subscribe(c.subscriber.monitor, link.Monitors, nil)
	c.suspend()
	w.subscriptions.Confirm(c.subscriber.monitor, func() {
		// Each worker gets this after the shard's announcement. The lines of earlier commands then precede the reply.
		w.broadcast(query{Action: actionFlushMonitorLines}, func([]answer) {
			if c.isMonitor() {
				c.subscriber.isMonitorConfirmed = true
			}
			writer := c.newWriter()
			writer.OK()
			c.resumeWith(writer.Buf)
		})
	})
	return nil
}

func (c *client) isMonitor() bool { return c.subscriber != nil && c.subscriber.monitor != nil }

func (c *client) stopMonitoring() {
	if c.isMonitor() {
		c.worker.subscriptions.Remove(c.subscriber.monitor)
		c.subscriber.monitor, c.subscriber.isMonitorConfirmed = nil, false
	}
}

func (m *monitorFeed) addLine(tenant string, line []byte) {
	switch {
	case !m.isActive || m.isLossy:
		return
	case len(m.pending.Buf) > maxMessageBacklog:
		m.pending.Buf, line = nil, nil
	}
	m.pending.BulkString(tenant)
	m.pending.Bulk(line)
	if m.isLossy = line == nil; !m.isSending {
		m.isSending = true
		m.worker.pool.RunAfter(0, m.sendPending) // with the rest of this round's
	}
}

// flush calls done once the lines so far have been published.
func (m *monitorFeed) flush(done func()) {
	if m.isSending {
		m.onSent = append(m.onSent, done)
	} else {
		done()
	}
}

func (m *monitorFeed) sendPending() {
	batch, onSent := m.pending.Buf, m.onSent
	finish := func() {
		for _, done := range onSent {
			done()
		}
	}
	m.onSent = nil
	if m.pending.Buf, m.isLossy, m.isSending = nil, false, len(batch) > 0 && m.isActive; m.isSending {
		m.sendBatch(batch, finish)
	} else {
		finish()
	}
}

func (m *monitorFeed) sendBatch(batch []byte, done func()) {
	pool := m.worker.pool
	retry := func() { pool.RunAfter(upstream.MaxRetryDelay, func() { m.sendBatch(batch, done) }) }
	relay := pool.Route(upstream.NoSlot)
	if relay == nil {
		retry()
		return
	}
	relay.SendRequest(link.Frame{Kind: link.KindMonitorLines, Body: batch}, upstream.Writes, func(outcome upstream.Outcome, reply []byte) {
		switch outcome {
		case upstream.Refused:
			retry()
			return
		case upstream.Failed:
			m.addLine("", nil)
		case upstream.Answered:
			// If another shard has announced a monitor meanwhile, this one is about to.
			m.isActive = string(getText(reply)) != "0"
		}
		done()
		m.sendPending()
	})
}

// deliverBatch gives the worker's monitors the lines of the tenants that they may see.
func (m *monitorFeed) deliverBatch(batch []byte) {
	for len(batch) > 0 {
		tenant, rest, _ := resp.NextToken(batch)
		line, rest, ok := resp.NextToken(rest)
		if batch = rest; !ok {
			return
		}
		message := pubsub.MakeRawMessage(line.Text)
		m.worker.subscriptions.VisitSinks(link.Monitors, nil, func(_ []byte, sink pubsub.Sink) {
			switch c := sink.(*client); {
			case !c.subscriber.isMonitorConfirmed:
			case len(line.Text) == 0:
				c.OnMessagesLost()
			case c.login.User.CanSeeTenant(string(tenant.Text)):
				c.OnMessage(&message)
			}
		})
	}
}
