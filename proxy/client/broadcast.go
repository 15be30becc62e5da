package client

import (
	"encoding/json"

	"sluice/proxy/info"
	"sluice/proxy/upstream"
	"sluice/router/acl"
	"sluice/router/slot"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// A query goes to every worker of every proxy, relayed by a shard.
type query struct {
	Action    action
	Filter    clientFilter  `json:",omitzero"`
	Client    uint64        `json:",omitzero"` // for actionUnblock
	WithError bool          `json:",omitzero"` // likewise
	WithCalls bool          `json:",omitzero"` // actionReport is to count each command too
	Settings  slot.Settings `json:",omitzero"` // for actionAdoptSettings

	Invalidations []redirectedInvalidation `json:",omitzero"` // for actionInvalidate
}

type action string

const (
	actionList          action = "list"
	actionIdentify      action = "identify"
	actionKill          action = "kill"
	actionUnblock       action = "unblock"
	actionReport        action = "report"
	actionResetStats    action = "reset"
	actionFlushScripts  action = "flush"
	actionListDenials   action = "denials"
	actionResetDenials  action = "reset-denials"
	actionAdoptSettings action = "settings"

	actionMarkRedirectTarget action = "redirect-target"
	actionInvalidate         action = "invalidate"
	actionFlushMonitorLines  action = "monitor-lines"
)

// An answer is one worker's.
type answer struct {
	Clients       []string       `json:",omitempty"`
	Denials       []acl.LogEntry `json:",omitempty"`
	Identities    []identity     `json:",omitempty"`
	AffectedCount int            `json:",omitempty"` // of the clients killed or unblocked
	Targets       []uint64       `json:",omitempty"` // those of actionInvalidate that are the worker's clients
	Report        info.Report    `json:",omitzero"`
}

func countAffected(answers []answer) (count int) {
	for _, a := range answers {
		count += a.AffectedCount
	}
	return count
}

// broadcast asks every worker in the cluster, or if no shard can relay, those of this proxy.
func (w *Worker) broadcast(q query, done func([]answer)) {
	w.tryBroadcast(q, func(answers []answer, _ bool) { done(answers) })
}

// tryBroadcast is broadcast, and also reports whether a shard relayed the query to the other proxies.
func (w *Worker) tryBroadcast(q query, done func(answers []answer, relayed bool)) {
	relayed := false
	body, _ := json.Marshal(q) // it has no field that could fail
	finish := func(encodedAnswers [][]byte) {
		var answers []answer
		for _, encoded := range encodedAnswers {
			var a answer
			if json.Unmarshal(encoded, &a) == nil {
				answers = append(answers, a)
			}
		}
		w.runQuery(q, func(own answer) { done(append(answers, own), relayed) })
	}
	relay := w.pool.Route(upstream.NoSlot)
	if relay == nil {
		w.querySiblings(body, finish)
		return
	}
	relay.SendRequest(link.Frame{Kind: link.KindBroadcast, Body: body}, upstream.FailsIfAbsent, func(outcome upstream.Outcome, reply []byte) {
		if outcome != upstream.Answered || isError(reply) {
			w.querySiblings(body, finish)
			return
		}
		elements := splitElements(reply)
		for i, element := range elements {
			elements[i] = getText(element)
		}
		relayed = true
		finish(elements)
	})
}

func (w *Worker) querySiblings(body []byte, done func(answers [][]byte)) {
	if w.config.Process.QuerySiblings == nil {
		done(nil)
		return
	}
	w.config.Process.QuerySiblings(body, func(answers [][]byte) {
		w.pool.ReadClock()
		done(answers)
	})
}

// AnswerQuery answers another worker's query, now or later. One that it cannot read gets an empty answer.
func (w *Worker) AnswerQuery(body []byte, done func(answer []byte)) {
	w.pool.ReadClock()
	var q query
	_ = json.Unmarshal(body, &q)
	w.runQuery(q, func(a answer) {
		encoded, _ := json.Marshal(a)
		done(encoded)
	})
}

func (w *Worker) runQuery(q query, done func(answer)) {
	var a answer
	switch q.Action {
	case actionList:
		for _, c := range q.Filter.findClients(w) {
			a.Clients = append(a.Clients, describeClient(c))
		}
	case actionIdentify:
		a.Identities = w.findIdentities(q.Filter.IDs)
	case actionListDenials:
		a.Denials = w.denials.List(q.Filter.Tenant)
	case actionResetDenials:
		w.denials.Reset(q.Filter.Tenant)
	case actionKill:
		for _, c := range q.Filter.findClients(w) {
			if a.AffectedCount++; c.getID() == q.Filter.Sender {
				c.stopCommands() // after its reply
			} else {
				c.disconnect()
			}
		}
	case actionUnblock:
		w.unblockClient(q, func(unblocked bool) {
			if unblocked {
				a.AffectedCount = 1
			}
			done(a)
		})
		return
	case actionReport:
		a.Report = w.makeReport(q.WithCalls)
	case actionResetStats:
		w.counters.Reset()
		w.pool.Counters = upstream.Counters{}
		callIfSet(w.config.Process.ResetRejectedCount)
	case actionMarkRedirectTarget:
		for _, c := range q.Filter.findClients(w) {
			c.editTracker().isRedirectTarget = true
			a.AffectedCount++
		}
	case actionFlushMonitorLines:
		w.monitors.flush(func() { done(a) })
		return
	case actionInvalidate:
		a.Targets = w.tracking.answerRedirects(q.Invalidations)
	case actionFlushScripts:
		w.scripts.Clear()
	case actionAdoptSettings:
		w.adoptSettings(q.Settings)
	}
	done(a)
}

func (w *Worker) makeReport(withCalls bool) info.Report {
	r := w.counters.MakeReport(withCalls)
	r.Totals, r.Clients, r.Subscribers = w.getTotals(), len(w.clients), w.subscriptions.SubscriberCount()
	r.TrackingClients = w.tracking.countClients()
	r.BufferedBytes = w.inputBytes + w.pool.RequestBytes()
	if getCount := w.config.Process.GetRejectedCount; getCount != nil {
		r.Rejected = getCount()
	}
	return r
}

// runOnWorkersAndShards has every worker take an action, and then the shards run a command.
func (c *client) runOnWorkersAndShards(action action, req *resp.Request) {
	c.suspend()
	onShards := newFanOut(c, link.KindShard, req.Raw, takeFirstReply)
	c.worker.broadcast(query{Action: action}, func([]answer) { onShards.runOnAvailableShards() })
}
