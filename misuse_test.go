package opkit_test

import (
	"context"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

func errorOf[T any](_ T, err error) error { return err }

func TestRuntimeThatWasNeverOpened(t *testing.T) {
	ctx := t.Context()
	for _, rt := range []*opkit.Runtime{nil, {}} {
		b := rt.NewBuilder()
		for _, err := range []error{
			errorOf(rt.Full(ctx, nil, 1)), errorOf(rt.Infer(t.Context(), "add")), errorOf(rt.Explain(ctx, "add")), errorOf(rt.Op("add")),
			errorOf(opkit.FromValue(rt, true)), errorOf(b.Build(ctx, b.Relu(b.Input("x", attr.Float32, 1)))),
			errorOf(rt.Load(ctx, "file")), errorOf(rt.Attach(ctx, "")), errorOf(rt.Reload(ctx, "toy")), rt.Unload(ctx, "toy"),
		} {
			wantError(t, err, opkit.ErrInvalid, "want one from Open")
		}
		if err := rt.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestNilArguments(t *testing.T) {
	rt, ctx := open(t), t.Context()
	x := floats(t, rt, []float32{1})
	for _, err := range []error{
		opkit.View[float32](x, nil), x.ReadBytes(nil), x.WriteBytes(nil), errorOf(opkit.Values[float32](new(opkit.Tensor))),
		errorOf(rt.Scale(ctx, x, (*attr.Literal)(nil))), errorOf(rt.Run(ctx, "empty", opkit.Attr("shape", (*opkit.Tensor)(nil)))),
		errorOf(opkit.Open(ctx, opkit.WithService(nil))),
	} {
		wantError(t, err, opkit.ErrInvalid, "is nil")
	}
	wantValues[float32](t, x, 1)
}

type careless struct{ ops []opkit.HostOp }

func (careless) Name() string { return "careless" }
func (careless) Close() error { return nil }

func (s careless) Start(context.Context, *opkit.Runtime) ([]opkit.HostOp, error) { return s.ops, nil }

func TestServiceOpWithNoFunctions(t *testing.T) {
	_, err := opkit.Open(t.Context(), opkit.WithService(careless{[]opkit.HostOp{{Op: meta.Op{Name: "hollow"}}}}))
	wantError(t, err, opkit.ErrInvalid, "hollow", "Infer", "Run")
}

func TestLoDWithNoLevels(t *testing.T) {
	scalar := meta.Tensor{DType: attr.Float32, LoD: meta.LoD{}}
	if out := must(open(t).Infer(t.Context(), "add", opkit.InputMeta("x", scalar), opkit.InputMeta("y", scalar))); out[0].String() != "float32[]" {
		t.Errorf("got %v", out)
	}
}

type describedOnly struct{ attr.Literal }

func (describedOnly) ReadBytes(func([]byte)) error { return attr.ErrNoData }

func TestAttributeWithNoDataServesOnlyInfer(t *testing.T) {
	rt, value := open(t), describedOnly{attr.Literal{Type: attr.Int64}}
	wantError(t, errorOf(rt.Full(t.Context(), nil, value)), attr.ErrNoData, "full: value")
	if out := must(rt.Infer(t.Context(), "eye", opkit.Attr("num_rows", value))); out[0].String() != "float32[-1,-1]" {
		t.Errorf("got %v", out)
	}
}
