package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"sluice/shardd/record"
	"sluice/shardd/store"
	"sluice/shardd/stream"
	"sluice/wire/transport"
)

const (
	// maxHoldDuration bounds how long an export that has stalled holds up clients.
	maxHoldDuration = 500 * time.Millisecond
	// The old values that writes save for an export may take minSavedLimit or a quarter of the data, whichever is more.
	minSavedLimit = 256 << 20
	// captureStepSize is what one poll round sends, besides saved values.
	captureStepSize = 256 << 10
)

// A transferCapture is the keys that a transfer reads.
type transferCapture struct {
	*store.Capture
	request    stream.CaptureRequest
	holdTimer  transport.Timer // armed while requests are held
	isReleased bool
	savedLimit int
	piece      []byte
}

func (t *transfer) beginCapture(body []byte) error {
	e, c := t.node.engine, new(transferCapture)
	if t.capture != nil {
		return errors.New("a capture is open already")
	}
	if err := json.Unmarshal(body, &c.request); err != nil {
		return err
	}
	slots := &c.request.Slots
	if err := e.CheckServed(slots); err != nil {
		return err
	}
	var report stream.CaptureReport
	c.Capture, report.Time = e.BeginCapture(slots)
	c.savedLimit, c.holdTimer = max(minSavedLimit, int(e.Size()/4)), t.node.config.Loop.NewTimer(func() { e.ReleaseRequests(slots) })
	if t.capture = c; c.request.HoldsRequests {
		e.HoldRequests(slots)
		c.holdTimer.Reset(maxHoldDuration)
	}
	encoded, err := json.Marshal(report)
	if err == nil {
		t.stream.Send(stream.TransferOK, encoded)
	}
	return err
}

func (t *transfer) releaseCapture() error {
	e, c := t.node.engine, t.capture
	if c == nil {
		return errors.New("no capture is open")
	}
	if c.request.HoldsRequests {
		if !c.holdTimer.Armed() {
			return fmt.Errorf("the other shards did not begin their captures within %v", maxHoldDuration)
		}
		if err := e.CheckServed(&c.request.Slots); err != nil { // a new owner holds no requests
			return err
		}
	}
	c.holdTimer.Stop()
	e.ReleaseRequests(&c.request.Slots)
	c.isReleased = true
	t.answerAfterSync() // so that the capture has no write that a failover could lose
	return nil
}

// sendPieces sends a share of the capture, if the peer has read the earlier ones.
func (t *transfer) sendPieces() {
	c := t.capture
	if c.Pending() > c.savedLimit {
		t.fail(fmt.Errorf("keys change faster than the export reads them: their old values exceed %d MiB", c.savedLimit>>20))
		return
	}
	if !t.stream.IsWritable() {
		return
	}
	for budget := captureStepSize + min(c.Pending(), 8*captureStepSize); budget > 0; budget -= len(c.piece) {
		var kind store.PieceKind
		if c.piece, kind = c.NextPiece(record.Recycle(c.piece)); kind == store.PieceNone {
			t.closeCapture()
			t.stream.Send(stream.TransferOK)
			return
		}
		t.stream.Queue(stream.TransferPiece, []byte{byte(kind)}, c.piece)
	}
	t.stream.Flush()
	t.node.config.Loop.ArmFlush()
}

func (t *transfer) closeCapture() {
	if c := t.capture; c != nil {
		c.holdTimer.Stop()
		t.node.engine.ReleaseRequests(&c.request.Slots)
		c.Close()
		t.capture = nil
	}
}
