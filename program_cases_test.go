package opkit_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/meta"
)

// InferMeta must accept unknown dims wherever it accepts known ones, and promise nothing false about them.
func TestEveryOpGivesTheSameInAProgram(t *testing.T) {
	rt := open(t)
	for _, op := range rt.Ops() {
		if op.InPlace || strings.HasPrefix(op.Name, "empty") {
			continue
		}
		t.Run(op.Name, func(t *testing.T) {
			all := slices.Concat(cases.For(op, attr.Float32, attr.NCHW), cases.For(op, attr.Float32, attr.NHWC), cases.For(op, attr.Int64, attr.NCHW))
			all = slices.DeleteFunc(all, func(c *cases.Case) bool { return c.Fails || c.Work > 1<<12 })
			for i := 0; i < len(all); i += len(all)/20 + 1 {
				if err := compareWithProgram(t, rt, all[i].Fill(1)); err != nil {
					t.Fatalf("%s: %v", all[i].Text, err)
				}
			}
		})
	}
}

func compareWithProgram(t *testing.T, rt *opkit.Runtime, c *cases.Case) error {
	args, tensors := []opkit.Arg{opkit.Attrs(c.Given)}, make([]*opkit.Tensor, len(c.In))
	for i, in := range c.In {
		if in.DType != attr.Undefined {
			tensors[i] = must(rt.NewTensor(in.Tensor, func(data []byte) error { copy(data, in.Data); return nil }))
			if in.Rank() > 0 {
				must(0, tensors[i].SetLoD(meta.LoD{{0, in.Dims[0]}}))
			}
			args = append(args, opkit.Input(c.Op.InputAt(i).Name, tensors[i]))
		}
	}
	want := must(rt.Run(t.Context(), c.Op.Name, args...))
	// Each bit hides one dim, counted through all the inputs.
	for _, hidden := range []uint{0, 1, 2, 4, 8, 16, 32, 64, 128, 0x5555, 0xaaaa, 0xffff} {
		b, values, given := rt.NewBuilder(), make([]opkit.Value, len(tensors)), []opkit.Arg(nil)
		h := hidden
		for i, x := range tensors {
			if x == nil {
				continue
			}
			m := x.Meta()
			m.LoD = nil
			for axis := range m.Dims {
				if h&1 != 0 {
					m.Dims[axis] = meta.Unknown
				}
				h >>= 1
			}
			values[i], given = b.InputMeta(fmt.Sprint(i), m), append(given, opkit.Input(fmt.Sprint(i), x))
		}
		outputs := b.Call(t.Context(), c.Op.Name, values, args[0])
		p, err := b.Build(t.Context(), outputs...)
		if err != nil {
			return fmt.Errorf("hiding dims %b: %w", hidden, err)
		}
		got, err := p.Run(t.Context(), given...)
		if p.Close(); err != nil {
			return fmt.Errorf("hiding dims %b: %w", hidden, err)
		}
		for i := range want {
			agree := func(promised, dim int) bool { return promised == dim || promised == meta.Unknown }
			if promised := outputs[i].Meta(); !promised.UnknownRank && !slices.EqualFunc(promised.Dims, want[i].Shape(), agree) {
				return fmt.Errorf("hiding dims %b: the Builder promised %v for %v", hidden, promised, want[i].Meta())
			}
			if contents(got[i]) != contents(want[i]) {
				return fmt.Errorf("hiding dims %b: got %s; want %s", hidden, contents(got[i]), contents(want[i]))
			}
		}
	}
	return nil
}

func contents(x *opkit.Tensor) (text string) {
	must(0, x.ReadBytes(func(data []byte) { text = fmt.Sprintf("%v %v %v %x", x.Meta(), x.Layout(), x.LoD(), data) }))
	return text
}
