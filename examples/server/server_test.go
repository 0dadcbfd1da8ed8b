package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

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

	constants := s.rt.Stats().Memory.InUse // of the Program
	var answer struct{ Pi float64 }
	if err := json.Unmarshal([]byte(get("/pi", http.StatusOK)), &answer); err != nil || math.Abs(answer.Pi-math.Pi) > 0.01 {
		t.Errorf("got %v, %v", answer.Pi, err)
	}
	get("/pi?samples=-1", http.StatusBadRequest)
	metrics := get("/metrics", http.StatusOK)
	for _, want := range []string{
		`opkit_calls_total{backend="builtin",op="uniform"} 1`, `opkit_call_seconds_count{backend="builtin",op="mean"} 1`,
		fmt.Sprintf("opkit_arena_bytes{kind=\"in_use\"} %d\n", constants), `opkit_backend_ready{backend="builtin"} 1`,
	} {
		if !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %s:\n%s", want, metrics)
		}
	}
}

func TestABackendThatStopsServingGoesToZero(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "opkit-backend-broken.exe")
	if err := os.WriteFile(path, []byte("not a program"), 0o700); err != nil {
		t.Fatal(err)
	}
	s, err := newService(t.Context(), opkit.WithBackendFolders(folder))
	if err != nil {
		t.Fatal(err)
	}
	defer s.rt.Close()
	check := func(backend string) {
		t.Helper()
		response := httptest.NewRecorder()
		s.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
		if want := `opkit_backend_ready{backend="` + backend + `"} 0`; !strings.Contains(response.Body.String(), want) {
			t.Errorf("the metrics lack %s:\n%s", want, response.Body)
		}
	}
	check("broken")
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	for len(s.rt.Backends()) > 1 {
		time.Sleep(10 * time.Millisecond)
	}
	check("broken")
	_ = s.rt.Close()
	check("builtin")
}
