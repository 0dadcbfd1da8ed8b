package server

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/check/onnxtext"
	"github.com/opkit/opkit/onnx"
)

const (
	inferPath = "/v2/models/m/infer"
	oneIndex  = `{"inputs":[{"name":"x","datatype":"INT64","shape":[1],"data":[1]}]}`
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// writeModel puts a model in place in one step. It looks x up in a table that has value at index 1.
func writeModel(path string, value int) {
	text := fmt.Sprintf("opset 13\ninput x int64[n]\ny = Gather int64:[0,%d] x\noutput y", value)
	must(0, os.WriteFile(path+".tmp", onnxtext.Model(text), 0o600))
	must(0, os.Rename(path+".tmp", path))
}

// setUp completes config with the model "m", which gives 10 for oneIndex.
func setUp(t *testing.T, config Config) (*opkit.Runtime, Config) {
	rt := must(opkit.Open(t.Context(), opkit.WithBackendFolders(), opkit.WithMemoryBudget(16<<20)))
	t.Cleanup(func() { rt.Close() })
	path := filepath.Join(t.TempDir(), "m.onnx")
	writeModel(path, 10)
	config.Models = []Source{{Name: "m", Path: path, Weights: []string{path + ".data"}, Load: onnx.LoadFile}}
	config.Log, config.Registry = slog.New(slog.DiscardHandler), prometheus.NewRegistry()
	config.MaxBody, config.Timeout = cmp.Or(config.MaxBody, 1<<20), cmp.Or(config.Timeout, time.Hour)
	config.Concurrency = cmp.Or(config.Concurrency, 1)
	return rt, config
}

// fixture is a server whose model is polled only by the test.
type fixture struct {
	*server
	client
	model *model
}

func start(t *testing.T, config Config) fixture {
	s := newServer(setUp(t, config))
	must(0, s.loadModels(t.Context()))
	t.Cleanup(s.closeModels)
	web := httptest.NewServer(s.routes())
	t.Cleanup(web.Close)
	return fixture{s, client{t, web.Listener.Addr().String()}, s.models["m"]}
}

// serve runs Serve until stop, which returns its error.
func serve(t *testing.T, rt *opkit.Runtime, config Config) (c client, ready chan struct{}, stop func() error) {
	listener, ready, done := must(net.Listen("tcp", "127.0.0.1:0")), make(chan struct{}), make(chan error, 1)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { done <- Serve(ctx, rt, listener, config, func() error { close(ready); return nil }) }()
	return client{t, listener.Addr().String()}, ready, func() error { cancel(); return <-done }
}

type client struct {
	t       *testing.T
	address string
}

// ask posts a body, or gets if that is empty. It gives the status and the answer as one text.
func (c client) ask(path, body string, headers ...string) string {
	request := must(http.NewRequest(http.MethodPost, "http://"+c.address+path, strings.NewReader(body)))
	if body == "" {
		request.Method = http.MethodGet
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return textOf(http.DefaultClient.Do(request))
}

func textOf(response *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return fmt.Sprintf("%d %s", response.StatusCode, must(io.ReadAll(response.Body)))
}

func (c client) expect(answer string, status int, part string) {
	c.t.Helper()
	if !strings.HasPrefix(answer, fmt.Sprint(status)) || !strings.Contains(answer, part) {
		c.t.Errorf("got %.2000s; want %d with %s", answer, status, part)
	}
}

// until waits for what is bound to happen.
func until(done func() bool) {
	for !done() {
		time.Sleep(time.Millisecond)
	}
}
