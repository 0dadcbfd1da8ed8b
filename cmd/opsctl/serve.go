package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/server"
	"github.com/opkit/opkit/metrics"
)

const (
	maxServeRequests = 1_000_000
	maxServeTimeout  = 24 * time.Hour
)

func (a *app) serveCommand() *cobra.Command {
	var address string
	config := server.Config{MaxBody: 64 << 20}
	command := &cobra.Command{
		Use:   "serve [NAME=]MODEL...",
		Short: "Serve models over HTTP, by the Open Inference Protocol",
		Long: "Serve ONNX files and Paddle programs by the HTTP form of the Open Inference Protocol (KServe's v2),\n" +
			"with binary tensors. A model is at /v2/models/NAME, and NAME defaults to its file's stem.\n" +
			"A model whose file changes is loaded again. On a signal, the requests in flight are answered first.\n" +
			"There is no TLS and no authentication.",
		Example:           "  opsctl serve resnet18.onnx\n  opsctl serve embed=minilm/model.onnx ocr=ocr/inference.json --listen :8000",
		ValidArgsFunction: completeFile,
		RunE: func(command *cobra.Command, words []string) (err error) {
			if _, _, err := net.SplitHostPort(address); err != nil {
				return usagef("--listen is %q; want HOST:PORT, or :PORT for every interface", address)
			}
			switch {
			case config.Timeout <= 0 || config.Timeout > maxServeTimeout:
				return usagef("--timeout is %v; want above 0, and at most %v", config.Timeout, maxServeTimeout)
			case min(config.Concurrency, config.MaxQueue) < 0 || max(config.Concurrency, config.MaxQueue) > maxServeRequests:
				return usagef("--concurrency and --max-queue must be from 0 to %d", maxServeRequests)
			}
			if config.Models, err = parseSources(words); err != nil {
				return err
			}
			return a.serve(command.Context(), address, config)
		},
	}
	set := command.Flags()
	set.StringVar(&address, "listen", "127.0.0.1:8000", "listen on this `address`; with port 0 the system picks one")
	set.Var((*sizeFlag)(&config.MaxBody), "max-body", "refuse a request above this `size`, in bytes, KiB, MiB or GiB")
	set.DurationVar(&config.Timeout, "timeout", 30*time.Second, "refuse a request that takes longer than this to arrive, wait and run")
	set.IntVar(&config.Concurrency, "concurrency", 0, "run `n` requests of each model at once (default: the number of threads)")
	set.IntVar(&config.MaxQueue, "max-queue", 128, "let `n` more requests of each model wait, and refuse the rest")
	return command
}

// parseSources reads words of the form NAME=PATH or PATH.
func parseSources(words []string) (sources []server.Source, err error) {
	if len(words) == 0 {
		return nil, usagef("name a model: an ONNX file, or a Paddle program's .json")
	}
	for _, word := range words {
		name, path, named := strings.Cut(word, "=")
		if !named || strings.ContainsAny(name, "/"+string(os.PathSeparator)) {
			name, path = withoutExtension(filepath.Base(word)), word
		}
		switch {
		case path == "":
			return nil, usagef("%q has no path; want PATH or NAME=PATH", word)
		case strings.Trim(name, "./") == "" || name != oneLine(name):
			return nil, usagef("%q cannot name a model in a URL; give another, as in NAME=%s", name, path)
		case slices.ContainsFunc(sources, func(s server.Source) bool { return s.Name == name }):
			return nil, usagef("two models are named %q; give one another name, as in NAME=%s", name, path)
		}
		// The weights of a large ONNX model have these names from PyTorch and from Hugging Face.
		source := server.Source{Name: name, Path: path, Load: formatOf(path).load, Platform: "onnx_onnxv1", Weights: []string{path + ".data", path + "_data"}}
		if slices.Contains(paddleExtensions, extension(path)) {
			source.Platform, source.Weights = "paddle_pir", []string{withoutExtension(path) + ".pdiparams"}
		}
		sources = append(sources, source)
	}
	return sources, nil
}

func withoutExtension(path string) string { return strings.TrimSuffix(path, filepath.Ext(path)) }

func (a *app) serve(ctx context.Context, address string, config server.Config) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	config.Version, config.Pin, config.Log = buildVersion(), a.backend, slog.New(slog.NewTextHandler(a.stderr, nil))
	var options []opkit.Option
	if os.Getenv("OPKIT_LOG") == "" { // a server does not keep quiet about its backends
		options = append(options, opkit.WithLogger(config.Log))
	}
	return a.withRuntime(ctx, func(rt *opkit.Runtime) error {
		if a.backend != "" && !slices.ContainsFunc(rt.Backends(), func(b opkit.BackendInfo) bool { return b.Name == a.backend }) {
			return fmt.Errorf("there is no backend %q; 'opsctl backends' lists them", a.backend)
		}
		if config.Concurrency == 0 {
			config.Concurrency = rt.Threads()
		}
		config.Registry = prometheus.NewRegistry()
		config.Registry.MustRegister(metrics.NewCollector(rt), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		return server.Serve(ctx, rt, listener, config, func() error { return a.announce(listener.Addr(), config.Models) })
	}, options...)
}

// serveJSON is printed once, when every model is ready.
type serveJSON struct {
	Address string       `json:"address"`
	Models  []servedJSON `json:"models"`
}

type servedJSON struct {
	Name string `json:"name"`
	Path string `json:"path"`
}

func (a *app) announce(address net.Addr, sources []server.Source) error {
	document := serveJSON{Address: address.String()}
	var names []string
	for _, source := range sources {
		document.Models, names = append(document.Models, servedJSON{source.Name, source.Path}), append(names, source.Name)
	}
	return a.print(document, func(w io.Writer) { fmt.Fprintf(w, "serving %s at http://%s\n", strings.Join(names, ", "), address) })
}
