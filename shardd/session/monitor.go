package session

import (
	"sluice/wire/link"
	"sluice/wire/resp"
)

// RelayToMonitors handles a KindMonitorLines.
func (s *Session) RelayToMonitors(f *link.Frame) {
	if s.table.AwaitsSubscribers() {
		s.Send(&link.Frame{Kind: link.KindRetry, Slot: f.Slot, ID: f.ID, Reason: link.RetryBusy}, false)
		return
	}
	_, sends := s.table.CountReceivers(link.Monitors, nil)
	s.table.Publish(link.Monitors, nil, f.Body)
	var reply resp.Writer
	reply.Flag(sends)
	s.Send(&link.Frame{Kind: link.KindReply, ID: f.ID, Body: reply.Buf}, sends)
}

// announceMonitor has a proxy send the lines of its commands.
func (s *Session) announceMonitor() {
	if !s.local {
		s.Send(&link.Frame{Kind: link.KindMonitored}, false)
	}
}
