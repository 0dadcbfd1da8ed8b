package p2p

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/loopback"
)

// TestMain lets the test binary be a rank that greets rank 0, and then takes nothing.
func TestMain(m *testing.M) {
	if os.Getenv("P2P_TEST_RANK") == "" {
		goleak.VerifyTestMain(m)
	}
	config := must(FromEnvironment())
	config.Buffer = 1
	rt := must(opkit.Open(context.Background(), opkit.WithBackendFolders(), Join(config)))
	if Send(context.Background(), rt, floats(rt, 3), 0) == nil {
		time.Sleep(time.Minute)
	}
}

func TestKilledPeerEndsSendAndRecv(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a process")
	}
	endpoints := must(loopback.Endpoints(2))
	rt := join(t, Config{Endpoints: endpoints})
	peer := exec.CommandContext(t.Context(), os.Args[0])
	peer.Env = []string{"P2P_TEST_RANK=1", "OPKIT_RANK=1", "OPKIT_ENDPOINTS=" + strings.Join(endpoints, ",")}
	check(t, peer.Start())
	checkSame(t, must(Recv(t.Context(), rt, 1, attr.Float32)), floats(rt, 3))

	sending := background(func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		return Send(ctx, rt, floats(rt, 2_000_000), 1)
	})
	checkBlames(t, recvError(briefly(t), rt, 1), 1, "deadline")
	receiving := background(func() error { return recvError(t.Context(), rt, 1) })
	check(t, peer.Process.Kill())
	checkError(t, peer.Wait(), "")
	checkBlames(t, <-sending, 1, endpoints[1])
	checkBlames(t, <-receiving, 1, "the connection ended")
}
