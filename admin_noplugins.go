//go:build opkit_noplugins

package opkit

import (
	"fmt"
	"os"

	"github.com/opkit/opkit/internal/plugin/supervise"
)

// adminServer is never made: the socket would link net/http and protobuf.
type adminServer struct{}

func (*adminServer) Serve() {}
func (*adminServer) Close() {}

func (rt *Runtime) listenForAdmin(option *string) error {
	if option != nil && *option != "" {
		return fmt.Errorf("%w: WithAdmin: %s, which leaves out the admin socket", ErrInvalid, supervise.ErrDisabled.Reason)
	}
	if option == nil && os.Getenv("OPKIT_ADMIN") != "" {
		rt.host.Backends.Config().Notices.Warn("opkit is ignoring OPKIT_ADMIN", "reason", supervise.ErrDisabled.Reason)
	}
	return nil
}
