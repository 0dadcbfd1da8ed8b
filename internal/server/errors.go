package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/internal/format/printable"
)

// statusClientGone is nginx's status for a request whose client has hung up. Only the metrics show it.
const statusClientGone = 499

// refusal is an error that knows its status.
type refusal struct {
	error
	status int
}

func refusef(status int, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), status}
}

// statusOf tells a client whether to mend its request (4xx) or to send it again (503).
func statusOf(err error) int {
	refused, isRefusal := errors.AsType[refusal](err)
	budget, overBudget := errors.AsType[*opkit.BudgetError](err)
	kernel, inKernel := errors.AsType[*opkit.KernelError](err)
	_, lost := errors.AsType[*opkit.BackendLostError](err)
	switch {
	case err == nil:
		return http.StatusOK
	case isRefusal:
		return refused.status
	case errors.Is(err, context.Canceled):
		return statusClientGone
	case overBudget && budget.Size > budget.Budget:
		return http.StatusRequestEntityTooLarge
	case overBudget, lost:
		return http.StatusServiceUnavailable
	case errors.Is(err, opkit.ErrInvalid), inKernel && !kernel.Panicked:
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

// refusing sends a handler's error to the client.
func (s *server) refusing(h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := h(w, r)
		if err == nil {
			return
		}
		status := statusOf(err)
		switch status {
		case http.StatusInternalServerError:
			s.Log.Error("a request failed", "path", r.URL.Path, "error", err)
		case http.StatusServiceUnavailable:
			w.Header().Set("Retry-After", "1")
		}
		// The answer goes at once, and the rest of the body is then dropped as it comes. A client
		// that reads only after it has written would otherwise see a broken pipe, and not the cause.
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		writeJSON(w, status, object{"error": err.Error()})
		_ = control.Flush()
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			panic(http.ErrAbortHandler) // closes the connection, whose next bytes would be no request
		}
	}
}

// quoteNames lists the choices that a client had.
func quoteNames[T any](items []T, name func(T) string) string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = modelfile.Quote(name(item))
	}
	return printable.Line(strings.Join(names, ", "), modelfile.PathLimit)
}
