// Package top is the live view of a cluster's shards and queues. It only reads,
// and whatever a client named reaches the terminal as printable text alone.
package top

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/term"

	"sluice/cmd/admin"
)

// A frame that goes to a file or a pipe has this size.
const (
	plainWidth  = 100
	plainQueues = 10
)

// Run shows the cluster until ctx ends or the user quits. Without a terminal it prints one frame.
func Run(ctx context.Context, cluster *admin.Cluster, out *os.File, interval time.Duration) error {
	m, err := cluster.Map(ctx)
	if err != nil {
		return err
	}
	s := &sampler{cluster: cluster, shards: m.Shards}
	if term.IsTerminal(int(out.Fd())) {
		return show(ctx, s, interval)
	}
	first := s.next(ctx, view{})
	select { // a rate takes two samples
	case <-time.After(interval):
	case <-ctx.Done():
		return nil
	}
	_, err = fmt.Fprint(out, layOut(s.next(ctx, first), plainWidth).plain(plainQueues))
	return err
}
