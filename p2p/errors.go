package p2p

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"google.golang.org/grpc/status"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/meta"
)

// PeerError says that a peer died, could not be reached, refused, or did not act
// in time. In the last case, it matches context.DeadlineExceeded.
type PeerError struct {
	Peer     int
	Endpoint string
	Err      error
}

func (e *PeerError) Error() string {
	return fmt.Sprintf("rank %d at %s: %v", e.Peer, e.Endpoint, e.Err)
}

func (e *PeerError) Unwrap() error { return e.Err }

// MismatchError says that the next message is not what the receiver asked for.
// The message stays first in the queue, for a call that matches it.
// It matches opkit.ErrInvalid.
type MismatchError struct {
	Peer       int
	Sent, Want []meta.Tensor
}

func (e *MismatchError) Error() string {
	if len(e.Sent) != len(e.Want) {
		return fmt.Sprintf("rank %d sent %d tensor(s), %s, but the call wants %d", e.Peer, len(e.Sent), listed(e.Sent), len(e.Want))
	}
	return fmt.Sprintf("rank %d sent %s, but the call wants %s", e.Peer, listed(e.Sent), listed(e.Want))
}

// Is matches opkit.ErrInvalid.
func (e *MismatchError) Is(target error) bool { return target == opkit.ErrInvalid }

func listed(tensors []meta.Tensor) string {
	names := make([]string, len(tensors))
	for i, t := range tensors {
		names[i] = t.String()
	}
	return printable.Line(strings.Join(names, " "), 200)
}

// plain gives the text of a stream's error without gRPC's wrapping. A peer may have written it.
func plain(err error) string {
	if errors.Is(err, io.EOF) {
		return "it has left"
	}
	return printable.Line(status.Convert(err).Message(), 400)
}
