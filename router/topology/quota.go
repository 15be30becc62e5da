package topology

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
)

const quotaWarningInterval = 10 * time.Second

// ErrQuota means that etcd is out of space, and answers reads only. An error that is ErrQuota is ErrUnavailable
// too, because etcd may apply the very write with which it raises the alarm.
var ErrQuota = errors.New("etcd refuses writes")

type quotaError struct {
	where      string
	isEmbedded bool
}

func (e quotaError) Error() string {
	if e.isEmbedded {
		return fmt.Sprintf("etcd %s refuses writes: its disk is full", e.where)
	}
	return fmt.Sprintf("etcd %s refuses writes: its space quota is exceeded (NOSPACE); compact and defragment it, then run `etcdctl alarm disarm`", e.where)
}

func (quotaError) Unwrap() []error { return []error{ErrQuota, ErrUnavailable} }

// reportQuota logs a refused write, whose caller may retry in silence, and returns its error.
func (c *Client) reportQuota() error {
	err := quotaError{c.where, c.isEmbedded}
	c.quotaWarning.Do(func() {
		c.log.Warn("etcd is out of space: no node can join or take over, no slot can move, and new proxies are not listed", "cause", err)
	})
	return err
}

// CheckQuota returns ErrQuota if etcd is known to refuse writes, and otherwise nil. It writes nothing.
func (c *Client) CheckQuota(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	status, _ := etcdserverpb.NewMaintenanceClient(c.fastest.Load().ActiveConnection()).Status(ctx, new(etcdserverpb.StatusRequest))
	if slices.ContainsFunc(status.GetErrors(), func(alarm string) bool { return strings.Contains(alarm, etcdserverpb.AlarmType_NOSPACE.String()) }) {
		return quotaError{c.where, c.isEmbedded}
	}
	return nil
}

// drawProxyNumber stands in for the counter. A client id holds 17 bits of the number,
// so it draws from the upper half of those, which the counter reaches last.
func drawProxyNumber(running []Presence) uint64 {
	const half = 1 << 16
	for {
		number := half + rand.Uint64N(half)
		if !slices.ContainsFunc(running, func(p Presence) bool { return p.Number == number }) {
			return number
		}
	}
}
