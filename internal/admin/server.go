package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
)

// These bound what clients can take of the host.
const (
	maxClients  = 32 // more wait their turn
	maxArgument = 16 << 20
	patience    = 5 * time.Second // for a request to arrive, and for its answer to be read
)

// ErrInUse says that a live host has the socket.
var ErrInUse = errors.New("another host is answering there")

// Server answers requests. Call Listen, Handle or Answer for each request, and then Serve.
type Server struct {
	listener net.Listener
	mux      http.ServeMux
	http     http.Server
	ctx      context.Context
	stop     context.CancelFunc
}

// Listen makes a socket at path that only this user can reach. It replaces one that a dead host left, and nothing else.
func Listen(path string) (*Server, error) {
	listener, err := listenPrivately(path)
	if err != nil {
		return nil, fmt.Errorf("the admin socket %q: %w", path, err)
	}
	s := &Server{listener: netutil.LimitListener(listener, maxClients)}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.http.Handler, s.http.ReadTimeout, s.http.WriteTimeout = &s.mux, patience, patience
	s.http.SetKeepAlivesEnabled(false)
	return s, nil
}

// Context ends when the Server is closed.
func (s *Server) Context() context.Context { return s.ctx }

// Serve starts to answer, on goroutines of its own. Clients that came earlier have been waiting.
func (s *Server) Serve() {
	go func() { _ = s.http.Serve(s.listener) }() // it outlasts a shortage of descriptors, and ends only at Close
}

// Close removes the socket, and drops the clients. Closing again, or closing nil, does nothing.
func (s *Server) Close() {
	if s != nil {
		s.stop()
		_ = s.listener.Close() // Serve may not have it yet
		_ = s.http.Close()
	}
}

// Answer has a request with no argument answered by a function that cannot fail.
func Answer[Out any](s *Server, request Request, answer func() Out) {
	Handle(s, request, func(context.Context, struct{}) (Out, error) { return answer(), nil })
}

// Handle has a request answered by a function, whose context ends if the client leaves.
// Nothing is read or written while it runs, so no client can make it hold a lock for longer.
func Handle[In, Out any](s *Server, request Request, answer func(context.Context, In) (Out, error)) {
	s.mux.HandleFunc("POST "+request.path(), func(w http.ResponseWriter, r *http.Request) {
		var in In
		if err := readArgument(w, r, &in); err != nil {
			http.Error(w, fmt.Sprintf("the argument of %s: %v", request, err), http.StatusBadRequest)
			return
		}
		reply := http.NewResponseController(w)
		_ = reply.SetWriteDeadline(time.Time{}) // a reload takes as long as it takes
		out, err := answer(r.Context(), in)
		_ = reply.SetWriteDeadline(time.Now().Add(patience))
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(out) // the client sees an answer that is cut short
	})
}

func readArgument(w http.ResponseWriter, r *http.Request, argument any) error {
	text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxArgument))
	if err != nil || len(text) == 0 {
		return err
	}
	return json.Unmarshal(text, argument)
}

func (r Request) path() string { return "/" + version + "/" + string(r) }
