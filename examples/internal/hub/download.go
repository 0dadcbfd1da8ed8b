package hub

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const (
	// patience is how long a server may stay silent. A mirror may first fetch the whole file.
	patience = 5 * time.Minute
	// briefPatience is for a question that the cache can answer in the server's place.
	briefPatience = 2 * time.Second
	// absenceLife is how long a file that was missing in two runs is not asked for.
	absenceLife = 24 * time.Hour
	// retries is how often a busy server is asked again.
	retries = 5
	// largeFile is the size from which a download is announced.
	largeFile = 1 << 20
)

var errAbsent = errors.New("the server has no such file")

func (m *model) revision() string {
	if saved, err := os.ReadFile(filepath.Join(m.folder, commitFile)); err == nil && commitID.Match(saved) {
		return string(saved)
	}
	return "main"
}

// hasAppeared asks again for a file that was missing, since a proxy or a mirror can say so in error.
func (m *model) hasAppeared(name, mark string) bool {
	info, err := os.Stat(mark)
	settled := err == nil && info.Size() > 0 && time.Since(info.ModTime()) < absenceLife
	if settled || m.Offline || m.unreachable.Load() {
		return false
	}
	ctx, stop := context.WithTimeout(m.ctx, briefPatience)
	defer stop()
	response, err := m.get(ctx, m.revision(), name)
	switch { // A mark that cannot be written only costs a request.
	case err == nil:
		response.Body.Close()
	case !errors.Is(err, errAbsent):
		m.unreachable.Store(true)
	case exists(mark):
		_ = writeText(mark, "confirmed")
	default:
		_ = writeText(mark, "")
	}
	return err == nil
}

func (m *model) download(name, path string) error {
	revision := m.revision()
	ctx, stop := context.WithCancelCause(m.ctx)
	defer stop(nil)
	silence := time.AfterFunc(patience, func() { stop(fmt.Errorf("%s sent nothing for %v", m.server(), patience)) })
	defer silence.Stop()

	response, err := m.get(ctx, revision, name)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	err = write(path, func(file io.Writer) error {
		sum := sha256.New()
		progress, finish := m.progress(name, response.ContentLength)
		defer finish()
		if _, err := io.Copy(io.MultiWriter(file, sum, progress, watchdog{silence}), response.Body); err != nil {
			return err
		}
		got, want := hex.EncodeToString(sum.Sum(nil)), strings.Trim(header(response, "X-Linked-Etag"), `"`)
		if len(want) == len(got) && want != got {
			return fmt.Errorf("it came damaged: its SHA-256 sum is %s, not %s", got, want)
		}
		return nil
	})
	if err != nil || revision != "main" {
		return err
	}
	return writeText(filepath.Join(m.folder, commitFile), cmp.Or(header(response, "X-Repo-Commit"), revision))
}

// get uses the default client, which honours HTTPS_PROXY and NO_PROXY, and keeps
// the token from any other domain that it is redirected to.
func (m *model) get(ctx context.Context, revision, name string) (*http.Response, error) {
	address := m.Endpoint + (&url.URL{Path: "/" + m.name + "/resolve/" + revision + "/" + name}).EscapedPath()
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept-Encoding", "identity") // so that the length is known
	if m.Token != "" {
		request.Header.Set("Authorization", "Bearer "+m.Token)
	}
	response, err := m.newClient().Do(request)
	if err != nil {
		return nil, err
	}
	switch status := response.StatusCode; {
	case status == http.StatusNotFound:
		err = errAbsent
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		err = fmt.Errorf("%s answered %d %s: check the model's name, and set HF_TOKEN if it is private or gated",
			m.server(), status, http.StatusText(status))
	case status != http.StatusOK:
		err = fmt.Errorf("%s answered %d %s", m.server(), status, http.StatusText(status))
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		err = fmt.Errorf("%s answered with a web page, as a proxy's login does", m.server())
	default:
		return response, nil
	}
	response.Body.Close()
	return nil, err
}

// newClient returns a client for one request. It waits for a busy server as long
// as that says, and believes a 404 only from the hub itself, or the second time.
func (m *model) newClient() *retryablehttp.Client {
	const shortestWait, longestWait = time.Second, 30 * time.Second // unless the server says
	doubted := false
	return &retryablehttp.Client{
		HTTPClient: http.DefaultClient, RetryMax: retries, ErrorHandler: retryablehttp.PassthroughErrorHandler,
		CheckRetry: func(_ context.Context, response *http.Response, err error) (bool, error) {
			switch {
			case err != nil:
				return false, err
			case response.StatusCode == http.StatusNotFound && !doubted:
				doubted = true
				return response.Header.Get("X-Error-Code") == "", nil
			}
			busy := response.StatusCode == http.StatusTooManyRequests ||
				response.StatusCode == http.StatusServiceUnavailable && response.Header.Get("Retry-After") != ""
			return busy && retryablehttp.DefaultBackoff(0, 0, 0, response) < patience, nil
		},
		Backoff: func(_, _ time.Duration, attempt int, response *http.Response) time.Duration {
			if response.StatusCode == http.StatusNotFound {
				return 0
			}
			wait := retryablehttp.DefaultBackoff(shortestWait, longestWait, attempt, response)
			fmt.Fprintf(m.Progress, "%s is busy; trying again in %v\n", m.server(), wait.Round(time.Second))
			return wait
		},
	}
}

// server names the endpoint without any password that it holds.
func (m *model) server() string {
	if address, err := url.Parse(m.Endpoint); err == nil {
		return address.Redacted()
	}
	return "HF_ENDPOINT"
}

// header also looks in the redirects that led to a response, since it is the
// hub that describes a file, and another server that sends it.
func header(response *http.Response, name string) (value string) {
	for ; response != nil && value == ""; response = response.Request.Response {
		value = response.Header.Get(name)
	}
	return value
}

// progress draws a bar on a terminal, and writes one line anywhere else.
func (m *model) progress(name string, size int64) (counter io.Writer, finish func()) {
	if size < largeFile {
		return io.Discard, func() {}
	}
	if file, ok := m.Progress.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		fmt.Fprintf(m.Progress, "downloading %s of %s (%.0f MB)\n", name, m.name, float64(size)/1e6)
		return io.Discard, func() {}
	}
	bar := progressbar.NewOptions64(size, progressbar.OptionSetWriter(m.Progress), progressbar.OptionSetDescription(name),
		progressbar.OptionShowBytes(true), progressbar.OptionSetWidth(20), progressbar.OptionThrottle(100*time.Millisecond))
	return bar, func() { fmt.Fprintln(m.Progress) }
}

// A watchdog restarts its timer whenever it is written to.
type watchdog struct{ timer *time.Timer }

func (w watchdog) Write(data []byte) (int, error) {
	w.timer.Reset(patience)
	return len(data), nil
}
