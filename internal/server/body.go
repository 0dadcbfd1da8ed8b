package server

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"

	"github.com/opkit/opkit/internal/format/modelfile"
)

// bodies reads requests into memory, which the Runtime's budget does not cover. It bounds each, and their sum.
type bodies struct {
	maxEach, maxSum int64
	held            atomic.Int64
}

func newBodies(maxEach int) *bodies {
	return &bodies{maxEach: int64(maxEach), maxSum: max(512<<20, 4*int64(maxEach))}
}

// read returns a request's body, decompressed. It counts as held until drop.
func (b *bodies) read(r *http.Request) ([]byte, error) {
	if r.ContentLength > b.maxEach {
		return nil, b.explain(&http.MaxBytesError{})
	}
	plain, err := decompress(http.MaxBytesReader(nil, r.Body, b.maxEach), r.Header.Get("Content-Encoding"))
	if err != nil {
		return nil, b.explain(err)
	}
	body, err := io.ReadAll(counted{http.MaxBytesReader(nil, plain, b.maxEach), b})
	if err != nil {
		b.drop(body)
		return nil, b.explain(err)
	}
	return body, nil
}

func (b *bodies) drop(body []byte) { b.held.Add(-int64(len(body))) }

func (b *bodies) explain(err error) error {
	if _, ok := errors.AsType[refusal](err); ok {
		return err
	} else if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refusef(http.StatusRequestEntityTooLarge, "the body is above the limit of %d bytes (--max-body)", b.maxEach)
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return refusef(http.StatusRequestTimeout, "the body did not arrive in time (--timeout)")
	}
	return refusef(http.StatusBadRequest, "reading the body: %w", err)
}

func decompress(body io.ReadCloser, encoding string) (io.ReadCloser, error) {
	switch strings.ToLower(encoding) {
	case "", "identity":
		return body, nil
	case "gzip":
		return gzip.NewReader(body)
	case "deflate":
		return zlib.NewReader(body)
	}
	return nil, refusef(http.StatusUnsupportedMediaType, "the Content-Encoding is %s; want gzip, deflate or none", modelfile.Quote(encoding))
}

// counted charges bytes as they arrive, so that a length that is only announced costs nothing.
type counted struct {
	from io.Reader
	to   *bodies
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.from.Read(p)
	if c.to.held.Add(int64(n)) > c.to.maxSum {
		return n, refusef(http.StatusServiceUnavailable, "the server already holds %d bytes of requests", c.to.maxSum)
	}
	return n, err
}
