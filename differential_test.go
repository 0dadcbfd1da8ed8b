package opkit_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/native"
	"github.com/opkit/opkit/meta"
)

// A random graph is written twice, as a Program and as eager calls. Its numbers are
// small integers, so that every sum is exact in every dtype and any order: a fusion,
// a packed form or another backend may then change nothing but the sign of a zero.
// Only gelu and silu round, so they come last, and are held to their bounds.
func TestRandomProgramsEqualEagerCalls(t *testing.T) {
	plugins, _ := bundledPlugins(t)
	patient := []opkit.Option{opkit.WithBackendFolders(plugins), opkit.WithStartTimeout(time.Minute), opkit.WithFreezeTimeout(time.Minute)}
	for name, options := range map[string][]opkit.Option{"builtin": nil, "linked": {opkit.WithBackend(native.New())}, "plugin": patient} {
		t.Run(name, func(t *testing.T) {
			rt := open(t, options...)
			rapid.Check(t, func(r *rapid.T) { checkRandomProgram(r, rt) })
		})
	}
}

func checkRandomProgram(r *rapid.T, rt *opkit.Runtime) {
	rt.SkipPasses(rapid.SliceOfN(rapid.SampledFrom(allPasses), 0, 2).Draw(r, "skipped")...)
	g := &twinGraph{T: r, rt: rt, b: rt.NewBuilder()}
	g.leaf(g.dims(rapid.IntRange(0, 4).Draw(r, "rank")), g.dtype())
	for range rapid.IntRange(1, 12).Draw(r, "ops") {
		g.grow()
	}
	g.compare()
}

type twinGraph struct {
	*rapid.T
	rt      *opkit.Runtime
	b       *opkit.Builder
	twins   []twin // with integers from -2 to 2
	others  []twin // that can only be outputs
	inputs  []opkit.Arg
	product bool
}

type twin struct {
	value   opkit.Value
	tensor  *opkit.Tensor
	rounded *meta.Op
}

func (g *twinGraph) chance(of int, label string) bool {
	return rapid.IntRange(1, of).Draw(g.T, label) == of
}

func (g *twinGraph) dims(rank int) []int {
	sizes := []int{1, 2, 3}
	if rank <= 2 {
		sizes = append(sizes, 17, 33)
	}
	return rapid.SliceOfN(rapid.SampledFrom(sizes), rank, rank).Draw(g.T, "dims")
}

func (g *twinGraph) dtype() attr.DataType {
	return rapid.SampledFrom([]attr.DataType{attr.Float32, attr.Float32, attr.Float32, attr.Float64, attr.Float16, attr.BFloat16}).Draw(g.T, "dtype")
}

// leaf adds an input or a constant.
func (g *twinGraph) leaf(dims []int, dtype attr.DataType) twin {
	ctx := g.Context()
	t := must(g.rt.Cast(ctx, must(g.rt.Randint(ctx, -2, 3, dims, opkit.Attr("seed", rapid.IntRange(1, 999).Draw(g.T, "seed")))), dtype))
	if g.chance(6, "preferred") {
		t = must(g.rt.Add(ctx, must(g.rt.ZerosLike(ctx, t, opkit.Attr("backend", "builtin"))), t))
	}
	if g.chance(4, "NHWC") {
		must(0, t.SetLayout(attr.NHWC))
	}
	if len(dims) > 0 && g.chance(5, "LoD") {
		must(0, t.SetLoD(meta.LoD{{0, dims[0]}}))
	}
	leaf := twin{tensor: t}
	if g.chance(2, "constant") {
		leaf.value = g.b.Constant(t)
	} else {
		m, name := t.Meta(), fmt.Sprint(len(g.inputs))
		if m.LoD = nil; len(dims) > 0 && g.chance(2, "free") {
			m.Dims[0] = meta.Unknown
		}
		leaf.value, g.inputs = g.b.InputMeta(name, m), append(g.inputs, opkit.Input(name, t))
	}
	g.twins = append(g.twins, leaf)
	return leaf
}

// shaped returns a value with these dims, usually one that is there already.
func (g *twinGraph) shaped(dtype attr.DataType, dims ...int) twin {
	fitting := slices.DeleteFunc(slices.Clone(g.twins), func(x twin) bool {
		return !slices.Equal(x.tensor.Shape(), dims) || dtype != attr.Undefined && x.tensor.DType() != dtype
	})
	if len(fitting) > 0 && !g.chance(3, "new") {
		return fitting[rapid.IntRange(0, len(fitting)-1).Draw(g.T, "shared")]
	}
	if dtype == attr.Undefined {
		dtype = g.dtype()
	}
	return g.leaf(dims, dtype)
}

func (g *twinGraph) call(op string, in []twin, attrs ...opkit.Arg) twin {
	definition, args := must(g.rt.Op(op)), slices.Clone(attrs)
	var values []opkit.Value
	for i, x := range in {
		values, args = append(values, x.value), append(args, opkit.Input(definition.InputAt(i).Name, x.tensor))
	}
	out := twin{value: g.b.Call(g.Context(), op, values, attrs...)[0], tensor: must(g.rt.Run(g.Context(), op, args...))[0]}
	g.Logf("%s gives %v", op, out.tensor.Meta())
	return out
}

func (g *twinGraph) grow() {
	x := g.twins[len(g.twins)-1-rapid.IntRange(0, len(g.twins)-1).Draw(g.T, "back")]
	dims, in := x.tensor.Shape(), []twin{x}
	switch op := rapid.SampledFrom([]string{"product", "product", "add", "subtract", "multiply", "relu", "cast", "reshape", "transpose", "concat"}).Draw(g.T, "op"); {
	case op == "product" && len(dims) >= 2 && dims[len(dims)-1] <= 33:
		x = g.layer(x)
	case op == "add" || op == "subtract" || op == "multiply":
		other := dims[rapid.IntRange(0, len(dims)).Draw(g.T, "broadcast"):]
		if in = append(in, g.shaped(attr.Undefined, other...)); g.chance(2, "swapped") {
			slices.Reverse(in)
		}
		x = g.call(op, in)
	case op == "cast":
		x = g.call(op, in, opkit.Attr("dtype", g.dtype()))
	case op == "reshape":
		slices.Reverse(dims)
		g.twins = append(g.twins, g.call(op, in, opkit.Attr("shape", dims)))
		return
	case op == "transpose":
		g.twins = append(g.twins, g.call(op, in, opkit.Attr("perm", rapid.Permutation([]int{0, 1, 2, 3}[:len(dims)]).Draw(g.T, "perm"))))
		return
	case op == "concat" && len(dims) > 0 && dims[0] < 17:
		x = g.call(op, append(in, g.shaped(x.tensor.DType(), dims...)))
	default:
		x = g.call("relu", in)
	}
	g.others = append(g.others, x)
	g.twins = append(g.twins, g.call("clip", []twin{x}, opkit.Attr("min", -2), opkit.Attr("max", 2)))
}

// layer adds a product, and what may be fused with it.
func (g *twinGraph) layer(x twin) twin {
	g.product = true
	dtype, depth, width := x.tensor.DType(), x.tensor.Shape()[len(x.tensor.Shape())-1], g.dims(1)[0]
	if g.chance(2, "square") {
		width = depth
	}
	weightDims, transposed := []int{depth, width}, g.chance(2, "transposed")
	if transposed {
		slices.Reverse(weightDims)
	}
	if in := []twin{x, g.shaped(dtype, weightDims...)}; g.chance(2, "linear") {
		if g.chance(2, "own bias") {
			in = append(in, g.shaped(dtype, width))
		}
		x = g.call("linear", in, opkit.Attr("transpose_weight", transposed))
	} else {
		x = g.call("matmul", in, opkit.Attr("transpose_y", transposed))
	}
	for range rapid.IntRange(0, 3).Draw(g.T, "followers") {
		switch op := rapid.SampledFrom([]string{"add", "add", "relu", "gelu", "silu"}).Draw(g.T, "follower"); op {
		case "add":
			in := []twin{x, g.shaped(attr.Undefined, width)}
			if g.chance(2, "swapped") {
				slices.Reverse(in)
			}
			x = g.call(op, in)
		case "relu":
			x = g.call(op, []twin{x})
		default:
			last := g.call(op, []twin{x})
			last.rounded = must(g.rt.Op(op))
			g.others = append(g.others, last)
		}
	}
	return x
}

func (g *twinGraph) compare() {
	all := slices.Concat(g.others, g.twins)
	wanted := []twin{all[len(all)-1]}
	for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(all)-1), 0, 3).Draw(g.T, "outputs") {
		wanted = append(wanted, all[i])
	}
	var values []opkit.Value
	for _, x := range wanted {
		values = append(values, x.value)
	}
	p := must(g.b.Build(g.Context(), values...))
	defer p.Close()
	for range 2 { // the second run has a cached plan and packed forms
		for i, got := range must(p.Run(g.Context(), g.inputs...)) {
			if err := g.differ(got, wanted[i]); err != nil {
				g.Fatalf("output %d: %v\n%v", i, err, must(p.Plan(g.Context(), g.inputs...)))
			}
		}
	}
}

func (g *twinGraph) differ(got *opkit.Tensor, want twin) error {
	labels := func(t *opkit.Tensor) string { return fmt.Sprint(t.Meta(), t.LoD(), t.Place()) }
	if labels(got) != labels(want.tensor) {
		return fmt.Errorf("got %s; want %s", labels(got), labels(want.tensor))
	} else if !g.product && contents(got) != contents(want.tensor) {
		return fmt.Errorf("got %v; want %v", got, want.tensor)
	}
	numbers := func(t *opkit.Tensor) []float64 {
		return must(opkit.Values[float64](must(g.rt.Cast(g.Context(), t, attr.Float64))))
	}
	bound := 0.0
	if want.rounded != nil { // each of the two may be that far from the truth
		epsilon := map[attr.DataType]float64{attr.Float64: 0x1p-52, attr.Float32: 0x1p-23, attr.Float16: 0x1p-10, attr.BFloat16: 0x1p-7}[got.DType()]
		bound = 2 * want.rounded.Bound.Epsilons * epsilon
	}
	right := numbers(want.tensor)
	for i, v := range numbers(got) {
		if !(math.Abs(v-right[i]) <= bound*max(math.Abs(right[i]), 1)) {
			return fmt.Errorf("element %d is %v; want %v", i, v, right[i])
		}
	}
	return nil
}
