package server

import (
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/inference"
	"github.com/opkit/opkit/internal/format/modelfile"
)

// onlyVersion is the version of every model, for the many clients that always name one.
const onlyVersion = "1"

// A handler has written nothing if it returns an error.
type handler func(http.ResponseWriter, *http.Request) error

type object = map[string]any

func (s *server) routes() http.Handler {
	mux := http.NewServeMux()
	route := func(method, path string, h handler) { mux.Handle(path, s.refusing(only(method, h))) }
	route(http.MethodGet, "/v2", s.metadata)
	route(http.MethodGet, "/v2/{$}", s.metadata)
	route(http.MethodGet, "/v2/health/live", live)
	route(http.MethodGet, "/v2/health/ready", s.ready)
	for _, path := range []string{"/v2/models/{model}", "/v2/models/{model}/versions/{version}"} {
		route(http.MethodGet, path, s.withModel(modelMetadata))
		route(http.MethodGet, path+"/ready", s.withModel(modelReady))
		route(http.MethodPost, path+"/infer", s.withModel(s.infer))
	}
	mux.Handle("/metrics", promhttp.HandlerFor(s.Registry, promhttp.HandlerOpts{}))
	mux.Handle("/", s.refusing(func(_ http.ResponseWriter, r *http.Request) error {
		return refusef(http.StatusNotFound, "there is nothing at %s; models are at /v2/models/NAME", modelfile.Quote(r.URL.Path))
	}))
	return mux
}

// only does what a method in a ServeMux's pattern would, but with an error in the protocol's form.
func only(method string, h handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if r.Method == method || r.Method == http.MethodHead && method == http.MethodGet {
			return h(w, r)
		}
		w.Header().Set("Allow", method)
		return refusef(http.StatusMethodNotAllowed, "the method is %s; want %s", modelfile.Quote(r.Method), method)
	}
}

func (s *server) withModel(h func(http.ResponseWriter, *http.Request, *model) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		name, version := r.PathValue("model"), r.PathValue("version")
		m := s.models[name]
		if m == nil {
			return refusef(http.StatusNotFound, "there is no model %s; the server has %s",
				modelfile.Quote(name), quoteNames(s.Models, func(m Source) string { return m.Name }))
		} else if version != "" && version != onlyVersion {
			return refusef(http.StatusNotFound, "model %q has no version %s; its only one is %s", name, modelfile.Quote(version), onlyVersion)
		}
		return h(w, r, m)
	}
}

func (s *server) metadata(w http.ResponseWriter, _ *http.Request) error {
	writeJSON(w, http.StatusOK, object{"name": "opkit", "version": s.Version, "extensions": []string{"binary_tensor_data"}})
	return nil
}

func live(w http.ResponseWriter, _ *http.Request) error {
	writeJSON(w, http.StatusOK, object{"live": true})
	return nil
}

func (s *server) ready(w http.ResponseWriter, _ *http.Request) error {
	for _, m := range s.models {
		if err := m.use(func(*opkit.Program) error { return nil }); err != nil {
			return err
		}
	}
	writeJSON(w, http.StatusOK, object{"ready": true})
	return nil
}

func modelReady(w http.ResponseWriter, _ *http.Request, m *model) error {
	return m.use(func(*opkit.Program) error {
		writeJSON(w, http.StatusOK, object{"name": m.Name, "ready": true})
		return nil
	})
}

func modelMetadata(w http.ResponseWriter, _ *http.Request, m *model) error {
	return m.use(func(program *opkit.Program) error {
		writeJSON(w, http.StatusOK, object{
			"name": m.Name, "versions": []string{onlyVersion}, "platform": m.Platform,
			"inputs": describe(program.Inputs()), "outputs": describe(program.Outputs()),
		})
		return nil
	})
}

func describe(ports []opkit.Port) []inference.Description {
	described := make([]inference.Description, len(ports))
	for i, port := range ports {
		described[i] = inference.Describe(port.Name, port.Meta)
	}
	return described
}

func writeJSON(w http.ResponseWriter, status int, document object) {
	text, _ := json.Marshal(document) // it holds only plain values
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(text)+1))
	w.WriteHeader(status)
	_, _ = w.Write(append(text, '\n')) // a client that has gone needs no answer
}
