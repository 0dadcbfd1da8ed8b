package main

import (
	"maps"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/opkit/opkit"
)

func newDurations() *prometheus.HistogramVec {
	return prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "opkit_call_seconds", Help: "Time of each kernel call.", Buckets: prometheus.ExponentialBuckets(1e-6, 4, 11),
	}, []string{"backend", "op"})
}

// collector reads the Runtime's own counters at each scrape.
type collector struct {
	rt                         *opkit.Runtime
	calls, errors, fallbacks   *prometheus.Desc
	ready, memory              *prometheus.Desc
	crashes, restarts, reloads *prometheus.Desc

	mu   sync.Mutex
	seen map[string]int // the last readiness, by name
}

func newCollector(rt *opkit.Runtime) *collector {
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("opkit_"+name, help, labels, nil)
	}
	return &collector{
		rt:        rt,
		seen:      map[string]int{},
		calls:     describe("calls_total", "Kernel calls.", "backend", "op"),
		errors:    describe("errors_total", "Kernel calls that failed, also those then repeated elsewhere.", "backend", "op"),
		fallbacks: describe("fallbacks_total", "Kernel calls that a better backend could not take.", "backend", "op"),
		ready:     describe("backend_ready", "1 if the backend is serving, and otherwise 0.", "backend"),
		memory:    describe("arena_bytes", "Tensor memory.", "kind"),
		crashes:   describe("crashes_total", "Backend processes that died or froze."),
		restarts:  describe("restarts_total", "Backend processes started again."),
		reloads:   describe("reloads_total", "Backends replaced by a new version."),
	}
}

// Describe sends nothing, since the labels are not known beforehand.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(metrics chan<- prometheus.Metric) {
	count := func(desc *prometheus.Desc, n uint64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n), labels...)
	}
	gauge := func(desc *prometheus.Desc, n int, label string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(n), label)
	}
	stats := c.rt.Stats()
	for _, s := range stats.Calls {
		count(c.calls, s.Calls, s.Backend, s.Op)
		count(c.errors, s.Errors, s.Backend, s.Op)
		count(c.fallbacks, s.Fallbacks, s.Backend, s.Op)
	}
	count(c.crashes, uint64(stats.Crashes))
	count(c.restarts, uint64(stats.Restarts))
	count(c.reloads, uint64(stats.Reloads))
	gauge(c.memory, stats.Memory.InUse, "in_use")
	gauge(c.memory, stats.Memory.Resident, "resident")
	gauge(c.memory, stats.Memory.Budget, "budget")
	for name, ready := range c.readiness() {
		gauge(c.ready, ready, name)
	}
}

// readiness covers every backend ever seen, so that one whose file is removed
// goes to 0 too. Of several with one name, at most one is ready.
func (c *collector) readiness() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.seen {
		c.seen[name] = 0
	}
	for _, b := range c.rt.Backends() {
		ready := c.seen[b.Name]
		if b.State == opkit.StateReady {
			ready = 1
		}
		c.seen[b.Name] = ready
	}
	return maps.Clone(c.seen)
}
