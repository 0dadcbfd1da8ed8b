package opkit_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/backends/native"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

var allPasses = []string{"quantize", "fold", "simplify", "recognize", "shapes", "weights", "layout", "fuse", "chain"}

// A network writes the same graph each time, with seeded inputs and weights.
type network struct {
	*opkit.Builder
	t      tester
	rt     *opkit.Runtime
	seed   int
	inputs []opkit.Arg
}

type value = opkit.Value

// tester is a *testing.T or a *rapid.T.
type tester interface {
	rapid.TB
	Context() context.Context
}

func (n *network) random(low, high float64, dims ...int) *opkit.Tensor {
	n.seed++
	return must(n.rt.Uniform(n.t.Context(), dims, opkit.Attr("min", low), opkit.Attr("max", high), opkit.Attr("seed", n.seed)))
}

// input leaves its first dim free.
func (n *network) input(dims ...int) value {
	name := fmt.Sprint("x", len(n.inputs))
	n.inputs = append(n.inputs, opkit.Input(name, n.random(-2, 2, dims...)))
	return n.Input(name, attr.Float32, append([]int{meta.Unknown}, dims[1:]...)...)
}

func (n *network) weight(dims ...int) value { return n.Constant(n.random(-0.5, 0.5, dims...)) }

func (n *network) positive(dims ...int) value { return n.Constant(n.random(0.5, 2, dims...)) }

func (n *network) number(v float32) value { return n.Constant(must(opkit.FromValue(n.rt, v))) }

func (n *network) conv(x value, filters, taps int) value {
	return n.Conv2D(x, n.weight(filters, x.Meta().Dims[1], taps, taps), n.weight(filters), opkit.Attr("paddings", taps/2))
}

func (n *network) batchNorm(x value) value {
	channels := x.Meta().Dims[1]
	return n.BatchNorm(x, n.weight(channels), n.positive(channels), n.positive(channels), n.weight(channels))
}

func (n *network) rowMean(x value) value {
	return n.Mean(x, opkit.Attr("axis", []int{-1}), opkit.Attr("keepdim", true))
}

func (n *network) heads(x value, perm ...int) value {
	return n.Transpose(n.Reshape(n.MatMul(x, n.weight(12, 12)), []int{0, 0, 3, 4}), perm)
}

// runNetwork returns the outputs, and the steps as "op@backend".
func runNetwork(t tester, rt *opkit.Runtime, write func(*network) []value, skipped ...string) (outputs []*opkit.Tensor, steps []string) {
	rt.SkipPasses(skipped...)
	n := &network{Builder: rt.NewBuilder(), t: t, rt: rt}
	p := must(n.Build(t.Context(), write(n)...))
	defer p.Close()
	for _, s := range must(p.Plan(t.Context(), n.inputs...)).Steps {
		steps = append(steps, s.Op+"@"+s.Backend)
	}
	return must(p.Run(t.Context(), n.inputs...)), steps
}

// checkPasses wants the outputs that no passes give, but for rounding, and returns the steps.
func checkPasses(t tester, rt *opkit.Runtime, write func(*network) []value, skipped ...string) []string {
	t.Helper()
	want, _ := runNetwork(t, rt, write, allPasses...)
	got, steps := runNetwork(t, rt, write, skipped...)
	for i := range want {
		if got[i].Meta().String() != want[i].Meta().String() {
			t.Fatalf("output %d is %v; want %v\n%v", i, got[i].Meta(), want[i].Meta(), steps)
		}
		values, right, size := must(opkit.Values[float32](got[i])), must(opkit.Values[float32](want[i])), 1.0
		for _, v := range right {
			size = max(size, math.Abs(float64(v)))
		}
		for at, v := range values {
			if !(math.Abs(float64(v-right[at])) <= 2e-5*size) {
				t.Fatalf("element %d of output %d is %v; want %v\n%v", at, i, v, right[at], steps)
			}
		}
	}
	return steps
}

var spellings = []struct {
	name, steps string
	write       func(n *network) value
}{
	{"repeats and identities", "exp matmul", func(n *network) value {
		x := n.Cast(n.Cast(n.input(2, 5), attr.Float64), attr.Float32)
		return n.MatMul(n.Cast(n.Exp(n.Multiply(x, n.number(1))), attr.Float32), n.Exp(n.Scale(x, 1)), opkit.Attr("transpose_y", true))
	}},
	{"gelu", "gelu", func(n *network) value {
		x := n.input(2, 5)
		return n.Multiply(n.Multiply(x, n.Add(n.Erf(n.Divide(x, n.number(math.Sqrt2))), n.number(1))), n.number(0.5))
	}},
	{"gelu with tanh", "gelu", func(n *network) value {
		x := n.input(2, 5)
		cubic := n.Scale(n.Add(x, n.Multiply(n.number(0.044715), n.Pow(x, 3))), math.Sqrt(2/math.Pi))
		return n.Multiply(n.Scale(x, 0.5), n.Add(n.number(1), n.Tanh(cubic)))
	}},
	{"gelu with the cube written out", "gelu", func(n *network) value {
		x := n.input(2, 5)
		cubic := n.Scale(n.Add(n.Multiply(n.Multiply(n.Scale(x, 0.044715), x), x), x), math.Sqrt(2/math.Pi))
		return n.Multiply(x, n.Scale(n.Add(n.number(1), n.Tanh(cubic)), 0.5))
	}},
	{"almost gelu", "fused_elementwise", func(n *network) value {
		x := n.input(2, 5)
		return n.Scale(n.Multiply(x, n.Add(n.Erf(n.Divide(x, n.number(1.41))), n.number(1))), 0.5)
	}},
	{"hard swish", "hardswish", func(n *network) value {
		x := n.input(2, 5)
		return n.Divide(n.Multiply(x, n.Clip(n.Add(x, n.number(3)), 0, 6)), n.number(6))
	}},
	{"layer norm", "layer_norm", func(n *network) value {
		x := n.input(2, 3, 5)
		root := n.Sqrt(n.Add(n.rowMean(n.Pow(n.Subtract(x, n.rowMean(x)), 2)), n.number(1e-3)))
		return n.Add(n.weight(5), n.Multiply(n.Divide(n.Subtract(x, n.rowMean(x)), root), n.weight(5)))
	}},
	{"RMS norm", "rms_norm", func(n *network) value {
		x := n.input(2, 3, 5)
		return n.Multiply(n.weight(5), n.Multiply(x, n.Reciprocal(n.Sqrt(n.Add(n.rowMean(n.Multiply(x, x)), n.number(1e-3))))))
	}},
	{"attention", "matmul matmul matmul attention relu", func(n *network) value {
		x := n.input(2, 5, 12)
		q, k, v := n.heads(x, 0, 2, 1, 3), n.heads(x, 0, 2, 3, 1), n.heads(x, 0, 2, 1, 3)
		weights := n.Softmax(n.Add(n.Divide(n.MatMul(q, k), n.number(2)), n.input(2, 1, 1, 5)))
		return n.Relu(n.Reshape(n.Transpose(n.MatMul(weights, v), []int{0, 2, 1, 3}), []int{0, 0, 12}))
	}},
	{"attention, with keys turned between reshapes and a guard", "matmul matmul matmul attention relu", func(n *network) value {
		x := n.input(2, 5, 12)
		q, k, v := n.heads(x, 0, 2, 1, 3), n.heads(x, 0, 2, 1, 3), n.heads(x, 0, 2, 1, 3)
		k = n.Reshape(n.Transpose(n.Reshape(k, []int{-1, 5, 4}), []int{0, 2, 1}), []int{-1, 3, 4, 5})
		sees := n.GreaterThan(n.Tril(n.positive(5, 5)), n.number(0))
		weights := n.Softmax(n.Where(sees, n.MatMul(n.Scale(q, 0.7), n.Scale(k, 0.7)), n.number(-math.MaxFloat32)))
		weights = n.Where(n.IsNaN(weights), n.number(0), weights)
		return n.Relu(n.Reshape(n.Transpose(n.MatMul(weights, v), []int{0, 2, 1, 3}), []int{0, 0, 12}))
	}},
	{"attention over a cache", "matmul matmul concat matmul concat attention relu", func(n *network) value {
		x := n.input(2, 1, 12)
		cached := func() value {
			return n.Concat([]value{n.input(2, 3, 6, 4), n.heads(x, 0, 2, 1, 3)}, opkit.Attr("axis", 2))
		}
		q, k, v := n.heads(x, 0, 2, 1, 3), cached(), cached()
		weights := n.Softmax(n.MatMul(q, n.Transpose(k, []int{0, 1, 3, 2})))
		return n.Relu(n.Reshape(n.Transpose(n.MatMul(weights, v), []int{0, 2, 1, 3}), []int{0, 0, 12}))
	}},
	{"attention with repeated heads", "transpose attention relu", func(n *network) value {
		repeated := func() value {
			return n.Reshape(n.Expand(n.Unsqueeze(n.input(2, 2, 6, 4), []int{2}), []int{-1, 2, 3, 6, 4}), []int{-1, 6, 6, 4})
		}
		weights := n.Softmax(n.MatMul(n.Transpose(n.input(2, 4, 6, 5), []int{0, 2, 3, 1}), n.Transpose(repeated(), []int{0, 1, 3, 2})))
		return n.Relu(n.Reshape(n.Transpose(n.MatMul(weights, repeated()), []int{0, 2, 1, 3}), []int{0, 0, 24}))
	}},
	{"attention with one head", "attention relu", func(n *network) value {
		scores := n.MatMul(n.input(2, 5, 4), n.input(2, 7, 4), opkit.Attr("transpose_y", true))
		return n.Relu(n.MatMul(n.Softmax(n.Add(n.input(2, 1, 7), scores)), n.input(2, 7, 3)))
	}},
	{"keys that broadcast", "matmul softmax matmul relu", func(n *network) value {
		return n.Relu(n.MatMul(n.Softmax(n.MatMul(n.input(2, 5, 4), n.input(1, 4, 7))), n.input(1, 7, 3)))
	}},
	{"one-hot rows", "scale cast clip scale embedding", func(n *network) value {
		ids := n.Cast(n.Scale(n.input(4, 9, 1), 3), attr.Int64)
		return n.MatMul(n.Cast(n.Equal(ids, literal(n.Builder, []int64{0, 1, 2}, 1, 3)), attr.Float32), n.weight(3, 5))
	}},
	{"a transposed factor", "matmul", func(n *network) value {
		return n.MatMul(n.input(2, 5, 4), n.Transpose(n.input(2, 7, 4), []int{0, 2, 1}))
	}},
	{"a product with a residual", "fused_linear", func(n *network) value {
		x := n.input(2, 5)
		y := n.Add(n.MatMul(x, n.weight(5, 5)), n.weight(5))
		return n.Add(n.Multiply(y, n.Sigmoid(y)), x)
	}},
	{"a product on flattened rows", "fused_linear", func(n *network) value {
		x := n.input(2, 3, 5)
		shape := n.Concat([]value{n.Slice(n.Shape(x), []int{0}, []int{0}, []int{-1}), literal(n.Builder, []int64{5}, 1)})
		rows := n.Linear(n.Reshape(x, []int{-1, 5}), n.weight(5, 5), n.weight(5))
		return n.Add(x, n.Reshape(rows, nil, opkit.Attr("shape", shape)))
	}},
	{"a residual that broadcasts the product", "matmul add", func(n *network) value {
		return n.Add(n.MatMul(n.input(1, 5), n.weight(5, 5)), n.input(3, 5))
	}},
	{"a residual block", "transpose fused_conv2d fused_conv2d fused_conv2d pool2d mean relu", func(n *network) value {
		x := n.Relu(n.batchNorm(n.conv(n.input(2, 3, 6, 7), 8, 3)))
		y := n.batchNorm(n.conv(n.Clip(n.Multiply(n.conv(x, 4, 1), n.weight(4, 1, 1)), 0, 6), 8, 3))
		pooled := n.Pool2D(n.Relu(n.Add(y, x)), []int{2}, "max")
		return n.Relu(n.Cast(n.Mean(pooled, opkit.Attr("axis", []int{2, 3})), attr.Float32))
	}},
	{"a padded convolution, with its norm last", "transpose fused_conv2d transpose", func(n *network) value {
		return n.batchNorm(n.Relu(n.conv(n.Pad(n.input(2, 3, 6, 7), []int{0, 0, 0, 0, 0, 1, 2, 3}), 8, 3)))
	}},
	{"a convolution to one element", "transpose fused_conv2d", func(n *network) value {
		x := n.Reshape(n.input(1, 2, 3), []int{1, 2, 1, 3})
		return n.LeakyRelu(n.Squeeze(n.Conv2D(x, n.weight(1, 2, 1, 3), value{}), []int{2}), 0.1)
	}},
	{"convolutions in one dimension", "transpose fused_conv2d fused_conv2d transpose", func(n *network) value {
		x := n.input(2, 4, 9)
		for range 2 {
			y := n.Conv2D(n.Unsqueeze(x, []int{2}), n.weight(4, 4, 1, 3), value{}, opkit.Attr("paddings", []int{0, 1}))
			x = n.LeakyRelu(n.Squeeze(y, []int{2}), 0.1)
		}
		return x
	}},
}

func TestPassesCanBeSwitchedOff(t *testing.T) {
	t.Setenv("OPKIT_SKIP_PASSES", "chain")
	rt := open(t, opkit.WithoutPasses("recognize"))
	b := rt.NewBuilder()
	x := b.Input("x", attr.Float32, 2)
	plan := must(must(b.Build(t.Context(), b.Multiply(x, b.Sigmoid(x)))).Plan(t.Context(), opkit.Input("x", floats(t, rt, []float32{1, 2}, 2))))
	if !slices.Equal(opsOf(plan), []string{"sigmoid", "multiply"}) {
		t.Errorf("got\n%v", plan)
	}
	wantError(t, errorOf(opkit.Open(t.Context(), opkit.WithoutPasses("fusion"))), opkit.ErrInvalid, `"fusion"`, "fuse")
}

func TestPassesRecogniseAndFuse(t *testing.T) {
	rt := open(t)
	for _, s := range spellings {
		t.Run(s.name, func(t *testing.T) {
			steps := checkPasses(t, rt, func(n *network) []value { return []value{s.write(n)} })
			if got := strings.ReplaceAll(strings.Join(steps, " "), "@builtin", ""); got != s.steps {
				t.Errorf("got the steps %s; want %s", got, s.steps)
			}
		})
	}
}

// A backend that has only one op must be given every use of it, whatever that could be fused into.
func TestNoFusionTakesAnOpFromABetterBackend(t *testing.T) {
	for _, op := range []string{"matmul", "softmax", "conv2d", "relu", "erf", "sqrt", "add", "batch_norm"} {
		for _, layout := range []attr.Layout{attr.AnyLayout, attr.NCHW} {
			kernels := generic.New().Describe().Kernels
			kernel := kernels[slices.IndexFunc(kernels, func(k kernelapi.Kernel) bool { return k.Op == op && k.DType == attr.Float32 })]
			kernel.Layout = layout
			vendor := kernelapi.Description{Name: "vendor", Priority: 200, Kernels: []kernelapi.Kernel{kernel}}
			rt := open(t, opkit.WithBackend(native.New()), opkit.WithBackend(vendor))
			for _, s := range spellings {
				if s.name == "repeats and identities" {
					continue // its ops are removed, not fused
				}
				write := func(n *network) []value { return []value{s.write(n)} }
				_, plain := runNetwork(t, rt, write, allPasses...)
				steps := checkPasses(t, rt, write)
				count := func(steps []string) int { return strings.Count(strings.Join(steps, " "), "@vendor") }
				if count(steps) < count(plain) {
					t.Errorf("%s, with %s for %v: got %v; without passes, %v", s.name, op, layout, steps, plain)
				}
			}
		}
	}
}

// Each layer takes an image, and the ones so far, and gives another of the same size.
var imageLayers = []func(n *network, x value, earlier []value) value{
	func(n *network, x value, _ []value) value { return n.conv(x, 4, 3) },
	func(n *network, x value, _ []value) value { return n.conv(x, 4, 1) },
	func(n *network, x value, _ []value) value {
		return n.Conv2D(x, n.weight(4, 1, 3, 3), value{}, opkit.Attr("groups", 4), opkit.Attr("paddings", 1))
	},
	func(n *network, x value, _ []value) value {
		return n.Conv2DTranspose(x, n.weight(4, 2, 3, 3), n.weight(4), opkit.Attr("groups", 2), opkit.Attr("paddings", 1))
	},
	func(n *network, x value, _ []value) value { return n.batchNorm(x) },
	func(n *network, x value, _ []value) value { return n.Multiply(x, n.weight(4, 1, 1)) },
	func(n *network, x value, _ []value) value { return n.Add(n.weight(6), x) },
	func(n *network, x value, _ []value) value { return n.Add(x, n.number(0.25)) },
	func(n *network, x value, _ []value) value { return n.Subtract(n.input(2, 1, 5, 1), x) },
	func(n *network, x value, _ []value) value { return n.Multiply(x, n.Sigmoid(x)) },
	func(n *network, x value, _ []value) value { return n.HardSigmoid(n.Scale(x, 2, opkit.Attr("bias", 1))) },
	func(n *network, x value, _ []value) value {
		return n.Cast(n.Cast(n.Tanh(x), attr.Float64), attr.Float32)
	},
	func(n *network, x value, earlier []value) value { return n.Add(earlier[len(earlier)/2], x) },
	func(n *network, x value, earlier []value) value { return n.Maximum(x, earlier[0]) },
	func(n *network, x value, _ []value) value {
		return n.Multiply(x, n.Sigmoid(n.conv(n.Mean(x, opkit.Attr("axis", []int{2, -1}), opkit.Attr("keepdim", true)), 4, 1)))
	},
	func(n *network, x value, _ []value) value {
		return n.Add(x, n.Unsqueeze(n.Max(x, opkit.Attr("axis", []int{1})), []int{1}))
	},
	func(n *network, x value, _ []value) value {
		return n.Pool2D(x, []int{3}, "avg", opkit.Attr("paddings", 1))
	},
	func(n *network, x value, earlier []value) value {
		return n.Slice(n.Concat([]value{x, earlier[len(earlier)/2]}, opkit.Attr("axis", -3)), []int{1}, []int{2}, []int{6})
	},
	func(n *network, x value, _ []value) value {
		halves := n.Split(x, []int{1, 3}, 1)
		return n.Concat([]value{halves[1], n.Flip(halves[0], []int{3})}, opkit.Attr("axis", 1))
	},
	func(n *network, x value, _ []value) value {
		larger := n.Pad(n.Interpolate(x, opkit.Attr("scale", []float64{2, 2}), opkit.Attr("interp_method", "linear")), []int{0, 0, 0, 0, 1, 0, 0, 2})
		return n.StridedSlice(larger, []int{-1, 2}, []int{1, 0}, []int{13, 10}, []int{2, 2})
	},
	func(n *network, x value, _ []value) value {
		rows := n.MatMul(n.Transpose(x, []int{0, 2, 3, 1}), n.weight(4, 4))
		return n.Transpose(n.Gelu(n.Add(rows, n.weight(4))), []int{0, 3, 1, 2})
	},
	func(n *network, x value, _ []value) value {
		shuffled := n.Transpose(n.Reshape(x, []int{0, 2, 2, 5, 6}), []int{0, 2, 1, 3, 4})
		return n.Reshape(shuffled, nil, opkit.Attr("shape", n.Shape(x)))
	},
	func(n *network, x value, _ []value) value {
		return n.Reshape(n.Transpose(n.Reshape(n.Transpose(x, []int{3, 0, 2, 1}), []int{3, -1, 10}), []int{1, 2, 0}), []int{-1, 4, 5, 6})
	},
}

func TestRandomNetworksGiveTheSameWithAndWithoutPasses(t *testing.T) {
	for name, options := range map[string][]opkit.Option{"builtin": nil, "linked": {opkit.WithBackend(native.New())}} {
		t.Run(name, func(t *testing.T) {
			rt := open(t, options...)
			rapid.Check(t, func(r *rapid.T) {
				layers := rapid.SliceOfN(rapid.IntRange(0, len(imageLayers)-1), 1, 9).Draw(r, "layers")
				also := rapid.IntRange(0, len(layers)).Draw(r, "other output")
				checkPasses(r, rt, func(n *network) []value {
					images := []value{n.input(2, 4, 5, 6)}
					images = append(images, n.conv(images[0], 4, 1))
					for _, layer := range layers {
						images = append(images, imageLayers[layer](n, images[len(images)-1], images))
					}
					return []value{images[len(images)-1], images[also+1]}
				}, rapid.SliceOfN(rapid.SampledFrom(allPasses), 0, 2).Draw(r, "skipped")...)
			})
		})
	}
}
