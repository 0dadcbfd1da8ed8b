package transport_test

import (
	"context"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/transport"
	"github.com/opkit/opkit/meta"
)

func TestHoldingsAreReported(t *testing.T) {
	atEachLevel(t, transport.Config{Grace: -1}, func(t *testing.T, r *rig) {
		packing := func(op string, constant uint64) engine.Step {
			weights := r.tensor(0, 0) // with no elements for an inline run to keep
			weights.Constant = constant
			return r.step(op, r.tensor(1, 0), weights)
		}
		pack := request(packing("sized", 1), packing("sized", 1), packing("sized", 2), packing("pack", 3))
		pack.Metered, pack.Room = true, 2*formSize-1
		check(t, r.Run(t.Context(), pack))
		if want := []engine.Holding{{Constant: 1, Size: formSize}, {Constant: 2, Size: formSize, Refused: true}}; !slices.Equal(pack.Holdings, want) {
			t.Errorf("got %v; want %v", pack.Holdings, want)
		}
		if r.Level() == transport.Inline {
			return // where the host cannot see that a kernel has begun
		}
		ctx, cancel := context.WithCancel(t.Context())
		slow, result := request(packing("sized_slow", 4)), make(chan error)
		slow.Metered, slow.Room = true, formSize
		packed := output(slow)
		go func() { result <- r.Run(ctx, slow) }()
		eventually(t, "the kernel has packed", func() bool { return packed[0] != 0 })
		cancel()
		abandoned := errorAs[*engine.AbandonedError](t, <-result)
		if <-abandoned.Done; !slices.Equal(abandoned.Holdings(), []engine.Holding{{Constant: 4, Size: formSize}}) {
			t.Errorf("an abandoned run reported %v", abandoned.Holdings())
		}
	})
}

func TestTemporaryOutputsStayInThePlugin(t *testing.T) {
	r := start(t, transport.Config{Level: transport.Inline})
	x, double := r.tensor(100, 1), r.tensor(100, 0)
	batch := request(r.step("add", double, x, x), r.step("add", r.tensor(100, 0), double, x))
	batch.Steps[0].Temporary = 1
	check(t, r.Run(t.Context(), batch))
	wantRamp(t, output(batch), 3)
	wantRamp(t, attr.Elements[float32](double.Data), 0)
}

// The steps in the middle fit neither the mailbox, even singly, nor together one gRPC message.
func TestRequestLargerThanAnyMessage(t *testing.T) {
	atEachLevel(t, transport.Config{}, func(t *testing.T, r *rig) {
		x, double, large := r.tensor(8, 1), r.tensor(8, 0), r.step("count", r.tensor(1, 0))
		large.Call.Attrs = meta.Attrs{{Name: "list", Value: attr.Of(attr.Ints())}, {Name: "text", Value: attr.Of(strings.Repeat("x", 8<<20))}}
		first, last := r.step("add", double, x, x), r.step("add", r.tensor(8, 0), double, x)
		first.Temporary = 1
		batch := request(slices.Concat([]engine.Step{first}, slices.Repeat([]engine.Step{large}, 9), []engine.Step{last})...)
		check(t, r.Run(t.Context(), batch))
		wantRamp(t, output(batch), 3)
	})
}

func TestLongRequestFailsAsAShortOneDoes(t *testing.T) {
	const count = 20_000
	atEachLevel(t, transport.Config{}, func(t *testing.T, r *rig) {
		x, sum := r.tensor(8, 1), r.tensor(8, 0)
		batch := request(slices.Repeat([]engine.Step{r.step("add", sum, sum, x)}, count+1)...)
		batch.Steps[count] = r.step("decline", r.tensor(2, 0))
		if declined := errorAs[*engine.DeclinedError](t, r.Run(t.Context(), batch)); declined.Step != count {
			t.Errorf("step %d was declined; want %d", declined.Step, count)
		}
		wantRamp(t, attr.Elements[float32](sum.Data), 0)
		batch.Steps[count] = r.step("fail", r.tensor(1, 0))
		if failed := errorAs[*engine.KernelError](t, r.Run(t.Context(), batch)); failed.Step != count || len(batch.Steps) != count+1 {
			t.Errorf("step %d of %d failed; want the last, %d", failed.Step, len(batch.Steps), count)
		}
	})
}

// A short call competes with only as many long ones as the plugin has at once.
func TestLongCallsTakeTurns(t *testing.T) {
	atEachLevel(t, transport.Config{Threads: 2}, func(t *testing.T, r *rig) {
		var callers sync.WaitGroup
		crowds := make([]float32, 100)
		for i := range crowds {
			call := r.alone("crowd")
			call.Work = 1 << 30
			callers.Go(func() {
				if err := r.Run(t.Context(), call); err != nil {
					t.Error(err)
				}
				crowds[i] = output(call)[0]
			})
		}
		// There are three places. A machine that stalls for two seconds brings in a dozen more.
		if callers.Wait(); slices.Max(crowds) > 15 {
			t.Errorf("the plugin had %v long calls at once", slices.Max(crowds))
		}
	})
}

func TestStartAdjustsTheKernels(t *testing.T) {
	atEachLevel(t, transport.Config{Threads: 2}, func(t *testing.T, r *rig) {
		add, product := r.kernel("add").MinWork, r.kernel("matmul").MinWork
		if !map[transport.Level]bool{
			transport.Mailbox: add <= 16<<10 && product == 512,
			transport.Shared:  add > 1<<20 && add <= 16<<20 && product == 512<<10,
			transport.Inline:  add == math.MaxInt && product == 1<<20,
		}[r.Level()] || r.kernel("fail").MinWork != 0 {
			t.Errorf("MinWork is %d for add, %d for matmul, and %d where it was 0", add, product, r.kernel("fail").MinWork)
		}
		for _, k := range r.Description().Kernels {
			if want := map[string]string{"withdrawn": `no\x1b library`}[k.Op]; k.Withdrawn != want {
				t.Errorf("for %s, Withdrawn is %q; want %q", k.Op, k.Withdrawn, want)
			}
		}
		_ = errorAs[*engine.DeclinedError](t, r.Run(t.Context(), r.alone("withdrawn")))
	})
}
