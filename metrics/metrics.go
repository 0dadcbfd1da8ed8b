// Package metrics exports what a Runtime counts to Prometheus.
//
//	prometheus.MustRegister(metrics.NewCollector(rt))
//	http.Handle("GET /metrics", promhttp.Handler())
//
// docs/monitoring.md lists the metrics. A host that does not import this package links no Prometheus code.
package metrics

import (
	"context"
	"maps"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/opkit/opkit"
)

var (
	callsTotal    = describe("calls_total", "Kernel calls.", "backend", "op")
	errorsTotal   = describe("errors_total", "Kernel calls that failed, also those then repeated elsewhere.", "backend", "op")
	crashesTotal  = describe("crashes_total", "Backend processes that died or froze.")
	restartsTotal = describe("restarts_total", "Backend processes started again.")
	reloadsTotal  = describe("reloads_total", "Backends replaced by a new version.")
	backendReady  = describe("backend_ready", "1 if the backend is serving, and otherwise 0.", "backend")
	accelerated   = describe("accelerated", "1 if a backend above generic wins a large float32 matmul, and otherwise 0.")
	arenaBytes    = describe("arena_bytes", "Tensor memory.", "kind")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("opkit_"+name, help, labels, nil)
}

// Collector is a prometheus.Collector for one Runtime. To register those of several,
// tell them apart with prometheus.WrapRegistererWith.
type Collector struct {
	rt    *opkit.Runtime
	calls *callMetrics

	mu    sync.Mutex
	ready map[string]bool // of every backend ever seen
}

// NewCollector returns a Collector, and has rt time its calls from now on. Make one for each Runtime, soon after
// Open: durations and fallbacks are counted from here, and the rest from Open.
func NewCollector(rt *opkit.Runtime) *Collector {
	c := &Collector{rt: rt, calls: newCallMetrics(), ready: map[string]bool{}}
	rt.WatchCalls(context.Background(), c.calls.observe)
	return c
}

// Describe implements prometheus.Collector.
func (c *Collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{callsTotal, errorsTotal, crashesTotal, restartsTotal, reloadsTotal, backendReady, accelerated, arenaBytes} {
		descs <- desc
	}
	c.calls.seconds.Describe(descs)
	c.calls.fallbacks.Describe(descs)
}

// Collect implements prometheus.Collector. It waits for no backend.
func (c *Collector) Collect(metrics chan<- prometheus.Metric) {
	counter := func(desc *prometheus.Desc, n float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, n, valid(labels...)...)
	}
	gauge := func(desc *prometheus.Desc, n int, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(n), valid(labels...)...)
	}
	stats := c.rt.Stats()
	for _, s := range stats.Calls {
		counter(callsTotal, float64(s.Calls), s.Backend, s.Op)
		counter(errorsTotal, float64(s.Errors), s.Backend, s.Op)
	}
	counter(crashesTotal, float64(stats.Crashes))
	counter(restartsTotal, float64(stats.Restarts))
	counter(reloadsTotal, float64(stats.Reloads))
	gauge(arenaBytes, stats.Memory.InUse, "in_use")
	gauge(arenaBytes, stats.Memory.Resident, "resident")
	gauge(arenaBytes, stats.Memory.Peak, "peak")
	gauge(arenaBytes, stats.Memory.Cached, "cached")
	gauge(arenaBytes, stats.Memory.Budget, "budget")
	gauge(accelerated, oneIf(c.rt.Accelerated()))
	for name, ready := range c.readiness() {
		gauge(backendReady, oneIf(ready), name)
	}
	c.calls.seconds.Collect(metrics)
	c.calls.fallbacks.Collect(metrics)
}

// readiness covers every backend ever seen, so that one whose file is removed goes to 0 too.
func (c *Collector) readiness() map[string]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.ready {
		c.ready[name] = false
	}
	for _, b := range c.rt.Backends() { // several files may have one name
		c.ready[b.Name] = c.ready[b.Name] || b.State == opkit.StateReady
	}
	return maps.Clone(c.ready)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
