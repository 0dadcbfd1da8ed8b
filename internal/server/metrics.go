package server

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// The outcomes of a reload.
const (
	reloadDone    = "loaded"
	reloadRefused = "refused"
)

// metrics has labels only from the command line, so no client can add a series.
type metrics struct {
	requests, reloads *prometheus.CounterVec
	durations         *prometheus.HistogramVec
}

func newMetrics(registry prometheus.Registerer, models map[string]*model) *metrics {
	add := promauto.With(registry)
	all := &metrics{
		requests: add.NewCounterVec(prometheus.CounterOpts{
			Name: "opkit_serve_requests_total", Help: "Inference requests, by HTTP status.",
		}, []string{"model", "code"}),
		reloads: add.NewCounterVec(prometheus.CounterOpts{
			Name: "opkit_serve_model_reloads_total", Help: "Changes to a model's files, by whether they were loaded or refused.",
		}, []string{"model", "outcome"}),
		durations: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "opkit_serve_request_seconds", Help: "The time from a successful request's headers to the end of its answer.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 2, 18),
		}, []string{"model"}),
	}
	for name, m := range models {
		add.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "opkit_serve_requests_in_flight", Help: "Requests that are arriving, waiting, running or being answered.",
			ConstLabels: prometheus.Labels{"model": name},
		}, func() float64 { return float64(len(m.queue.places)) })
		// A series that starts at zero shows its first increase.
		all.requests.WithLabelValues(name, strconv.Itoa(http.StatusOK))
		all.reloads.WithLabelValues(name, reloadDone)
		all.reloads.WithLabelValues(name, reloadRefused)
	}
	return all
}

func (m *metrics) answered(model string, status int, took time.Duration) {
	m.requests.WithLabelValues(model, strconv.Itoa(status)).Inc()
	if status == http.StatusOK {
		m.durations.WithLabelValues(model).Observe(took.Seconds())
	}
}
