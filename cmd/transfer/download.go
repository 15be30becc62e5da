package transfer

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"sluice/cmd/admin"
	"sluice/router/slot"
	"sluice/shardd/rdb"
	"sluice/shardd/stream"
)

// A download is the capture of one shard.
type download struct {
	*connection
	slots     slot.Set
	report    stream.CaptureReport
	assembler *rdb.Assembler // nil before its first large value
}

// A snapshot is the state of some databases at one instant, which the shards hold until it is read.
type snapshot struct {
	layout    *slot.Map
	downloads []*download
}

// openSnapshot repeats its attempt while slots change their owner or a shard changes its primary.
func openSnapshot(ctx context.Context, cluster *admin.Cluster, databases []int) (*snapshot, error) {
	const timeout, maxRetryInterval = 15 * time.Second, time.Second
	for start, interval := time.Now(), 10*time.Millisecond; ; interval = min(2*interval, maxRetryInterval) {
		m, err := cluster.GetServingMap(ctx)
		if err != nil {
			return nil, err
		}
		s := &snapshot{layout: m}
		if err = s.capture(ctx, cluster, databases); err == nil {
			return s, nil
		}
		if s.close(); ctx.Err() != nil || time.Since(start) > timeout || admin.IsPasswordError(err) {
			return nil, err
		}
		time.Sleep(interval)
	}
}

// capture has each shard hold its requests from its own capture until all have captured. So
// the captures together are the state at the moment of the last one.
func (s *snapshot) capture(ctx context.Context, cluster *admin.Cluster, databases []int) error {
	for _, shard := range selectOwners(s.layout, databases) {
		c, err := dialShard(ctx, cluster, s.layout, &shard)
		if err != nil {
			return err
		}
		s.downloads = append(s.downloads, &download{connection: c, slots: selectSlots(&shard, databases...)})
	}
	for _, step := range []func(*download) error{
		func(d *download) error {
			return d.sendJSON(ctx, stream.TransferCapture, stream.CaptureRequest{Slots: d.slots, HoldsRequests: len(s.downloads) > 1})
		},
		func(d *download) error { return d.receiveReport(ctx) },
		func(d *download) error { return d.send(ctx, stream.TransferRelease, nil) },
		func(d *download) error { _, err := d.receive(ctx); return err },
	} {
		for _, d := range s.downloads {
			if err := step(d); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *download) receiveReport(ctx context.Context) error {
	message, err := d.receive(ctx)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(message.Body, &d.report); err != nil {
		return fmt.Errorf("the answer of shard %s: %w", d.shard.ID, err)
	}
	return nil
}

func (s *snapshot) close() {
	for _, d := range s.downloads {
		d.close()
	}
}
