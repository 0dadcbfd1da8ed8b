package main

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit/internal/proto/handshake"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Show the versions of opkit and of its plugin protocol",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return a.printVersion() },
	}
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func (a *app) printVersion() error {
	version, platform := buildVersion(), runtime.GOOS+"/"+runtime.GOARCH
	document := map[string]any{"version": version, "protocol": handshake.ProtocolVersion, "go": runtime.Version(), "platform": platform}
	return a.print(document, func(w io.Writer) {
		fmt.Fprintf(w, "opsctl %s, protocol %d, %s %s\n", version, handshake.ProtocolVersion, runtime.Version(), platform)
	})
}
