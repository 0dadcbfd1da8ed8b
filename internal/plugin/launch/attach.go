package launch

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
)

// Attach connects to a plugin that somebody else started, at the address that handshake.ServeForDebugger announced.
// The plugin inherits no files. Kill and Stop only disconnect, and Exited means disconnected.
func Attach(ctx context.Context, address string) (*Process, error) {
	network := "unix"
	if _, err := netip.ParseAddrPort(address); err == nil {
		network = "tcp"
	}
	if err := checkLocal(network, address); err != nil {
		return nil, err
	}
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	conn, err := grpc.NewClient("passthrough:plugin",
		append(dialOptions(dial), grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		return nil, err
	}
	disconnect := func() { _ = conn.Close() }
	ctx, cancel := context.WithTimeout(ctx, DefaultTimeout)
	defer cancel()
	if err := ping(ctx, conn); err != nil {
		disconnect()
		return nil, fmt.Errorf("no plugin answers at %s: %w", address, err)
	}

	gone := make(chan struct{})
	go func() {
		conn.WaitForStateChange(context.Background(), connectivity.Ready)
		close(gone)
	}()
	exit := func() Exit {
		if isClosed(gone) {
			return Exit{Status: "disconnected"}
		}
		return Exit{}
	}
	return newProcess(conn, 0, gone, exit, disconnect, func() { disconnect(); <-gone }), nil
}

// checkLocal refuses an address that would send tensors off this machine.
func checkLocal(network, address string) error {
	if network == "unix" {
		return nil
	}
	if port, err := netip.ParseAddrPort(address); network == "tcp" && err == nil && port.Addr().IsLoopback() {
		return nil
	}
	return fmt.Errorf("address %q on network %q is neither a Unix socket nor a loopback port such as 127.0.0.1:1234", address, network)
}
