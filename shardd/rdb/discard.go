package rdb

import (
	"sluice/shardd/store/stream"
	"sluice/shardd/store/value"
)

// A discardingVisitor accepts any value, and keeps nothing.
type discardingVisitor struct{}

func (discardingVisitor) BeginValue(value.Kind)                     {}
func (discardingVisitor) VisitCount(uint64)                         {}
func (discardingVisitor) VisitString([]byte) error                  { return nil }
func (discardingVisitor) VisitListElement([]byte) error             { return nil }
func (discardingVisitor) VisitSetMember([]byte) error               { return nil }
func (discardingVisitor) VisitScoredMember([]byte, float64) error   { return nil }
func (discardingVisitor) VisitField(_, _ []byte, _ int64) error     { return nil }
func (discardingVisitor) VisitEntry(stream.ID, [][]byte) error      { return nil }
func (discardingVisitor) VisitCounters(StreamCounters) error        { return nil }
func (discardingVisitor) VisitGroup([]byte, stream.ID, int64) error { return nil }
func (discardingVisitor) VisitPending(stream.Pending) error         { return nil }
func (discardingVisitor) VisitConsumer(_ []byte, _, _ int64) error  { return nil }
func (discardingVisitor) VisitOwnedID(stream.ID) error              { return nil }
func (discardingVisitor) VisitReleasedID(stream.ID) error           { return nil }
func (discardingVisitor) VisitReceipt([]byte, stream.Receipt) error { return nil }
func (discardingVisitor) VisitIdempotencyCounts(_, _ int64) error   { return nil }

func (discardingVisitor) VisitIdempotencySettings(stream.IdempotencySettings) error { return nil }
