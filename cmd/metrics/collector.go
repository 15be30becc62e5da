package metrics

import (
	"context"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

// A collector writes samples when scraped. It describes nothing beforehand, so
// that each metric is named in one place.
type collector func(ctx context.Context, out samples)

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
	defer cancel()
	c(ctx, samples{metrics: metrics})
}

// samples writes metrics that share some labels.
type samples struct {
	metrics        chan<- prometheus.Metric
	labels, values []string
}

func (s samples) with(label, value string) samples {
	return samples{s.metrics, append(slices.Clip(s.labels), label), append(slices.Clip(s.values), value)}
}

func (s samples) desc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("sluice_"+name, help, s.labels, nil)
}

func (s samples) gauge(name, help string, value float64) {
	s.write(prometheus.NewConstMetric(s.desc(name, help), prometheus.GaugeValue, value, s.values...))
}

func (s samples) counter(name, help string, value float64) {
	s.write(prometheus.NewConstMetric(s.desc(name, help), prometheus.CounterValue, value, s.values...))
}

// write leaves out a sample whose label is not UTF-8, rather than fail the scrape.
func (s samples) write(metric prometheus.Metric, err error) {
	if err == nil {
		s.metrics <- metric
	}
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
