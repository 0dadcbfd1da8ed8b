package hub

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const commit = "0123456789abcdef0123456789abcdef01234567"

// newHub serves o/m, whose main branch has only config.json: any other file must be asked for by commit.
func newHub(t *testing.T, weights http.HandlerFunc) (Hub, *httptest.Server, *strings.Builder) {
	routes := http.NewServeMux()
	routes.HandleFunc("/o/m/resolve/main/config.json", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Repo-Commit", commit)
		fmt.Fprint(w, r.Header.Get("Authorization"))
	})
	routes.HandleFunc("/o/m/resolve/"+commit+"/sub/weights", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Linked-Etag", fmt.Sprintf(`"%x"`, sha256.Sum256(make([]byte, largeFile))))
		http.Redirect(w, r, "/storage", http.StatusFound)
	})
	routes.HandleFunc("/storage", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(largeFile))
		weights(w, r)
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL+"/")
	t.Setenv("HF_HUB_OFFLINE", "")
	t.Setenv("HF_TOKEN", "made-up")
	t.Setenv("OPKIT_MODEL_CACHE", t.TempDir())
	progress := new(strings.Builder)
	return FromEnvironment(progress), server, progress
}

func sendWeights(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, largeFile)) }

func read(t *testing.T, h Hub, model, name string) ([]byte, error) {
	files, err := h.Open(t.Context(), model)
	if err != nil {
		return nil, err
	}
	return fs.ReadFile(files, name)
}

func TestADownloadedModelNeedsNoServer(t *testing.T) {
	h, server, progress := newHub(t, sendWeights)
	for range 2 {
		if _, err := read(t, h, "o/m", "optional.json"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a missing file: got %v", err)
		}
		if got, err := read(t, h, "o/m", "config.json"); string(got) != "Bearer made-up" {
			t.Errorf("config.json: got %q, %v", got, err)
		}
		if got, err := read(t, h, "o/m", "sub/weights"); len(got) != largeFile {
			t.Errorf("the weights: got %d bytes, %v", len(got), err)
		}
		server.Close()
	}
	if got := progress.String(); got != "downloading sub/weights of o/m (1 MB)\n" {
		t.Errorf("the progress was %q", got)
	}
	if _, err := read(t, h, "o/m", "other.json"); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a file that could not be asked for: got %v", err)
	}
}

func TestAFailedDownloadLeavesNothing(t *testing.T) {
	for says, fail := range map[string]http.HandlerFunc{
		"unexpected EOF": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 10)) },
		"SHA-256":        func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("x", largeFile)) },
		"web page":       func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
		"HF_TOKEN":       func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
		"503":            func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
	} {
		var mended atomic.Bool
		h, _, _ := newHub(t, func(w http.ResponseWriter, r *http.Request) {
			if mended.Swap(true) {
				sendWeights(w, r)
			} else {
				fail(w, r)
			}
		})
		if _, err := read(t, h, "o/m", "sub/weights"); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v; want %q", err, says)
		}
		if left, _ := os.ReadDir(filepath.Join(h.Cache, "o", "m", "sub")); len(left) > 0 {
			t.Errorf("%s: the cache has %v", says, left)
		}
		if got, err := read(t, h, "o/m", "sub/weights"); len(got) != largeFile {
			t.Errorf("after %s: got %d bytes, %v", says, len(got), err)
		}
	}
}

// failing answers its first requests with a status, and the rest with the weights.
func failing(count int32, status int, retryAfter string, requests *atomic.Int32) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) > count {
			sendWeights(w, r)
			return
		}
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
	}
}

func TestPassingTroubleIsRetried(t *testing.T) {
	for _, c := range []struct {
		failures, requests int32
		status             int
		retryAfter, says   string
	}{
		{1, 2, http.StatusNotFound, "", ""},
		{2, 3, http.StatusTooManyRequests, "0", ""},
		{1, 2, http.StatusServiceUnavailable, "Mon, 01 Jan 2001 00:00:00 GMT", ""},
		{99, 1 + retries, http.StatusTooManyRequests, "0", "429"},
		{99, 1, http.StatusTooManyRequests, "86400", "429"},
	} {
		var requests atomic.Int32
		h, _, _ := newHub(t, failing(c.failures, c.status, c.retryAfter, &requests))
		_, err := read(t, h, "o/m", "sub/weights")
		if requests.Load() != c.requests || (err == nil) != (c.says == "") || !strings.Contains(fmt.Sprint(err), c.says) {
			t.Errorf("%+v: got %v after %d requests", c, err, requests.Load())
		}
	}
}

func TestAMissingFileIsAskedForInTheNextRun(t *testing.T) {
	h, _, _ := newHub(t, failing(2, http.StatusNotFound, "", new(atomic.Int32)))
	for _, want := range []error{fs.ErrNotExist, nil} {
		if _, err := read(t, h, "o/m", "sub/weights"); !errors.Is(err, want) {
			t.Errorf("got %v; want %v", err, want)
		}
	}
}

func TestAFileMissingInTwoRunsIsAskedForDaily(t *testing.T) {
	h, _, _ := newHub(t, failing(4, http.StatusNotFound, "", new(atomic.Int32)))
	for range 3 {
		if _, err := read(t, h, "o/m", "sub/weights"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v", err)
		}
	}
	if err := os.Chtimes(filepath.Join(h.Cache, "o", "m", absentFolder, "sub", "weights"), time.Time{}, time.Now().Add(-absenceLife)); err != nil {
		t.Fatal(err)
	}
	if _, err := read(t, h, "o/m", "sub/weights"); err != nil {
		t.Error(err)
	}
}

func TestOfflineMakesNoRequest(t *testing.T) {
	var requests atomic.Int32
	h, _, _ := newHub(t, failing(99, http.StatusNotFound, "", &requests))
	_, _ = read(t, h, "o/m", "sub/weights")
	requests.Store(0)
	t.Setenv("HF_HUB_OFFLINE", "True")
	h = FromEnvironment(io.Discard)
	if _, err := read(t, h, "o/m", "config.json"); err != nil {
		t.Error(err)
	}
	if _, err := read(t, h, "o/m", "sub/weights"); !errors.Is(err, fs.ErrNotExist) || requests.Load() > 0 {
		t.Errorf("a missing file: got %v after %d requests", err, requests.Load())
	}
	if _, err := read(t, h, "o/m", "other.json"); errors.Is(err, fs.ErrNotExist) || !strings.Contains(fmt.Sprint(err), "HF_HUB_OFFLINE") {
		t.Errorf("a file never asked for: got %v", err)
	}
	if err := writeText(filepath.Join(h.Cache, "o", "m", "model.safetensors"), ""); err != nil {
		t.Fatal(err)
	}
	if _, err := read(t, h, "o/m", "other.json"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a file that a whole model has done without: got %v", err)
	}
	if _, err := read(t, h, "o/m", "onnx/model.onnx"); !strings.Contains(fmt.Sprint(err), "HF_HUB_OFFLINE") {
		t.Errorf("other weights, never asked for: got %v", err)
	}
}

func TestBadNamesLeaveTheCacheEmpty(t *testing.T) {
	h, _, _ := newHub(t, sendWeights)
	for _, c := range [][3]string{
		{"o/typo", "modules.json", "no such model"},
		{"../m", "config.json", "neither a folder"},
		{"o/m", "../config.json", "invalid"},
	} {
		if _, err := read(t, h, c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: got %v", c, err)
		}
	}
	if left, _ := os.ReadDir(h.Cache); len(left) > 0 {
		t.Errorf("the cache has %v", left)
	}
}
