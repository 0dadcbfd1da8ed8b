package metrics

import (
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/registry"
)

// callMetrics are those that take a look at each call.
type callMetrics struct {
	seconds   *prometheus.HistogramVec
	fallbacks *prometheus.CounterVec
	series    sync.Map // from a callKind to its *series: the vectors' own look-up takes a lock that all callers share
}

type callKind struct {
	backend, op string
	reason      registry.FallbackReason
}

type series struct {
	seconds   prometheus.Observer
	fallbacks prometheus.Counter // nil for calls that are no fallbacks
}

func newCallMetrics() *callMetrics {
	return &callMetrics{
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "opkit_call_seconds", Help: "Time of each kernel call.", Buckets: prometheus.ExponentialBuckets(1e-6, 4, 13),
		}, []string{"backend", "op"}),
		fallbacks: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "opkit_fallbacks_total", Help: "Kernel calls that a better backend could not take.",
		}, []string{"backend", "op", "reason"}),
	}
}

func (m *callMetrics) observe(call opkit.CallInfo) {
	s := m.seriesOf(callKind{call.Backend, call.Op, call.FallbackReason})
	s.seconds.Observe(call.Duration.Seconds())
	if s.fallbacks != nil {
		s.fallbacks.Inc()
	}
}

func (m *callMetrics) seriesOf(kind callKind) *series {
	if s, ok := m.series.Load(kind); ok {
		return s.(*series)
	}
	s := &series{seconds: m.seconds.WithLabelValues(valid(kind.backend, kind.op)...)}
	if kind.reason != "" {
		s.fallbacks = m.fallbacks.WithLabelValues(valid(kind.backend, kind.op, string(kind.reason))...)
	}
	m.series.Store(kind, s)
	return s
}

// valid mends labels that are not UTF-8, on which the client panics.
func valid(labels ...string) []string {
	for i, label := range labels {
		labels[i] = strings.ToValidUTF8(label, "\uFFFD")
	}
	return labels
}
