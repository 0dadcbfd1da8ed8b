package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/p2p"
)

const ranksHelp = `p_send, p_recv and their array forms take their settings from the environment:
  OPKIT_RANK       this process's rank (default: from MPI, torchrun, Slurm, Paddle or Kubernetes)
  OPKIT_ENDPOINTS  every rank's host:port, in order, with commas between
  OPKIT_BIND       the host or host:port to listen on (default: this rank's endpoint)
  OPKIT_TLS_CERT, OPKIT_TLS_KEY, OPKIT_TLS_CA
                   PEM files for mutual TLS, which any address but loopback needs
  OPKIT_INSECURE   true allows any address without TLS`

func isRankOp(name string) bool {
	return slices.Contains([]string{"p_send", "p_recv", "p_send_array", "p_recv_array"}, name)
}

// resemblesRankOp includes misspellings, so that the error can suggest the op.
func resemblesRankOp(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, "p_") || strings.Contains(name, "send") || strings.Contains(name, "recv")
}

// withOps is withRuntime for commands that speak of the op words[0] or, with no words,
// of all ops. The backend of the ranks is there only if it matters, and opens no port.
func (a *app) withOps(ctx context.Context, words []string, use func(*opkit.Runtime) error, options ...opkit.Option) error {
	if len(words) == 0 || resemblesRankOp(words[0]) {
		options = append(options, p2p.Offline())
	}
	return a.withRuntime(ctx, use, options...)
}

// withRankCall is withCall for a process that joins the ranks to make the call.
func (a *app) withRankCall(ctx context.Context, words []string, timeout time.Duration, use func(*opkit.Runtime, *call) error) error {
	config, err := p2p.FromEnvironment()
	if err != nil {
		// A malformed argument is reported first.
		return a.withCall(ctx, words, func(*opkit.Runtime, *call) error { return fmt.Errorf("%s: %w", words[0], err) })
	}
	config.Timeout, config.OneCall = timeout, true
	return a.withRuntime(ctx, a.parsing(ctx, words, use), p2p.Join(config))
}
