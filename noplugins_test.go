//go:build opkit_noplugins

package opkit_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/backends/native"
)

func TestNoPluginsLinksNoNetworking(t *testing.T) {
	packages := must(exec.Command("go", "list", "-tags", "opkit_noplugins", "-deps", ".", "./backends/native", "./onnx", "./paddle", "./tensorio", "./embedder").Output())
	heavy := regexp.MustCompile(`(?m)^(net|crypto/tls|google.golang.org/grpc|google.golang.org/protobuf/proto|github.com/hashicorp/go-plugin)$`)
	if found := heavy.FindAll(packages, -1); found != nil || !strings.Contains(string(packages), module+"/onnx\n") {
		t.Errorf("a host without plugins imports %q", found)
	}
}

func TestNoPluginsServesLinkedBackends(t *testing.T) {
	folder := t.TempDir()
	socket, plugin := filepath.Join(folder, "admin"), filepath.Join(folder, "opkit-backend-other")
	if err := os.WriteFile(plugin, []byte("#!/bin/sh\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("OPKIT_BACKEND_PATH", folder)
	t.Setenv("OPKIT_ADMIN", socket)
	rt := must(opkit.Open(t.Context(), opkit.WithBackend(native.New())))
	defer rt.Close()
	s := rt.NewScope(t.Context())
	x := s.Full([]int{64, 64}, 1)
	wantValues[float32](t, s.Max(s.MatMul(x, x)), 64)

	_, loading := rt.Load(t.Context(), plugin)
	_, attaching := rt.Attach(t.Context(), socket)
	for _, err := range []error{loading, attaching} {
		if refused, ok := errors.AsType[*opkit.RefusedError](err); !ok || !strings.Contains(refused.Reason, "opkit_noplugins") {
			t.Errorf("got %v; want a refusal that names the tag", err)
		}
	}
	wantError(t, rt.Unload(t.Context(), "other"), opkit.ErrNotFound)
	for _, b := range rt.Backends() {
		if b.Path != "" {
			t.Errorf("it lists the plugin %s", b.Path)
		}
	}
	if _, err := os.Stat(socket); err == nil || len(rt.Folders()) > 0 {
		t.Errorf("it has made a socket, or searches the folders %v", rt.Folders())
	}
	for _, option := range []opkit.Option{opkit.WithBackendFolders(folder), opkit.WithAdmin(socket)} {
		_, err := opkit.Open(t.Context(), option)
		wantError(t, err, opkit.ErrInvalid, "opkit_noplugins")
	}
	open(t, opkit.WithBackendFolders(), opkit.WithAdmin(""))
}
