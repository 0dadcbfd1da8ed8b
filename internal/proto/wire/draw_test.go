package wire

import (
	"math"

	"pgregory.net/rapid"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func of[T attr.Alternative](g *rapid.Generator[T]) *rapid.Generator[attr.Attribute] {
	return rapid.Map(g, attr.Of[T])
}

func few[T any](g *rapid.Generator[T]) *rapid.Generator[[]T] { return rapid.SliceOfN(g, 0, 3) }

func dtypes() *rapid.Generator[attr.DataType] { return rapid.SampledFrom(attr.DataTypes()) }

func layouts() *rapid.Generator[attr.Layout] {
	return rapid.Map(rapid.Uint8Max(uint8(attr.NDHWC)), func(n uint8) attr.Layout { return attr.Layout(n) })
}

func drawLiteral(t *rapid.T, dims ...int) attr.Literal {
	l := attr.Literal{Type: dtypes().Draw(t, "dtype"), Dims: dims}
	size := meta.Product(dims) * l.Type.Size()
	l.Data = rapid.SliceOfN(rapid.Byte(), size, size).Draw(t, "data")
	return l
}

func drawScalar(t *rapid.T) attr.Scalar {
	l := drawLiteral(t)
	if rapid.Bool().Draw(t, "from tensor") {
		s, _ := attr.ScalarFromTensor(l)
		return s
	}
	return attr.ScalarAt(l.Type, l.Data, 0)
}

// attributes gives a generator for each kind, in their order.
func attributes() []*rapid.Generator[attr.Attribute] {
	text := rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })
	doubles := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1)}))
	singles := rapid.Map(doubles, func(x float64) float32 { return float32(x) })
	scalars := rapid.Custom(drawScalar)
	return []*rapid.Generator[attr.Attribute]{
		rapid.Just(attr.Attribute{}),
		of(rapid.Bool()), of(rapid.Int32()), of(rapid.Int64()), of(singles), of(doubles), of(text),
		of(few(rapid.Bool())), of(few(rapid.Int32())), of(few(rapid.Int64())), of(few(singles)), of(few(doubles)), of(few(text)),
		of(scalars), of(few(scalars)), of(rapid.Make[attr.IntArray]()), of(dtypes()), of(layouts()), of(rapid.Make[attr.Place]()),
		rapid.Custom(func(t *rapid.T) attr.Attribute {
			return attr.OfTensor(drawLiteral(t, few(rapid.IntRange(0, 3)).Draw(t, "dims")...))
		}),
	}
}

func testKernels() []engine.Kernel {
	return []engine.Kernel{{Op: "listed", Attrs: []string{"c", "b", "a"}}, {Op: "open", AnyAttrs: true}}
}

func drawRequest(t *rapid.T, arena Memory) *engine.Request {
	tensors := few(rapid.Custom(func(t *rapid.T) kernelapi.Tensor {
		offset := rapid.IntRange(0, len(arena)).Draw(t, "offset")
		return kernelapi.Tensor{
			Tensor: meta.Tensor{
				DType: dtypes().Draw(t, "dtype"), Layout: layouts().Draw(t, "layout"), UnknownRank: rapid.Bool().Draw(t, "unknown"),
				Dims: few(rapid.Int()).Draw(t, "dims"), LoD: few(few(rapid.Int())).Draw(t, "lod"),
			},
			Data: arena[offset:rapid.IntRange(offset, len(arena)).Draw(t, "end")], Constant: rapid.Uint64().Draw(t, "constant"),
		}
	}))
	steps := few(rapid.Custom(func(t *rapid.T) engine.Step {
		step := engine.Step{Kernel: rapid.IntRange(0, 1).Draw(t, "kernel")}
		step.Call = kernelapi.Call{Op: testKernels()[step.Kernel].Op, In: tensors.Draw(t, "in"), Out: tensors.Draw(t, "out")}
		for i, value := range few(rapid.OneOf(attributes()...)).Draw(t, "attrs") {
			step.Call.Attrs = append(step.Call.Attrs, meta.NamedAttr{Name: "abc"[i : i+1], Value: value})
		}
		return step
	}))
	room := rapid.IntMin(-1).Draw(t, "room")
	return &engine.Request{
		Metered: room >= 0, Room: max(room, 0),
		Steps: steps.Draw(t, "steps"), Threads: rapid.IntRange(0, 1000).Draw(t, "threads"),
		Profile: rapid.Bool().Draw(t, "profile"), Guard: rapid.Bool().Draw(t, "guard"),
	}
}
