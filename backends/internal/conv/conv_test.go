package conv

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/internal/kernel/cpu"
	"github.com/opkit/opkit/kernelapi"
)

// testBackend has the kernels for the best instruction set of this CPU.
func testBackend(t testing.TB) kernelapi.Backend {
	t.Helper()
	features, err := cpu.Detect()
	if err != nil {
		t.Fatal(err)
	}
	for _, isa := range []simd.ISA{simd.AVX512, simd.AVX2, simd.NEON} {
		if features.Check(isa.Features()) == nil {
			return kernelapi.Description{Name: isa.String(), Kernels: Kernels(isa)}
		}
	}
	t.Skip("this CPU has no vector backend")
	return nil
}

func TestConformance(t *testing.T) { backendtest.Check(t, testBackend(t)) }

// sampler draws seeded cases.
type sampler struct{ *rand.Rand }

// size favours small numbers, and is at most 2^bits.
func (s sampler) size(bits int) int { return 1 + s.IntN(1<<s.IntN(bits+1)) }

func (s sampler) flag() bool { return s.IntN(2) == 0 }

func pick[T any](s sampler, choices ...T) T { return choices[s.IntN(len(choices))] }

// A layer is a convolution in either layout.
type layer struct {
	count, height, width int
	groups, in, out      int // the last two in a group
	taps, stride, gap    [2]int
	pads                 [4]int
}

func (s sampler) anyLayer() layer {
	l := layer{count: s.size(1), height: s.size(4), width: s.size(5), groups: s.size(2), in: s.size(6), out: s.size(7)}
	for i := range 2 {
		l.taps[i], l.stride[i], l.gap[i] = s.size(2), s.size(2), s.size(2)
		l.pads[2*i], l.pads[2*i+1] = s.size(3)-1, s.size(3)-1
	}
	return l
}

func (s sampler) pointwiseLayer() layer {
	one := [2]int{1, 1}
	return layer{count: s.size(2), height: s.size(3), width: s.size(4), groups: 1, in: s.size(10), out: s.size(9), taps: one, stride: one, gap: one}
}

func (s sampler) depthwiseLayer() layer {
	l := s.anyLayer()
	if l.groups, l.in, l.out = 1+s.size(8), 1, 1; s.IntN(4) > 0 {
		l.groups += lineLen
		l.taps[1], l.stride[1], l.gap[1] = pick(s, 3, 5, 7), s.size(1), pick(s, 1, 1, 1, 2, 3)
		l.pads[2], l.pads[3] = s.IntN(l.taps[1]*l.gap[1]), s.IntN(l.taps[1]*l.gap[1])
	}
	return l
}

// winogradLayer draws shapes of which most suit that method.
func (s sampler) winogradLayer() layer {
	l := s.anyLayer()
	l.groups, l.in, l.out, l.stride = 1, 24+s.size(7), 16+s.size(7), [2]int{1, 1}
	l.height, l.width, l.taps = 4+s.IntN(12), 4+s.IntN(20), [2]int{3, 3}
	switch taps, length := 3+s.IntN(11), 30+s.size(8); s.IntN(4) {
	case 0:
		l.height, l.width, l.taps, l.pads[0], l.pads[1] = s.size(2), length, [2]int{1, taps}, 0, 0
	case 1:
		l.height, l.width, l.taps, l.pads[2], l.pads[3] = length, s.size(2), [2]int{taps, 1}, 0, 0
	}
	return l
}

func shape(interleaved bool, count, channels, height, width int) string {
	if interleaved {
		return fmt.Sprintf("[%d,%d,%d,%d]", count, height, width, channels)
	}
	return fmt.Sprintf("[%d,%d,%d,%d]", count, channels, height, width)
}

func (l layer) line(op string, interleaved bool) string {
	input, filter := "input", [2]int{l.groups * l.out, l.in}
	if op == "conv2d_transpose" {
		input, filter = "x", [2]int{l.groups * l.in, l.out}
	}
	return fmt.Sprintf("%s=%s%s filter=[%d,%d,%d,%d] groups=%d strides=%d,%d dilations=%d,%d paddings=%d,%d,%d,%d",
		input, shape(interleaved, l.count, l.groups*l.in, l.height, l.width), map[bool]string{true: "@NHWC"}[interleaved],
		filter[0], filter[1], l.taps[0], l.taps[1], l.groups, l.stride[0], l.stride[1], l.gap[0], l.gap[1], l.pads[0], l.pads[1], l.pads[2], l.pads[3])
}

func (l layer) output(interleaved bool) string {
	places := func(i, size int) int {
		return max((size+l.pads[2*i]+l.pads[2*i+1]-(l.taps[i]-1)*l.gap[i]-1)/l.stride[i]+1, 1)
	}
	return shape(interleaved, l.count, l.groups*l.out, places(0, l.height), places(1, l.width))
}

func (s sampler) convolution(op string, l layer) string {
	interleaved := s.IntN(3) > 0
	line := l.line(op, interleaved)
	if s.flag() {
		line += fmt.Sprintf(" bias=[%d]", l.groups*l.out)
	}
	switch op {
	case "conv2d_transpose":
		line += fmt.Sprintf(" output_padding=%d,%d", s.size(2)-1, s.size(2)-1)
	case "fused_conv2d":
		line += " operands=" + l.output(interleaved) + " formula=" + pick(s, formulas...)
	}
	return line
}

func (s sampler) volumes(op string) string {
	input, groups, in, out := "input", s.size(1), s.size(6), s.size(6)
	filter := fmt.Sprint(groups*out, ",", in)
	if op == "conv3d_transpose" {
		input, filter = "x", fmt.Sprint(groups*in, ",", out)
	}
	triple := func(bits, less int) string {
		return fmt.Sprintf("%d,%d,%d", s.size(bits)-less, s.size(bits)-less, s.size(bits)-less)
	}
	taps, strides, pads := triple(2, 0), triple(1, 0), triple(2, 1)
	if s.IntN(8) == 0 {
		taps, strides, pads = "1,1,1", "1", "0"
	}
	return fmt.Sprintf("%s={[%d,%d,%s],[%[2]d,%[4]s,%[3]d]@NDHWC} filter=[%[5]s,%s] bias=[%d] groups=%d strides=%s paddings=%s dilations=%s",
		input, s.size(1), groups*in, triple(3, 0), filter, taps, groups*out, groups, strides, pads, triple(1, 0))
}

// formulas has some for the registers, and then some that come close.
var formulas = []string{
	"", "relu(x0)", "add(x0,x1)", "add(x1,x0);relu(t0)", "maximum(x0,-1);minimum(t0,6)", "add(x0,x1);prelu(t0,0.1)", "minimum(2,x0);add(t0,1)",
	"hardswish(x0);multiply(t0,0.75);add(t1,0.25)", "relu(x0);maximum(t0,0.5)",
	"relu(x0);maximum(t0,-1)", "prelu(x0,1.5)", "prelu(x0,-0.5)", "prelu(0.5,x0)", "add(x0,x0)", "relu(x0);add(t0,x1)", "relu(x1)", "relu(x0);add(x0,1)", "silu(x0)",
}

func (s sampler) pooling() string {
	height, width, interleaved := s.size(3), s.size(3), s.flag()
	return fmt.Sprintf("x=%s%s pooling_type={max,avg} kernel_size=[%d,%d] strides=[%d,%d] paddings=[%d,%d,%d,%d] ceil_mode=%t exclusive=%t adaptive=%t",
		shape(interleaved, s.size(1), s.size(8), s.size(4), s.size(5)), map[bool]string{true: "@NHWC"}[interleaved],
		height, width, s.size(2), s.size(2), s.IntN(height), s.IntN(height), s.IntN(width), s.IntN(width), s.flag(), s.flag(), s.IntN(4) == 0)
}

func (s sampler) interpolation() string {
	axes := pick(s, "1,2", "2,3", "3,2", "1", "3", "0,1")
	sizes := fmt.Sprint(s.size(5))
	if len(axes) > 1 {
		sizes += fmt.Sprint(",", s.size(6))
	}
	return fmt.Sprintf("x=[%d,%d,%d,%d] axes=%s out_size=%s interp_method=%s coordinate_mode=%s antialias=%t", s.size(2), s.size(6), s.size(4), s.size(6),
		axes, sizes, pick(s, "nearest", "linear", "cubic"), pick(s, "half_pixel", "asymmetric", "align_corners"), s.IntN(4) == 0)
}

// checkDrawn leaves out the lines that are no call, as when a window does not fit its image.
func checkDrawn(t *testing.T, op string, draw func(sampler) string) {
	t.Helper()
	t.Parallel()
	s, lines := sampler{rand.New(rand.NewPCG(1, 2))}, make([]string, 150)
	if testing.Short() {
		lines = lines[:40]
	}
	for i := range lines {
		lines[i] = draw(s)
	}
	backendtest.CheckLines(t, testBackend(t), op, lines...)
}

func TestRandomShapes(t *testing.T) {
	for _, c := range []struct {
		name, op string
		draw     func(sampler) layer
	}{
		{"any", "conv2d", sampler.anyLayer},
		{"any", "fused_conv2d", sampler.anyLayer},
		{"any", "conv2d_transpose", sampler.anyLayer},
		{"pointwise", "fused_conv2d", sampler.pointwiseLayer},
		{"depthwise", "fused_conv2d", sampler.depthwiseLayer},
		{"depthwise", "conv2d_transpose", sampler.depthwiseLayer},
		{"winograd", "fused_conv2d", sampler.winogradLayer},
	} {
		t.Run(c.name, func(t *testing.T) {
			checkDrawn(t, c.op, func(s sampler) string { return s.convolution(c.op, c.draw(s)) })
		})
	}
	for _, op := range []string{"conv3d", "conv3d_transpose"} {
		t.Run("volumes", func(t *testing.T) { checkDrawn(t, op, func(s sampler) string { return s.volumes(op) }) })
	}
	t.Run("interpolation", func(t *testing.T) { checkDrawn(t, "interpolate", sampler.interpolation) })
	t.Run("pooling", func(t *testing.T) { checkDrawn(t, "pool2d", sampler.pooling) })
}
