package transport_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/transport"
	"github.com/opkit/opkit/meta"
)

// begin starts a call that takes long, and returns once the plugin has it.
func (r *rig) begin(ctx context.Context, op string) <-chan error {
	call, result := r.alone(op), make(chan error, 1)
	began := output(call)
	go func() { result <- r.Run(ctx, call) }()
	if r.Level() == transport.Inline {
		time.Sleep(100 * time.Millisecond)
	} else {
		eventually(r.t, "the kernel has begun", func() bool { return began[0] == 1 })
	}
	return result
}

func TestDeathIsReportedToEveryCall(t *testing.T) {
	atEachLevel(t, transport.Config{}, func(t *testing.T, r *rig) {
		waiting := r.begin(t.Context(), "hang")
		for _, err := range []error{r.Run(t.Context(), r.alone("exit")), <-waiting} {
			if lost := errorAs[*engine.LostError](t, err); !r.dead() || lost.Started != (r.Level() != transport.Inline) {
				t.Errorf("got %+v, and the plugin's death is %v", lost, r.dead())
			}
		}
		if status := r.process.Exit().Status; status != "exit status 3" {
			t.Errorf("the plugin ended with %s", status)
		}
		if errorAs[*engine.LostError](t, r.Run(t.Context(), r.add(16))).Started {
			t.Error("a call made after the death is said to have started")
		}
		_ = errorAs[*engine.LostError](t, inferStack(r, new(meta.Call), 1, 1))
	})
}

func TestCancelledKernelEndsAndPluginLives(t *testing.T) {
	atEachLevel(t, transport.Config{Grace: -1}, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithCancel(t.Context())
		result := r.begin(ctx, "slow")
		cancel()
		abandoned := errorAs[*engine.AbandonedError](t, <-result)
		if !errors.Is(abandoned, context.Canceled) {
			t.Errorf("got %v", abandoned)
		}
		<-abandoned.Done
		check(t, r.Run(t.Context(), r.add(16)))
	})
}

func TestForgetCoversWhatAnAbandonedCallPacksLater(t *testing.T) {
	atEachLevel(t, transport.Config{Grace: -1}, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithCancel(t.Context())
		result := r.begin(ctx, "late")
		cancel()
		err := <-result
		r.Forget([]uint64{lateConstant})
		if abandoned, ok := errors.AsType[*engine.AbandonedError](err); ok {
			<-abandoned.Done
		}
		pack := request(r.step("pack", r.tensor(1, 0), r.tensor(1, 0)))
		pack.Steps[0].Call.In[0].Constant = lateConstant
		eventually(t, "the packed form is dropped", func() bool {
			check(t, r.Run(t.Context(), pack))
			return output(pack)[0] > 0
		})
	})
}

func TestHungKernelIsKilledAfterGrace(t *testing.T) {
	atEachLevel(t, transport.Config{Grace: 20 * time.Millisecond}, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithCancel(t.Context())
		result := r.begin(ctx, "hang")
		cancel()
		<-errorAs[*engine.AbandonedError](t, <-result).Done
		if !r.dead() {
			t.Fatal("the call was done while the plugin could still write")
		}
		if lost := errorAs[*engine.LostError](t, r.Run(t.Context(), r.add(16))); !strings.Contains(lost.Error(), "cancelled call") {
			t.Errorf("the error does not say why the plugin was killed: %v", lost)
		}
	})
}

func TestCallsPassHungKernels(t *testing.T) {
	atEachLevel(t, transport.Config{Threads: 2}, func(t *testing.T, r *rig) {
		var hung []<-chan error
		for range 3 {
			hung = append(hung, r.begin(t.Context(), "hang"))
		}
		for _, n := range []int{16, 100_000} {
			add := r.add(n)
			check(t, r.Run(t.Context(), add))
			wantRamp(t, output(add), 3)
		}
		check(t, r.process.Ping(t.Context()))
		check(t, r.Close())
		for _, result := range hung {
			_ = errorAs[*engine.LostError](t, <-result)
		}
	})
}
