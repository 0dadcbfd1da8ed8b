package serve

import (
	"bufio"
	"bytes"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/plugin/launch"
	"github.com/opkit/opkit/internal/proto/handshake"
	"github.com/opkit/opkit/internal/proto/mailbox"
	"github.com/opkit/opkit/internal/proto/transport"
	"github.com/opkit/opkit/internal/proto/wire/pb"
	"github.com/opkit/opkit/kernelapi"
)

func negator() kernelapi.Backend {
	return kernelapi.Description{Name: "negator", Kernels: []kernelapi.Kernel{kernelapi.Unary("negate", func(x, out []int32) {
		for i := range out {
			out[i] = -x[i]
		}
	})}}
}

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, "--debug") {
		Serve(negator())
		return
	}
	os.Exit(m.Run())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestHostsAttachOneAfterAnother(t *testing.T) {
	args := append(strings.Fields(os.Getenv("OPKIT_LAUNCHER")), os.Args[0], "--debug")
	cmd := exec.Command(args[0], args[1:]...)
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	defer func() {
		if cmd.Process.Signal(os.Interrupt) != nil { // as on Windows
			_ = cmd.Process.Kill()
		} else if err := cmd.Wait(); err != nil {
			t.Error(err)
		}
	}()
	address, err := bufio.NewReader(stdout).ReadString('\n')
	check(t, err)
	for range 2 {
		process, err := launch.Attach(t.Context(), strings.TrimSpace(address))
		check(t, err)
		client, err := transport.New(transport.Config{})
		check(t, err)
		check(t, client.Connect(t.Context(), process))
		check(t, client.Start(t.Context()))
		out := make([]int32, 2)
		check(t, client.Run(t.Context(), &engine.Request{Steps: []engine.Step{{Call: kernelapi.Call{
			In: []kernelapi.Tensor{kernelapi.NewTensor([]int32{1, -2}, 2)}, Out: []kernelapi.Tensor{kernelapi.NewTensor(out, 2)},
		}}}}))
		if !slices.Equal(out, []int32{-1, 2}) {
			t.Errorf("got %v", out)
		}
		process.Stop()
		check(t, client.Close())
	}
}

func TestOtherMailboxVersionFallsBackToShared(t *testing.T) {
	t.Setenv(handshake.FileVariable(handshake.Mailbox), "")
	s, err := newService(negator())
	check(t, err)
	s.arena = make([]byte, 1)
	request := &pb.StartRequest{Levels: []pb.Level{99, pb.Level_LEVEL_MAILBOX}, MailboxVersion: mailbox.Version + 1}
	if _, err := s.Start(t.Context(), request); err == nil || mailbox.Supported && !strings.Contains(err.Error(), "of the mailbox") {
		t.Errorf("got %v; want an error that names the versions", err)
	}
	request.Levels = append(request.Levels, pb.Level_LEVEL_SHARED)
	if reply, err := s.Start(t.Context(), request); reply.GetLevel() != pb.Level_LEVEL_SHARED {
		t.Errorf("got %v, %v", reply, err)
	}
}

func TestLogRecordsKeepLevelsAndGroups(t *testing.T) {
	var out bytes.Buffer
	logger := slog.New(logHandler{logger: hclog.New(&hclog.LoggerOptions{Level: hclog.Info, Output: &out, DisableTime: true})})
	logger.Debug("hidden")
	logger.With("a", 1).WithGroup("g").Warn("shown", "b", 2, slog.Group("h", "c", 3))
	if got, want := out.String(), "[WARN]  shown: a=1 g.b=2 g.h.c=3\n"; got != want {
		t.Errorf("got %q; want %q", got, want)
	}
}
