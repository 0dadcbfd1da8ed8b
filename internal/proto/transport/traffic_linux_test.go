package transport_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/transport"
	"github.com/opkit/opkit/internal/proto/wire/pb"
)

// bytesWritten counts what this process has written to sockets, pipes and files.
func bytesWritten(t *testing.T) (n int) {
	text, err := os.ReadFile("/proc/self/io")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("the kernel does not count I/O:", err)
	}
	check(t, err)
	_, count, _ := strings.Cut(string(text), "wchar:")
	_, err = fmt.Sscan(count, &n)
	check(t, err)
	return n
}

func TestOnlyInlineMessagesHoldTensors(t *testing.T) {
	atEachLevel(t, transport.Config{}, func(t *testing.T, r *rig) {
		const n = 1 << 18
		add, before := r.add(n), bytesWritten(t)
		check(t, r.Run(t.Context(), add))
		wantRamp(t, output(add), 3)
		if sent, inline := bytesWritten(t)-before, r.Level() == transport.Inline; inline && sent < 2*4*n || !inline && sent > 2000 {
			t.Errorf("the host sent %d bytes, for inputs of %d", sent, 2*4*n)
		}
	})
}

func TestInlineConstantIsSentOnce(t *testing.T) {
	const n = 1 << 16
	r := start(t, transport.Config{Level: transport.Inline})
	add := r.add(n)
	add.Steps[0].Call.In[1].Constant = 5
	tensorsSent := func(room int) int {
		t.Helper()
		clear(output(add))
		add.Metered, add.Room, add.Holdings = true, room, nil
		before := bytesWritten(t)
		check(t, r.Run(t.Context(), add))
		wantRamp(t, output(add), 3)
		return (bytesWritten(t) - before) / (4 * n)
	}
	for i, want := range []struct {
		room, sent int
		holdings   []engine.Holding
	}{
		{4*n - 1, 2, []engine.Holding{{Constant: 5, Size: 4 * n, Refused: true}}},
		{4 * n, 2, []engine.Holding{{Constant: 5, Size: 4 * n}}},
		{0, 1, nil},
	} {
		if sent := tensorsSent(want.room); sent != want.sent || !slices.Equal(add.Holdings, want.holdings) {
			t.Errorf("run %d sent %d tensors and reported %v; want %+v", i, sent, add.Holdings, want)
		}
	}
	// The plugin loses its copy, and the host does not know.
	_, err := pb.NewBackendServiceClient(r.process.Conn()).Forget(t.Context(), &pb.ForgetRequest{Constants: []uint64{5}})
	check(t, err)
	if first, second := tensorsSent(4*n), tensorsSent(0); first < 2 || second != 1 {
		t.Errorf("after a Forget, runs sent %d and %d tensors", first, second)
	}
}

// endsLater is a context that ends once it has been asked so many times.
type endsLater struct {
	context.Context
	cancel context.CancelFunc
	left   atomic.Int32
}

func (c *endsLater) Err() error {
	if c.left.Add(-1) < 0 {
		c.cancel()
	}
	return c.Context.Err()
}

func TestCancelledInlineCallStopsUploading(t *testing.T) {
	r := start(t, transport.Config{Level: transport.Inline})
	add, ctx := r.add(4<<20), new(endsLater)
	add.Steps[0].Call.In[0].Constant = 5
	ctx.Context, ctx.cancel = context.WithCancel(t.Context())
	ctx.left.Store(3)
	before, err := bytesWritten(t), r.Run(ctx, add)
	if abandoned, ok := errors.AsType[*engine.AbandonedError](err); ok {
		<-abandoned.Done
	}
	if sent := bytesWritten(t) - before; !errors.Is(err, context.Canceled) || sent > 4<<20 {
		t.Errorf("got %v, after %d of 32 MiB were sent", err, sent>>20)
	}
	for range 2 { // The second would find a constant that was kept in part.
		check(t, r.Run(t.Context(), add))
		wantRamp(t, output(add), 3)
	}
}

func TestLongRequestStaysInTheMailbox(t *testing.T) {
	r := start(t, transport.Config{Level: transport.Mailbox})
	x, sum := r.tensor(8, 1), r.tensor(8, 0)
	batch, before := request(slices.Repeat([]engine.Step{r.step("add", sum, sum, x)}, 100_000)...), bytesWritten(t)
	check(t, r.Run(t.Context(), batch))
	wantRamp(t, output(batch), 100_000)
	if sent := bytesWritten(t) - before; sent > 2000 {
		t.Errorf("the host sent %d bytes by gRPC", sent)
	}
}

func TestKernelsRunOnThreadsThatAreNotPinned(t *testing.T) {
	r := start(t, transport.Config{Level: transport.Mailbox, Threads: allowedCores()})
	cores := r.alone("cores")
	for range 20 {
		time.Sleep(time.Millisecond) // for the workers to fall asleep
		check(t, r.Run(t.Context(), cores))
		if got := int(output(cores)[0]); got != allowedCores() {
			t.Fatalf("a thread that the kernel started would have %d of %d cores", got, allowedCores())
		}
	}
}

func TestIdlePluginSleeps(t *testing.T) {
	r := start(t, transport.Config{})
	check(t, r.Run(t.Context(), r.add(1<<18)))
	schedules := func() (all string) {
		files, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", r.process.Pid()))
		check(t, err)
		for _, file := range files {
			text, _ := os.ReadFile(file) // The thread may have ended.
			_, switches, _ := strings.Cut(string(text), "voluntary_ctxt_switches")
			if all += switches; strings.Contains(string(text), "(running)") {
				return ""
			}
		}
		return all
	}
	eventually(t, "no thread of the plugin runs for a while", func() bool {
		before := schedules()
		time.Sleep(50 * time.Millisecond)
		return before != "" && before == schedules()
	})
}
