package metrics_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/metrics"
)

func ExampleNewCollector() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx, opkit.WithBackendFolders()) // no plugins, so calls run on builtin
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	prometheus.MustRegister(metrics.NewCollector(rt))
	http.Handle("GET /metrics", promhttp.Handler())

	x, _ := opkit.FromSlice(rt, []float32{1, -2, 3})
	if _, err := rt.Relu(ctx, x); err != nil {
		log.Fatal(err)
	}

	// A service would call http.ListenAndServe. This makes the request that Prometheus would.
	response := httptest.NewRecorder()
	http.DefaultServeMux.ServeHTTP(response, httptest.NewRequestWithContext(ctx, http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(response.Body.String()) {
		if strings.HasPrefix(line, "opkit_calls_total") {
			fmt.Print(line)
		}
	}
	// Output: opkit_calls_total{backend="builtin",op="relu"} 1
}
