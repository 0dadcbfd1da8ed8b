package main

import (
	"encoding/json"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/opkit/opkit"
)

func TestServiceComputesAndCounts(t *testing.T) {
	s, err := newService(t.Context(), opkit.WithBackendFolders(), opkit.WithSeed(1))
	if err != nil {
		t.Fatal(err)
	}
	defer s.rt.Close()
	server := httptest.NewServer(s)
	defer server.Close()
	get := func(path string, status int) string {
		response, err := server.Client().Get(server.URL + path)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode != status {
			t.Fatalf("%s: status %d, %v: %s", path, response.StatusCode, err, body)
		}
		return string(body)
	}

	var answer struct{ Pi float64 }
	if err := json.Unmarshal([]byte(get("/pi", http.StatusOK)), &answer); err != nil || math.Abs(answer.Pi-math.Pi) > 0.01 {
		t.Errorf("got %v, %v", answer.Pi, err)
	}
	get("/pi?samples=-1", http.StatusBadRequest)
	metrics := get("/metrics", http.StatusOK)
	for _, want := range []string{
		`opkit_calls_total{backend="builtin",op="uniform"} 1`, `opkit_call_seconds_count{backend="builtin",op="mean"} 1`,
		`opkit_arena_bytes{kind="in_use"} 0`, `opkit_backend_ready{backend="builtin"} 1`,
	} {
		if !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %s:\n%s", want, metrics)
		}
	}
}
