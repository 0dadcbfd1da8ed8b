package opkit_test

import (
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
)

// The scales of these networks are powers of two, so their float32 sums are exact too, and no pass may change a bit.

func (n *network) integers(dtype attr.DataType, low, high float64, dims ...int) value {
	return n.Constant(must(n.rt.Cast(n.t.Context(), n.random(low, high, dims...), dtype)))
}

func (n *network) zeroPoint(dtype attr.DataType, zero float64) value {
	return n.Constant(must(n.rt.Cast(n.t.Context(), must(opkit.FromValue(n.rt, zero)), dtype)))
}

func (n *network) channelScales(dims ...int) value {
	ctx := n.t.Context()
	return n.Constant(must(n.rt.Where(ctx, must(n.rt.GreaterThan(ctx, n.random(0, 1, dims...), n.random(0, 1, dims...))),
		must(opkit.FromValue[float32](n.rt, 0x1p-8)), must(opkit.FromValue[float32](n.rt, 0x1p-9)))))
}

// pair quantises and dequantises. Its range is about 8 wide, and a negative zero point makes it int8.
func (n *network) pair(x value, zero float64) value {
	dtype := attr.Uint8
	if zero < 0 {
		dtype = attr.Int8
	}
	return n.DequantizeLinear(n.QuantizeLinear(x, n.number(0x1p-5), n.zeroPoint(dtype, zero)), n.number(0x1p-5), n.zeroPoint(dtype, zero))
}

func (n *network) byteWeights(axis int, dims ...int) value {
	return n.DequantizeLinear(n.integers(attr.Int8, -128, 128, dims...), n.channelScales(dims[axis]), n.integers(attr.Int8, -9, 9, dims[axis]), opkit.Attr("quant_axis", axis))
}

func (n *network) wholeBias(width int) value {
	return n.DequantizeLinear(n.integers(attr.Int32, -999, 999, width), n.number(0x1p-10), value{})
}

func (n *network) byteConv(x value, filters, taps, groups int) value {
	return n.Conv2D(x, n.byteWeights(0, filters, x.Meta().Dims[1]/groups, taps, taps), n.wholeBias(filters), opkit.Attr("paddings", taps/2), opkit.Attr("groups", groups))
}

var quantisedSpellings = []struct {
	name, steps string
	write       func(n *network) value
}{
	{"a residual block", "quantize_linear transpose quantized_conv2d quantized_conv2d quantized_conv2d dequantize_linear transpose", func(n *network) value {
		x := n.pair(n.Relu(n.byteConv(n.pair(n.input(2, 3, 6, 7), 128), 8, 3, 1)), 0)
		y := n.byteConv(n.pair(n.Clip(n.byteConv(x, 8, 3, 8), 0, 6), -128), 8, 1, 1)
		return n.pair(n.Add(n.pair(y, 200), x), 0)
	}},
	{"a gate that uses its input twice", "quantize_linear quantized_linear", func(n *network) value {
		y := n.pair(n.MatMul(n.pair(n.input(2, 3, 9), -5), n.byteWeights(1, 9, 5)), 120)
		return n.Multiply(y, n.pair(n.Abs(y), 0))
	}},
	{"bytes that are moved between pairs", "quantize_linear transpose quantized_linear", func(n *network) value {
		x := n.pair(n.Flatten(n.pair(n.Transpose(n.pair(n.input(2, 3, 4), 100), []int{0, 2, 1}), 100), 1, 2), 100)
		return n.Add(n.MatMul(x, n.Transpose(n.byteWeights(0, 5, 12), []int{1, 0})), n.wholeBias(5))
	}},
	{"pairs that differ", "quantize_linear dequantize_linear quantize_linear dequantize_linear", func(n *network) value {
		return n.pair(n.pair(n.input(2, 9), 100), 0)
	}},
	{"a convolution in one dimension", "quantize_linear transpose quantized_conv2d dequantize_linear transpose", func(n *network) value {
		lift := func(x value) value { return n.Unsqueeze(x, []int{2}) }
		return n.pair(n.Squeeze(n.Conv2D(lift(n.pair(n.input(2, 4, 9), 128)), lift(n.byteWeights(0, 5, 4, 3)), value{}), []int{2}), 128)
	}},
	{"scales along the depth", "quantize_linear dequantize_linear matmul", func(n *network) value {
		return n.MatMul(n.pair(n.input(2, 5), 128), n.byteWeights(0, 5, 5))
	}},
	{"a table", "argmax gather dequantize_linear", func(n *network) value {
		table := n.DequantizeLinear(n.integers(attr.Uint8, 0, 256, 9, 4), n.number(0.3), n.zeroPoint(attr.Uint8, 7))
		return n.Gather(table, n.ArgMax(n.input(2, 9), 1))
	}},
	{"dynamic quantisation", "dynamic_quantize_linear quantized_linear", func(n *network) value {
		x := n.input(2, 3, 9)
		bytes, scale, zero := n.DynamicQuantizeLinear(x)
		sums := n.MatMulInteger(bytes, n.integers(attr.Int8, -128, 128, 9, 9), zero, n.integers(attr.Int8, -9, 9, 9))
		return n.Add(n.Add(n.weight(9), n.Multiply(n.Cast(sums, attr.Float32), n.Multiply(scale, n.positive(9)))), x)
	}},
	{"dynamic convolutions", "dynamic_quantize_linear transpose quantized_conv2d dynamic_quantize_linear quantized_conv2d transpose", func(n *network) value {
		x := n.input(2, 4, 4, 4)
		for range 2 {
			bytes, scale, zero := n.DynamicQuantizeLinear(x)
			sums := n.Conv2DInteger(bytes, n.integers(attr.Uint8, 0, 256, 4, 4, 3, 3), zero, n.zeroPoint(attr.Uint8, 120), opkit.Attr("paddings", 1))
			x = n.Relu(n.Add(n.Multiply(n.Cast(sums, attr.Float32), n.Multiply(scale, n.number(0.01))), n.weight(4, 1, 1)))
		}
		return x
	}},
	{"a whole bias, and a factor by column of pixels", "quantize_linear transpose quantized_conv2d transpose", func(n *network) value {
		sums := n.Conv2DInteger(n.QuantizeLinear(n.input(2, 4, 4, 4), n.number(0.02), value{}), n.integers(attr.Int8, -128, 128, 4, 4, 1, 1), value{}, value{})
		return n.Multiply(n.Cast(n.Add(sums, n.integers(attr.Int32, -999, 999, 4, 1, 1)), attr.Float32), n.positive(4))
	}},
	{"4-bit weights", "block_quantized_linear", func(n *network) value {
		x := n.input(3, 32)
		return n.Relu(n.Add(n.BlockQuantizedLinear(x, n.integers(attr.Uint8, 0, 256, 32, 2, 8), n.positive(32, 2), value{}, value{}, nil), x))
	}},
}

func checkSameBitsAsNoPasses(t tester, rt *opkit.Runtime, write func(*network) []value, skipped ...string) []string {
	t.Helper()
	want, _ := runNetwork(t, rt, write, allPasses...)
	got, steps := runNetwork(t, rt, write, skipped...)
	for i := range want {
		a, b := must(opkit.Values[float32](got[i])), must(opkit.Values[float32](want[i]))
		if got[i].Meta().String() != want[i].Meta().String() || !slices.Equal(a, b) || math.IsNaN(float64(a[0])) {
			t.Fatalf("output %d is %v %v; want %v %v\n%v", i, got[i].Meta(), a, want[i].Meta(), b, steps)
		}
	}
	return steps
}

func TestQuantisedLayersRunOnBytes(t *testing.T) {
	builtin, linked := open(t), open(t, opkit.WithBackend(native.New()))
	for _, s := range quantisedSpellings {
		t.Run(s.name, func(t *testing.T) {
			write := func(n *network) []value { return []value{s.write(n)} }
			if got := strings.ReplaceAll(strings.Join(checkSameBitsAsNoPasses(t, builtin, write), " "), "@builtin", ""); got != s.steps {
				t.Errorf("got the steps %s; want %s", got, s.steps)
			}
			checkSameBitsAsNoPasses(t, linked, write)
		})
	}
}

// The vector kernel takes only NHWC, and so does the layout pass. With all dims equal, a wrong axis fits too.
func TestOperandsOfAQuantisedConvolutionKeepTheirAxes(t *testing.T) {
	builtin, linked := open(t), open(t, opkit.WithBackend(native.New()))
	for _, dims := range [][]int{{1}, {16}, {16, 1}, {16, 1, 1}, {1, 16, 1, 1}, {1, 16, 16, 16}} {
		write := func(n *network) []value {
			x, filter := n.QuantizeLinear(n.input(1, 16, 16, 16), n.number(0.02), value{}), n.integers(attr.Int8, -9, 9, 16, 16, 1, 1)
			return []value{n.QuantizedConv2D(x, filter, value{}, value{}, value{}, value{}, value{},
				[]value{n.weight(dims...)}, opkit.Attr("formula", "add(x0,x1)"))}
		}
		want, _ := runNetwork(t, builtin, write, allPasses...)
		for _, skipped := range [][]string{nil, allPasses} {
			got, steps := runNetwork(t, linked, write, skipped...)
			if !slices.Equal(must(opkit.Values[float32](got[0])), must(opkit.Values[float32](want[0]))) {
				t.Errorf("an operand of %v gives other values in %v", dims, steps)
			}
		}
	}
}

func TestWeightsInBlocksStaySmall(t *testing.T) {
	rt := open(t, opkit.WithBackend(native.New()))
	for _, w := range []struct {
		dtype     attr.DataType
		low, high float64
	}{{attr.Int8, -8.9, 8}, {attr.Int8, -128, 128}, {attr.Uint8, 0, 16}, {attr.Uint8, 0, 18}} {
		for axis, dims := range [][]int{{37, 5}, {5, 37}} {
			for _, hasZeros := range []bool{false, true} {
				steps := checkPasses(t, rt, func(n *network) []value {
					blocks, zeros := slices.Clone(dims), value{}
					if blocks[axis] = 3; hasZeros {
						zeros = n.integers(w.dtype, w.low, w.high, blocks...)
					}
					weights := n.DequantizeLinear(n.integers(w.dtype, w.low, w.high, dims...), n.positive(blocks...), zeros,
						opkit.Attr("quant_axis", axis), opkit.Attr("block_size", 16))
					return []value{n.Linear(n.input(2, 37), weights, n.weight(5), opkit.Attr("transpose_weight", axis == 1))}
				})
				if len(steps) != 1 || !strings.HasPrefix(steps[0], "block_quantized_linear@") {
					t.Errorf("%+v in blocks along axis %d: got the steps %v", w, axis, steps)
				}
			}
		}
	}
}

func TestNoQuantisedLayerTakesAnOpFromABetterBackend(t *testing.T) {
	for _, op := range []string{"matmul", "conv2d", "relu", "matmul_integer", "conv2d_integer"} {
		kernels := slices.DeleteFunc(slices.Clone(generic.New().Describe().Kernels), func(k kernelapi.Kernel) bool {
			return k.Op != op || k.DType != attr.Float32 && !strings.HasSuffix(op, "_integer")
		})
		rt := open(t, opkit.WithBackend(native.New()), opkit.WithBackend(kernelapi.Description{Name: "vendor", Priority: 200, Kernels: kernels}))
		for _, s := range quantisedSpellings {
			write := func(n *network) []value { return []value{s.write(n)} }
			_, plain := runNetwork(t, rt, write, allPasses...)
			count := func(steps []string) int { return strings.Count(strings.Join(steps, " "), "@vendor") }
			if steps := checkSameBitsAsNoPasses(t, rt, write); count(steps) != count(plain) {
				t.Errorf("%s, with %s: got %v; without passes, %v", s.name, op, steps, plain)
			}
		}
	}
}

// Each takes a dequantised image, and the ones so far, and gives one of the same size that is yet to be quantised.
var quantisedLayers = []func(n *network, x value, earlier []value) value{
	func(n *network, x value, _ []value) value { return n.byteConv(x, 4, 3, 1) },
	func(n *network, x value, _ []value) value { return n.Relu(n.byteConv(x, 4, 1, 2)) },
	func(n *network, x value, _ []value) value { return n.Clip(n.byteConv(x, 4, 3, 4), -1, 2) },
	func(n *network, x value, _ []value) value { return n.MatMul(x, n.byteWeights(1, 6, 6)) },
	func(n *network, x value, earlier []value) value { return n.Add(earlier[len(earlier)/2], x) },
	func(n *network, x value, earlier []value) value { return n.Multiply(x, n.Subtract(earlier[0], x)) },
	func(n *network, x value, _ []value) value { return n.Add(x, n.wholeBias(6)) },
	func(n *network, x value, _ []value) value { return n.HardSwish(x) },
	func(_ *network, x value, _ []value) value { return x },
	func(n *network, x value, _ []value) value {
		return n.Multiply(x, n.pair(n.byteConv(n.pair(n.Max(x, opkit.Attr("axis", []int{2, 3}), opkit.Attr("keepdim", true)), 9), 4, 1, 1), 128))
	},
	func(n *network, x value, _ []value) value {
		return n.Pool2D(x, []int{3}, "max", opkit.Attr("paddings", 1))
	},
	func(n *network, x value, _ []value) value {
		return n.Reshape(n.Transpose(x, []int{0, 3, 1, 2}), nil, opkit.Attr("shape", n.Shape(x)))
	},
}

func TestRandomQuantisedNetworksKeepTheirBits(t *testing.T) {
	rt := open(t, opkit.WithBackend(native.New()))
	rapid.Check(t, func(r *rapid.T) {
		layers := rapid.SliceOfN(rapid.IntRange(0, len(quantisedLayers)-1), 1, 9).Draw(r, "layers")
		zeros := rapid.SliceOfN(rapid.SampledFrom([]float64{0, 128, 128, -128, -3}), len(layers), len(layers)).Draw(r, "zero points")
		also := rapid.IntRange(0, len(layers)).Draw(r, "other output")
		checkSameBitsAsNoPasses(r, rt, func(n *network) []value {
			images := []value{n.pair(n.byteConv(n.pair(n.input(2, 4, 5, 6), 128), 4, 1, 1), 128)}
			for i, layer := range layers {
				images = append(images, n.pair(quantisedLayers[layer](n, images[len(images)-1], images), zeros[i]))
			}
			return []value{images[len(images)-1], images[also]}
		}, rapid.SliceOfN(rapid.SampledFrom(allPasses), 0, 2).Draw(r, "skipped")...)
	})
}
