// Package handshake holds what a host and a plugin agree on before their first call, and the plugin's side of
// starting and stopping.
package handshake

import (
	"context"
	"os"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
)

const (
	// CookieKey names the variable by which a plugin knows that a host has started it.
	CookieKey = "OPKIT_PLUGIN"
	// CookieValue is that variable's value.
	CookieValue = "tensor-kernels"
	// ProtocolVersion changes only when a built backend would stop working.
	ProtocolVersion = 1
	// PluginName is the one entry of go-plugin's plugin set.
	PluginName = "backend"
	// MaxMessageSize bounds a gRPC message in either direction.
	MaxMessageSize = 64 << 20

	// EnvLog names the variable that holds the level of the host's logger.
	EnvLog = "OPKIT_LOG"
	// EnvOrigin names the variable that holds the folder where the plugin was found. It may run from a copy.
	EnvOrigin = "OPKIT_BACKEND_DIR"
	// EnvFilePrefix starts the name of each variable that holds an inherited descriptor's number.
	EnvFilePrefix = "OPKIT_FD_"
	// Lifeline names the inherited pipe that reaches end of file when the host is gone.
	Lifeline = "LIFELINE"
	// Arena names the inherited file that holds the tensors.
	Arena = "ARENA"
	// Mailbox names the inherited file through which calls travel.
	Mailbox = "MAILBOX"
)

// Config returns go-plugin's handshake settings.
func Config() plugin.HandshakeConfig {
	return plugin.HandshakeConfig{ProtocolVersion: ProtocolVersion, MagicCookieKey: CookieKey, MagicCookieValue: CookieValue}
}

// Plugins returns go-plugin's plugin set. A host, which serves nothing, passes nil.
func Plugins(register func(*grpc.Server)) plugin.PluginSet {
	return plugin.PluginSet{PluginName: &services{register: register}}
}

type services struct {
	plugin.NetRPCUnsupportedPlugin
	register func(*grpc.Server)
}

func (s *services) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	s.register(server)
	return nil
}

func (*services) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return conn, nil
}

// FileVariable returns the name of the environment variable that holds the descriptor of the named file.
func FileVariable(name string) string { return EnvFilePrefix + strings.ToUpper(name) }

// Logger returns a logger for a plugin: JSON lines on the process's real standard error, at the host's level.
func Logger() hclog.Logger {
	level := hclog.LevelFromString(os.Getenv(EnvLog))
	if level == hclog.NoLevel {
		level = hclog.Warn
	}
	return hclog.New(&hclog.LoggerOptions{Level: level, JSONFormat: true, Output: hclog.DefaultOutput})
}
