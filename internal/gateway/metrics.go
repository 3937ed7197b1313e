package gateway

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// metrics have no label that a user, an agent or a worker chooses.
type metrics struct {
	starts   *prometheus.HistogramVec
	tools    *prometheus.HistogramVec
	refusals *prometheus.CounterVec
	streams  prometheus.Gauge
	all      []prometheus.Collector
}

func newMetrics(g *Gateway) *metrics {
	const prefix = "caddy_computers_"
	seconds := prometheus.ExponentialBuckets(0.005, 2.5, 12)
	m := &metrics{
		starts:   prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + "worker_start_seconds", Help: "Time to start a worker.", Buckets: seconds}, []string{"outcome"}),
		tools:    prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + "tool_call_seconds", Help: "Time to answer a tool call.", Buckets: seconds}, []string{"tool", "outcome"}),
		refusals: prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + "refusals_total", Help: "Requests, calls and connections refused."}, []string{"reason"}),
		streams:  prometheus.NewGauge(prometheus.GaugeOpts{Name: prefix + "streams", Help: "Open screen streams."}),
	}
	m.all = []prometheus.Collector{
		m.starts, m.tools, m.refusals, m.streams,
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + "workers", Help: "Workers linked to this gateway."}, func() float64 { return float64(len(g.fleet.Workers())) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + "sessions", Help: "Viewer sessions that count against this gateway's quotas."}, func() float64 { return float64(g.sessions.count()) }),
	}
	return m
}

// Collectors returns the gateway's metrics, to register anew with each configuration.
func (g *Gateway) Collectors() []prometheus.Collector { return g.metrics.all }

func outcome(failed bool) string {
	if failed {
		return "failure"
	}
	return "success"
}

func (m *metrics) workerStarted(took time.Duration, err error) {
	m.starts.WithLabelValues(outcome(err != nil)).Observe(took.Seconds())
}

func (m *metrics) toolCalled(tool string, failed bool, took time.Duration) {
	m.tools.WithLabelValues(tool, outcome(failed)).Observe(took.Seconds())
}
