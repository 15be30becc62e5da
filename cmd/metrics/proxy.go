package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/proxy"
)

// Proxy collects the metrics of the proxy in this process.
func Proxy(stats func(context.Context) (proxy.Stats, error)) prometheus.Collector {
	return collector(func(ctx context.Context, out samples) {
		s, err := stats(ctx)
		out.gauge("proxy_up", "1 if the proxy's event loops answered.", flag(err == nil))
		if err != nil {
			return
		}
		out.gauge("proxy_clients", "Clients connected.", float64(s.Clients))
		out.gauge("proxy_blocked_clients", "Clients in a blocking command.", float64(s.Blocked))
		out.gauge("proxy_subscribers", "Clients with a subscription.", float64(s.Subscribers))
		out.counter("proxy_connections_total", "Connections accepted.", float64(s.Connections))
		out.counter("proxy_rejected_connections_total", "Connections refused by --max-clients, for lack of descriptors, or in the TLS handshake.", float64(s.Rejected))
		out.counter("proxy_commands_total", "Commands received.", float64(s.Commands))
		out.counter("proxy_crossslot_total", "Commands refused with CROSSSLOT.", float64(s.CrossSlot))
		out.counter("proxy_put_backs_total", "Pops returned to their shard because they could not be delivered.", float64(s.Requeues))
		out.counter("proxy_redirects_total", "Requests that followed a moved slot.", float64(s.Redirects))
		out.counter("proxy_resends_total", "Requests sent again after a link was lost.", float64(s.Resends))
		for _, links := range s.Links {
			out := out.with("shard", links.Shard)
			out.gauge("proxy_links_up", "Links to a shard that work.", float64(links.Up))
			out.gauge("proxy_links_down", "Links to a shard that are being dialled again.", float64(links.Down))
		}
		for name, failures := range s.Failures {
			out := out.with("command", name)
			out.counter("proxy_commands_failed_total", "Commands that the proxy ran, with an error.", float64(failures.Failed))
			out.counter("proxy_commands_rejected_total", "Commands that the proxy refused before they ran.", float64(failures.Rejected))
		}
		latency := out.desc("proxy_latency_seconds", "Time from a request to its shard's answer.")
		out.write(prometheus.NewConstHistogram(latency, s.Latency.Count, s.Latency.Sum, s.Latency.Buckets))
	})
}
