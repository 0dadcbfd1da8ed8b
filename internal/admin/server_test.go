//go:build unix

package admin

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
)

// serve starts a Server whose Host has the given pid. Paths are relative, since a socket's must be short.
func serve(t *testing.T, path string, pid int) *Server {
	t.Helper()
	s, err := Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	Answer(s, AskHost, func() Host { return Host{Pid: pid} })
	Handle(s, DoUnload, func(_ context.Context, name string) (any, error) { return nil, errors.New("no " + name) })
	s.Serve()
	return s
}

func reach(t *testing.T, path string, pid int) *Client {
	t.Helper()
	c, err := Dial(t.Context(), path)
	if err != nil || c.Host.Pid != pid {
		t.Fatalf("reached host %d, %v; want %d", c.Host.Pid, err, pid)
	}
	return c
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v; want an error with %q", err, text)
	}
}

func TestTheSocketIsAPrivateFile(t *testing.T) {
	t.Chdir(t.TempDir())
	defer syscall.Umask(syscall.Umask(0))
	for _, path := range []string{"s", "@s"} {
		s := serve(t, path, 1)
		reach(t, path, 1)
		if info, err := os.Lstat(path); err != nil || info.Mode() != os.ModeSocket|0o600 {
			t.Errorf("%s is %v, %v", path, info, err)
		}
		s.Close()
		_, err := Dial(t.Context(), path)
		wantError(t, err, "no such socket")
	}
}

func TestOnlyADeadHostsSocketIsReplaced(t *testing.T) {
	t.Chdir(t.TempDir())
	dead, err := net.ListenUnix("unix", &net.UnixAddr{Name: "s"})
	if err != nil {
		t.Fatal(err)
	}
	dead.SetUnlinkOnClose(false)
	_ = dead.Close()
	_, err = Dial(t.Context(), "s")
	wantError(t, err, "nothing answers")
	serve(t, "s", 1)
	if _, err := Listen("s"); !errors.Is(err, ErrInUse) {
		t.Errorf("a second host got %v", err)
	}
	reach(t, "s", 1)

	if err := os.WriteFile("file", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"file": "not a socket", ".": "not a socket", "no/s": "no such file", "\x00s": "NUL", strings.Repeat("s", 200): "200 bytes"} {
		_, err := Listen(path)
		wantError(t, err, want)
	}
}

func TestCloseLeavesASuccessorsSocket(t *testing.T) {
	t.Chdir(t.TempDir())
	first := serve(t, "s", 1)
	if err := os.Rename("s", "moved"); err != nil {
		t.Fatal(err)
	}
	serve(t, "s", 2)
	first.Close()
	reach(t, "s", 2)
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	t.Chdir(t.TempDir())
	serve(t, "s", 1)
	c := reach(t, "s", 1)
	wantError(t, c.Ask(t.Context(), DoUnload, "such", nil), "no such")
	wantError(t, c.Ask(t.Context(), DoUnload, 7, nil), "the argument of unload")
	wantError(t, c.Ask(t.Context(), "later", nil, nil), "does not know /v1/later")
	wantError(t, c.Ask(t.Context(), DoUnload, strings.Repeat("a", maxArgument), nil), "a host takes")
}

func TestStuckClientsHoldUpNeitherOthersNorClose(t *testing.T) {
	t.Chdir(t.TempDir())
	s := serve(t, "s", 1)
	var stuck []net.Conn
	for _, sent := range []string{"", "POST /v1/ho", "POST /v1/host HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\n{"} {
		conn, err := net.Dial("unix", "s")
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, sent)
		stuck = append(stuck, conn)
	}
	reach(t, "s", 1)
	s.Close()
	for _, conn := range stuck {
		_, _ = io.Copy(io.Discard, conn) // returns once it has been dropped
	}
}
