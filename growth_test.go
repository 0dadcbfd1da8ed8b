package opkit_test

import (
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func TestCustomOpKeepsANameThatBecameStandard(t *testing.T) {
	own := func(name string) opkit.Option {
		return opkit.WithBackend(kernelapi.Description{
			Name: "toy", Priority: kernelapi.PriorityCustom,
			Kernels: []kernelapi.Kernel{kernelapi.Unary(name, func(_, out []float32) { out[0] = 42 })},
			Ops: []kernelapi.CustomOp{{Op: meta.Op{
				Name: name, Inputs: []meta.Input{{Name: "x"}}, Outputs: []meta.Output{{Name: "out"}},
				Infer: func(c *meta.Call) error { c.Out[0].SetLike(c.In[0]); return nil },
			}}},
		})
	}
	rt, ctx := open(t, own("floor")), t.Context()
	x := floats(t, rt, []float32{1.5})
	b := rt.NewBuilder()
	v := b.Constant(x)
	p := must(b.Build(ctx, b.Relu(b.Call(ctx, "floor", []opkit.Value{v})[0]), b.Relu(b.Floor(v))))
	for range 2 {
		wantValues[float32](t, must(rt.Run(ctx, "floor", opkit.Input("x", x)))[0], 42)
		wantValues[float32](t, must(rt.Floor(ctx, x)), 1)
		wantValues[float32](t, must(p.Run(ctx))[0], 42)
		wantValues[float32](t, must(p.Run(ctx))[1], 1)
	}
	wantError(t, errorOf(opkit.Open(ctx, own("relu"))), opkit.ErrInvalid, "relu", "opkit itself")
}
