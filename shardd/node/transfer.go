package node

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"sluice/shardd/engine"
	"sluice/shardd/stream"
	"sluice/wire/transport"
)

const (
	// maxTransferBacklog keeps a bulk load from filling the journal's queue, which the shard's clients wait behind.
	maxTransferBacklog  = 4 << 20
	backlogPollInterval = time.Millisecond
)

// transfers are the connections of `sluice import` and `sluice export`. stream.TransferLoad begins their protocol.
type transfers struct {
	open       []*transfer
	hasStarted bool // the stages of a former primary have been discarded
}

type transferState uint8

const (
	transferReady   transferState = iota
	transferSyncing               // its answer waits for the journal
	transferFailed                // it drops input until the peer closes; closing first could reset the connection
	transferClosed
)

type transfer struct {
	node   *Node
	stream *stream.Stream
	state  transferState
	delay  transport.Timer // no message is handled while it is armed

	stage    engine.StageID
	hasStage bool
	capture  *transferCapture
}

func (c *localClient) acceptTransfer(args [][]byte) error {
	n := c.node
	_, err := c.admitPeer(args, n.refuseUnlessServing())
	if err == nil {
		loop := n.config.Loop
		t := &transfer{node: n, stream: stream.Accept(loop, c.conn), delay: loop.NewTimer(loop.ArmFlush)}
		n.transfers.open = append(n.transfers.open, t)
		c.handOver(t.stream)
	}
	return err
}

// stepTransfers handles one message of each transfer, which leaves the loop time for its clients.
func (n *Node) stepTransfers() {
	all := &n.transfers
	if !all.hasStarted {
		all.hasStarted = true
		n.engine.DiscardAllStages()
	}
	if len(all.open) == 0 {
		return
	}
	for _, t := range all.open {
		if n.available() {
			t.step()
		}
	}
	all.open = slices.DeleteFunc(all.open, func(t *transfer) bool { return t.state == transferClosed })
}

func (t *transfer) step() {
	message, hasMessage := t.stream.Peek()
	switch n := t.node; {
	case !t.stream.IsOpen():
		t.release()
		t.stream.Close()
		t.delay.Stop()
		t.state = transferClosed
	case t.state == transferReady && t.capture != nil && t.capture.isReleased:
		t.sendPieces()
	case !hasMessage || t.state == transferSyncing || t.delay.Armed():
	case t.state == transferFailed:
		t.stream.Discard()
		n.config.Loop.ArmFlush()
	case message.Type == stream.TransferLoad && n.log.backlog() > maxTransferBacklog:
		t.delay.Reset(backlogPollInterval)
	default:
		if n.beginEvent(); !n.available() {
			return
		}
		if err := t.handle(message); err != nil {
			t.fail(err)
		}
		t.stream.Discard()
	}
}

func (t *transfer) handle(message stream.Message) error {
	switch message.Type {
	case stream.TransferLoad:
		err := t.node.engine.LoadStage(t.openStage(), message.Body)
		if err == nil {
			t.stream.Send(stream.TransferOK)
		}
		return err
	case stream.TransferCheck, stream.TransferCommit:
		return t.commit(message)
	case stream.TransferCapture:
		return t.beginCapture(message.Body)
	case stream.TransferRelease:
		return t.releaseCapture()
	}
	return fmt.Errorf("unknown message type %d", message.Type)
}

func (t *transfer) openStage() engine.StageID {
	if !t.hasStage {
		t.stage, t.hasStage = t.node.engine.BeginStage(), true
	}
	return t.stage
}

func (t *transfer) commit(message stream.Message) error {
	e := t.node.engine
	var request stream.CommitRequest
	if err := json.Unmarshal(message.Body, &request); err != nil {
		return err
	}
	if err := e.CheckStage(t.openStage(), &request.Slots, request.MayReplace); err != nil {
		return err
	}
	if message.Type == stream.TransferCommit {
		e.CommitStage(t.stage, &request.Slots)
		t.hasStage = false
	}
	t.answerAfterSync()
	return nil
}

func (t *transfer) answerAfterSync() {
	t.state = transferSyncing
	t.node.log.sync(func() {
		if t.state == transferSyncing {
			t.state = transferReady
			t.stream.Send(stream.TransferOK)
			t.node.config.Loop.ArmFlush()
		}
	})
}

func (t *transfer) fail(cause error) {
	t.release()
	t.state = transferFailed
	t.stream.Send(stream.TransferError, []byte(cause.Error()))
}

func (t *transfer) release() {
	if t.closeCapture(); t.hasStage {
		t.node.engine.DiscardStage(t.stage)
		t.hasStage = false
	}
}
