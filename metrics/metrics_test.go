package metrics_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/internal/check/testplugin"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/metrics"
)

type host struct {
	*opkit.Runtime
	t        *testing.T
	registry *prometheus.Registry
}

func open(t *testing.T, options ...opkit.Option) host {
	rt, err := opkit.Open(t.Context(), append([]opkit.Option{opkit.WithBackendFolders(), opkit.WithoutAccelerationWarning()}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = rt.Close() })
	h := host{rt, t, prometheus.NewPedanticRegistry()}
	h.registry.MustRegister(metrics.NewCollector(rt))
	return h
}

// call gives the op a tensor of one value, as each of the named inputs.
func (h host) call(op string, value float32, inputs ...string) {
	h.t.Helper()
	x, err := opkit.FromSlice(h.Runtime, []float32{value})
	var args []opkit.Arg
	for _, name := range inputs {
		args = append(args, opkit.Input(name, x))
	}
	if err == nil {
		_, err = h.Run(h.t.Context(), op, args...)
	}
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h host) expect(lines ...string) {
	h.t.Helper()
	response := httptest.NewRecorder()
	promhttp.HandlerFor(h.registry, promhttp.HandlerOpts{}).ServeHTTP(response, httptest.NewRequestWithContext(h.t.Context(), http.MethodGet, "/", nil))
	for _, line := range lines {
		if !strings.Contains(response.Body.String(), "\nopkit_"+line+"\n") {
			h.t.Fatalf("the metrics lack %s:\n%s", line, response.Body)
		}
	}
}

// only returns a vector backend with generic's float32 kernel for one op.
func only(op string, accept func(*kernelapi.Call) error) kernelapi.Backend {
	d := kernelapi.Description{Name: "vector", Priority: kernelapi.PriorityVector}
	for _, k := range generic.New().Describe().Kernels {
		if k.Op == op && k.DType == attr.Float32 {
			k.Accept = accept
			d.Kernels = append(d.Kernels, k)
		}
	}
	return d
}

func TestCallsAreCountedAndTimed(t *testing.T) {
	h := open(t, opkit.WithMemoryBudget(500_000))
	h.call("relu", 1, "x")
	h.call("relu", 1, "x")
	h.expect(`calls_total{backend="builtin",op="relu"} 2`, `errors_total{backend="builtin",op="relu"} 0`,
		`call_seconds_count{backend="builtin",op="relu"} 2`, `arena_bytes{kind="budget"} 500000`, `backend_ready{backend="builtin"} 1`)
	_ = h.Close()
	h.expect(`backend_ready{backend="builtin"} 0`, "accelerated 0")
}

func TestFallbacksHaveReasons(t *testing.T) {
	h := open(t, opkit.WithBackend(only("relu", func(*kernelapi.Call) error { return os.ErrInvalid })))
	h.call("relu", 1, "x")
	h.call("exp", 1, "x")
	h.expect(`fallbacks_total{backend="builtin",op="relu",reason="declined"} 1`, `fallbacks_total{backend="builtin",op="exp",reason="unsupported"} 1`)
}

func TestACrashIsCounted(t *testing.T) {
	folder := t.TempDir()
	testplugin.Install(t, folder, testplugin.Behaviour{Name: "frail"})
	h := open(t, opkit.WithBackendFolders(folder))
	events := h.Events(t.Context())
	h.call("add", testplugin.Crash, "x", "y")
	for (<-events).Kind != opkit.EventRestarted {
	}
	h.expect(`fallbacks_total{backend="builtin",op="add",reason="down"} 1`, `errors_total{backend="frail",op="add"} 1`, "crashes_total 1", "restarts_total 1")
}

func TestOnlyAWinnerOfMatmulAccelerates(t *testing.T) {
	open(t).expect("accelerated 0")
	open(t, opkit.WithBackend(generic.New()), opkit.WithPriority("generic", 300)).expect("accelerated 0")
	open(t, opkit.WithBackend(only("relu", nil))).expect("accelerated 0")
	open(t, opkit.WithBackend(only("matmul", nil))).expect("accelerated 1")
}

func TestOtherPackagesLinkNoPrometheus(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "..", "../onnx", "../p2p", "../embedder", "../backends/...", "../kernelapi/serve").Output()
	if err != nil || strings.Contains(string(out), "prometheus") {
		t.Errorf("go list: %v\n%s", err, out)
	}
}
