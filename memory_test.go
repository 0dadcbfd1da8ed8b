package opkit_test

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func TestViewsShareMemoryAndOutliveTheirParent(t *testing.T) {
	rt, ctx := open(t), t.Context()
	x := floats(t, rt, []float32{1, 2, 3, 4, 5, 6}, 3, 2)
	flat, middle := must(rt.Reshape(ctx, x, []int{-1})), must(x.Rows(1, 2))
	must(rt.Scale(ctx, must(x.Rows(2, 3)), 10, opkit.Into(middle)))
	x.Release()
	x.Release()
	wantValues[float32](t, flat, 1, 2, 50, 60, 5, 6)
	_, err := x.Rows(0, 1)
	wantError(t, err, opkit.ErrReleased)
}

func TestBudget(t *testing.T) {
	rt := open(t, opkit.WithMemoryBudget(8<<20))
	kept := must(rt.Empty(t.Context(), []int{1 << 20}))
	_, err := rt.Empty(t.Context(), []int{2 << 20})
	if over, ok := errors.AsType[*opkit.BudgetError](err); !ok || over.Size != 8<<20 || over.InUse != 4<<20 {
		t.Fatalf("got %v; want a BudgetError", err)
	}
	kept.Release()
	for range 100 { // none of these is released
		must(rt.Empty(t.Context(), []int{1 << 19}))
	}
}

func TestViewKeepsItsMemoryThroughReleaseAndClose(t *testing.T) {
	rt := open(t)
	x := floats(t, rt, []float32{1, 2})
	err := opkit.View(x, func(values []float32) {
		x.Release()
		floats(t, rt, []float32{8, 9})
		if err := rt.Close(); err != nil || values[1] != 2 {
			t.Errorf("got %v, %v", values, err)
		}
	})
	if err != nil {
		t.Error(err)
	}
	_, err = rt.Add(t.Context(), x, x)
	wantError(t, err, opkit.ErrClosed)
	_, err = opkit.FromValue(rt, true)
	wantError(t, err, opkit.ErrClosed)
}

func TestCallKeepsItsInputThroughRelease(t *testing.T) {
	entered, proceed := make(chan struct{}), make(chan struct{})
	rt := open(t, toy(kernelapi.Unary("relu", func(x, out []float32) {
		entered <- struct{}{}
		<-proceed
		copy(out, x)
	})))
	z := floats(t, rt, []float32{0})
	var call sync.WaitGroup
	inputs := make(chan *opkit.Tensor)
	call.Go(func() {
		for x := range inputs {
			wantValues[float32](t, must(rt.Relu(t.Context(), x, opkit.Into(z))), 1)
		}
	})
	before := rt.Stats().Memory.InUse
	for range 20 { // all but the first are repeats, which take a shorter way
		x := floats(t, rt, []float32{1})
		inputs <- x
		<-entered
		x.Release()
		floats(t, rt, []float32{99}).Release()
		proceed <- struct{}{}
	}
	close(inputs)
	call.Wait()
	for deadline := time.Now().Add(10 * time.Second); rt.Stats().Memory.InUse != before; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d bytes are in use; want %d", rt.Stats().Memory.InUse, before)
		}
	}
}

func TestCloseDuringCalls(t *testing.T) {
	rt := open(t)
	var started, callers sync.WaitGroup
	for _, size := range []int{1, 16, 16, 1 << 17} {
		x, z := floats(t, rt, make([]float32, size)), floats(t, rt, make([]float32, size))
		started.Add(1)
		callers.Go(func() {
			_, err := rt.Add(t.Context(), x, x, opkit.Into(z))
			for started.Done(); err == nil; {
				_, err = rt.Add(t.Context(), x, x, opkit.Into(z))
			}
			wantError(t, err, opkit.ErrClosed)
		})
	}
	started.Wait()
	if err := rt.Close(); err != nil {
		t.Error(err)
	}
	callers.Wait()
}

func TestCopyToChecksItsSlice(t *testing.T) {
	x, dst := floats(t, open(t), []float32{1, 2}), make([]float32, 2)
	if err := opkit.CopyTo(x, dst); err != nil || dst[0] != 1 || dst[1] != 2 {
		t.Errorf("got %v, %v", dst, err)
	}
	wantError(t, opkit.CopyTo(x, dst[:1]), opkit.ErrInvalid, "has 2 elements")
	wantError(t, opkit.CopyTo(x, make([]int32, 2)), opkit.ErrInvalid, "int32")
}

func TestDescriptionsShareNoLoD(t *testing.T) {
	rt := open(t)
	x, lod := floats(t, rt, []float32{1, 2}), meta.LoD{{0, 1, 2}}
	must(0, x.SetLoD(lod))
	lod[0][1], x.Meta().LoD[0][1], rt.NewBuilder().Constant(x).Meta().LoD[0][1] = 2, 2, 2
	if got := x.LoD(); got[0][1] != 1 {
		t.Errorf("the tensor's LoD has become %v", got)
	}
}
