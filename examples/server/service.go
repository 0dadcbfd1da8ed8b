package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/metrics"
)

const maxSamples = 10_000_000

type service struct {
	http.ServeMux
	rt       *opkit.Runtime
	fraction *opkit.Program
}

func newService(ctx context.Context, options ...opkit.Option) (*service, error) {
	rt, err := opkit.Open(ctx, options...)
	if err != nil {
		return nil, err
	}
	s := &service{rt: rt}
	if s.fraction, err = fractionInCircle(ctx, rt); err != nil {
		return nil, cmp.Or(err, rt.Close())
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(rt))
	s.HandleFunc("GET /pi", s.pi)
	s.HandleFunc("GET /backends", func(w http.ResponseWriter, _ *http.Request) { reply(w, rt.Backends()) })
	s.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return s, nil
}

// fractionInCircle takes points as [2, n], and gives the share of them that lie within 1 of the origin.
func fractionInCircle(ctx context.Context, rt *opkit.Runtime) (*opkit.Program, error) {
	b := rt.NewBuilder()
	points := b.Input("points", attr.Float32, 2, meta.Unknown)
	inside := b.LessThan(b.ColwiseSum(b.Multiply(points, points)), b.Full(nil, 1))
	return b.Build(ctx, b.Mean(b.Cast(inside, attr.Float32)))
}

func (s *service) pi(w http.ResponseWriter, r *http.Request) {
	samples, err := strconv.Atoi(cmp.Or(r.FormValue("samples"), "1000000"))
	if err != nil || samples < 1 || samples > maxSamples {
		http.Error(w, fmt.Sprintf("samples must be from 1 to %d", maxSamples), http.StatusBadRequest)
		return
	}
	estimate, err := s.estimate(r.Context(), samples)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	reply(w, map[string]any{"pi": estimate, "samples": samples})
}

func (s *service) estimate(ctx context.Context, samples int) (float32, error) {
	points, err := s.rt.Uniform(ctx, []int{2, samples})
	if err != nil {
		return 0, err
	}
	defer points.Release()
	out, err := s.fraction.Run(ctx, opkit.Input("points", points))
	if err != nil {
		return 0, err
	}
	defer out[0].Release()
	var fraction [1]float32
	err = opkit.CopyTo(out[0], fraction[:])
	return 4 * fraction[0], err
}

func reply(w http.ResponseWriter, document any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(document) // it fails only if the client has gone
}
