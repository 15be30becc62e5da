package replication

import (
	"fmt"
	"time"

	"sluice/shardd/record"
)

// retryDelay keeps a node that cannot store a snapshot from asking for one after another.
const retryDelay = 5 * time.Second

type installationState uint8

const (
	installationReady      installationState = iota // for the next piece
	installationWriting                             // a piece, which has been applied
	installationCommitting                          //
	installationDone
	installationFailed
)

// An installation applies the primary's snapshot and writes it to the journal,
// which keeps the node's former state until the snapshot is complete.
type installation struct {
	member    *Member
	state     installationState
	writer    SnapshotWriter // nil without a journal
	piece     []byte
	restartAt time.Duration
}

func newInstallation(m *Member, history record.History) *installation {
	i := &installation{member: m}
	if m.config.Journal != nil {
		i.writer = m.config.Journal.BeginInstall(history)
	}
	return i
}

func (i *installation) canTakePiece() bool { return i.state == installationReady }

func (i *installation) addPiece(records []byte) {
	if i.state = installationWriting; i.writer != nil {
		i.piece = append(record.Recycle(i.piece), records...)
		i.writer.Write(i.piece, i.makeCallback(installationReady))
	}
	if err := i.member.config.Host.Apply(records, 0); err != nil {
		i.member.config.Host.Fail(fmt.Errorf("cannot apply the primary's snapshot: %w", err))
	}
}

// endStep lets a node without a journal take one piece in each step, like any other.
func (i *installation) endStep() {
	if i.writer == nil && i.state == installationWriting {
		i.makeCallback(installationReady)(nil)
	}
}

func (i *installation) commit() {
	if i.state = installationCommitting; i.writer == nil {
		i.state = installationDone
	} else {
		i.writer.Commit(i.makeCallback(installationDone))
	}
}

func (i *installation) makeCallback(next installationState) func(error) {
	return func(err error) {
		switch {
		case i.member.state == stateClosed:
		case err != nil:
			i.member.config.Log.Error("cannot store the primary's snapshot; this node reloads its own data and tries again", "err", err)
			i.state, i.restartAt = installationFailed, i.member.clock.Now()+retryDelay
		default:
			i.state = next
		}
		i.member.config.Loop.ArmFlush()
	}
}
