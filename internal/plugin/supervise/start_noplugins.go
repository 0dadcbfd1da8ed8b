//go:build opkit_noplugins

package supervise

import (
	"context"

	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/internal/plugin/discover"
)

// Enabled is false: this file stands in for start.go, which links go-plugin, gRPC and protobuf.
const Enabled = false

// CheckTransport takes any name, since none is used.
func CheckTransport(string) error { return nil }

func sweepSockets() {}

func (*Supervisor) launch(context.Context, *discover.Program, string, *arena.Arena, checkWhen) (*Instance, error) {
	return nil, ErrDisabled
}

func (*Supervisor) attachVersion(context.Context, string) (*version, error) { return nil, ErrDisabled }
