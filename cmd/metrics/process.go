package metrics

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/router/topology"
)

// etcdTimeout keeps an outage of etcd from delaying a scrape for long.
const etcdTimeout = 2 * time.Second

// Etcd collects the state of etcd, as this process sees it.
func Etcd(etcd *topology.Client) prometheus.Collector {
	return collector(func(ctx context.Context, out samples) {
		ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
		defer cancel()
		err := etcd.Ping(ctx)
		if out.gauge("etcd_up", "1 if etcd answered a linearizable read.", flag(err == nil)); err == nil {
			out.gauge("etcd_quota_exceeded", "1 while etcd refuses writes for lack of space.", flag(errors.Is(etcd.CheckQuota(ctx), topology.ErrQuota)))
		}
	})
}

// Certificates collects the expiry of the certificates in use, which getExpiries returns by flag.
func Certificates(getExpiries func() map[string]time.Time) prometheus.Collector {
	return collector(func(_ context.Context, out samples) {
		for name, expiry := range getExpiries() {
			out.with("flag", name).gauge("certificate_expiry_timestamp_seconds", "Unix time at which a loaded certificate expires.", float64(expiry.Unix()))
		}
	})
}

// Restarts collects how often `sluice up` has restarted each child, unless readCounts fails.
func Restarts(readCounts func() (map[string]int, error)) prometheus.Collector {
	return collector(func(_ context.Context, out samples) {
		counts, _ := readCounts()
		for name, count := range counts {
			out.with("process", name).counter("restarts_total", "Times that `sluice up` has restarted a child.", float64(count))
		}
	})
}
