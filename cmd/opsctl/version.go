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

func (a *app) printVersion() error {
	version, platform := "(devel)", runtime.GOOS+"/"+runtime.GOARCH
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		version = info.Main.Version
	}
	document := map[string]any{"version": version, "protocol": handshake.ProtocolVersion, "go": runtime.Version(), "platform": platform}
	return a.print(document, func(w io.Writer) {
		fmt.Fprintf(w, "opsctl %s, protocol %d, %s %s\n", version, handshake.ProtocolVersion, runtime.Version(), platform)
	})
}
