package metrics_test

import (
	"context"
	"log"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/metrics"
)

func ExampleNewCollector() {
	rt, err := opkit.Open(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()
	prometheus.MustRegister(metrics.NewCollector(rt))
	http.Handle("GET /metrics", promhttp.Handler())
}
