package conv

import (
	"bytes"
	"hash/crc32"
	"math"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/kernelapi"
)

func TestEdges(t *testing.T) {
	t.Parallel()
	for op, lines := range map[string][]string{
		"conv2d": {
			"input={[2,128,5,6],[2,5,6,128]@NHWC} filter=[34,64,3,3] groups=2 paddings=1",
			"input={[1,1,301,223],[1,301,223,1]@NHWC} filter=[2,1,2,1] paddings={0,1}",
			"input={[2,37,5,6],[2,5,6,37]@NHWC} filter=[{3,37},{1,37},3,2] groups={1,37} paddings={0,7} dilations={1,2} strides={1,[3,9]}",
			"input={[1,2,3,3],[1,3,3,2]@NHWC} filter=:[[[[nan,1]]],[[[1,inf]]]] groups=2 paddings=1",
			"input={[1,291,3,3],[1,3,3,291]@NHWC} filter=[291,1,3,3] bias=[291] groups=291 paddings=1",
			"input={[1,2,2,2],[1,2,2,2]@NHWC} filter=[2,{1,2},2,2] groups={1,2} paddings=[1,0,4,0] dilations=[1,3] strides=7",
		},
		"conv3d":           {"input={[2,2,2,2,3],[2,2,2,3,2]@NDHWC} filter=[3,2,2,2,2]~nonfinite paddings=1,0,0"},
		"conv3d_transpose": {"x=[1,9,1,1,1] filter=[9,{1,20},2,2,2] strides={1073741824,2147483647}"},
		"pool2d": {
			"x={[2,35,41,53],[2,41,53,35]@NHWC,[1,1,1,513],[1,2,700,300]}{,~nonfinite} pooling_type={max,avg} global_pooling=true",
			"x=[1,41,53,35]@NHWC pooling_type={max,avg} kernel_size={[41,53],[42,54]} strides=2 ceil_mode=true exclusive={false,true}",
			"x={[1,35,41,53],[1,41,53,35]@NHWC}~special pooling_type=max kernel_size={2,[41,30]}",
			"x={[1,35,41,53],[1,41,53,35]@NHWC} pooling_type=avg kernel_size={[40,7],[50,60]} adaptive=true",
		},
		"batch_norm": {"x={[3,3,9001],[9001,3,3],[9001,2,3]@NHWC} mean=[3] variance=[3]~positive bias=[3]"},
		"fused_conv2d": {
			"input=[1,5,5,32]@NHWC filter=[32,{1,32},3,3] groups={1,32} paddings=2147483647 dilations=2147483647",
			"input=[1,5,5,32]@NHWC filter=[32,{1,32},3,3] groups={1,32} paddings={0,2147483647} strides=2147483647",
			"input={[1,2,3,3],[1,3,3,2]@NHWC} filter=:[[[[nan,1]]],[[[1,inf]]]] groups=2 paddings=1 formula={relu(x0),prelu(2,x0)}",
			"input=[1,9,9,24]@NHWC filter=[24,24,3,3]~nonfinite paddings=1 formula=relu(x0)",
			"input=[1,3,9,19]@NHWC~nonfinite filter=[19,1,1,1] groups=19 formula={relu(x0),hardswish(x0),prelu(x0,0.5),maximum(x0,nan)}",
		},
		"conv2d_transpose": {"x=[1,4,5,16]@NHWC~nonfinite filter=[16,{1,5},3,3] strides=2 paddings={0,1}"},
		"interpolate":      {"x={[2,3,4,5],[1,1,1,9],[9,1,1,1]}~special out_size={[4,5],[1,1],[7,11]}"},
	} {
		t.Run(op, func(t *testing.T) {
			for _, line := range lines { // one by one, so that a line with no case fails
				backendtest.CheckLines(t, testBackend(t), op, line)
			}
		})
	}
}

// everyMethod has calls that between them use all of the micro-kernels, and a digest of their results.
// A change to the order of summation must change it.
var everyMethod = []struct {
	op, line string
	digest   uint32
}{
	{"conv2d", "input=[2,46,9,7] filter=[38,46,3,3] bias=[38] paddings=1", 0xe03df0c6},
	{"conv2d", "input=[2,9,7,46]@NHWC filter=[38,23,3,3] groups=2 strides=2", 0x9b3df00c},
	{"conv2d", "input=[1,43,9,7] filter=[43,1,3,3] bias=[43] groups=43 paddings=1", 0x582ffa5f},
	{"conv2d", "input=[1,9,7,43]@NHWC filter=[43,1,2,4] groups=43 paddings=1", 0x875b8857},
	{"conv2d", "input=[1,9,7,43]@NHWC filter=[3,43,3,3] bias=[3] paddings=1", 0x019959a4},
	{"fused_conv2d", "input=[1,5,7,403]@NHWC filter=[83,403,1,1] operands=[1,5,7,83] formula=add(x0,x1);hardswish(t0);multiply(t1,3)", 0xb762e725},
	{"fused_conv2d", "input=[1,19,23,43]@NHWC filter=[51,43,3,3] bias=[51] paddings=1 formula=prelu(x0,0.1)", 0x1f29d881},
	{"fused_conv2d", "input=[1,43,1,203] filter=[51,43,1,3] dilations=3 formula=silu(x0)", 0x6e6c0763},
	{"fused_conv2d", "input=[1,1,203,43]@NHWC filter=[51,43,1,7] paddings=0,3", 0xb696348e},
	{"fused_conv2d", "input=[1,203,2,43]@NHWC filter=[51,43,13,1] formula=relu(x0)", 0xb3cf83c4},
	{"conv2d_transpose", "x=[1,9,7,43]@NHWC filter=[43,21,4,3] bias=[21] strides=2 paddings=1", 0x73b29cd2},
	{"conv3d", "input=[2,19,4,5,6] filter=[21,19,3,2,3] bias=[21] paddings=1", 0x3edaa9f2},
	{"pool2d", "x=[2,43,9,7]~special pooling_type=max kernel_size=2", 0xc7ef937d},
	{"pool2d", "x=[2,9,7,43]@NHWC pooling_type=avg kernel_size=3 paddings=1", 0x8b71c479},
	{"pool2d", "x=[2,59,57,43]@NHWC pooling_type=avg global_pooling=true", 0x4e22c489},
	{"interpolate", "x=[2,19,9,7] out_size=20,11 interp_method=cubic", 0x0ee60688},
	{"batch_norm", "x=[2,43,9,7] mean=[43] variance=[43]~positive scale=[43] bias=[43]", 0x1644a659},
	{"batch_norm", "x=[19,43] mean=[43] variance=[43]~positive", 0x623ab779},
}

// holdConstant makes a constant of the filters, if there are any.
func holdConstant(p backendtest.Prepared) {
	if len(p.In) > 1 {
		p.In[1].Constant = 1
	}
}

// digest runs p and sums up its output, with every NaN alike.
func digest(t *testing.T, p backendtest.Prepared) uint32 {
	t.Helper()
	if err := p.Run(); err != nil {
		t.Fatal(err)
	}
	out := floats(p.Out[0])
	for i, v := range out {
		if math.IsNaN(float64(v)) {
			out[i] = math.Float32frombits(0x7FC00000)
		}
	}
	return crc32.ChecksumIEEE(p.Out[0].Data)
}

func TestSameBitsEverywhere(t *testing.T) {
	t.Parallel()
	for _, c := range everyMethod {
		p := backendtest.Prepare(t, testBackend(t), c.op, attr.Float32, c.line)
		for _, threads := range []int{1, 64, 2} {
			p.Env = backendtest.Threads(threads)
			if got := digest(t, p); got != c.digest {
				t.Errorf("%s %s on %d threads: got digest %#08x, want %#08x", c.op, c.line, threads, got, c.digest)
			}
			holdConstant(p)
		}
	}
}

func TestSameBitsInBothLayouts(t *testing.T) {
	backend := testBackend(t)
	interleave := func(x kernelapi.Tensor) []float32 {
		im, planes := images{x.Dims[0], x.Dims[1], x.Dims[2], x.Dims[3], true, false}, floats(x)
		pixels := make([]float32, len(planes))
		for i, v := range planes {
			plane := i / im.pixels()
			pixels[(plane/im.channels*im.pixels()+i%im.pixels())*im.channels+plane%im.channels] = v
		}
		return pixels
	}
	for _, op := range []string{"conv2d", "fused_conv2d"} {
		for _, filter := range []string{"[41,39,3,3]", "[2,39,3,3]", "[39,1,3,3] groups=39"} {
			rest := " paddings=1 filter=" + filter
			planar := backendtest.Prepare(t, backend, op, attr.Float32, "input=[2,39,17,19]"+rest)
			interleaved := backendtest.Prepare(t, backend, op, attr.Float32, "input=[2,17,19,39]@NHWC"+rest)
			copy(floats(interleaved.In[0]), interleave(planar.In[0]))
			copy(interleaved.In[1].Data, planar.In[1].Data)
			digest(t, planar)
			if digest(t, interleaved); !bytes.Equal(interleaved.Out[0].Data, attr.Bytes(interleave(planar.Out[0]))) {
				t.Errorf("%s%s differs between the layouts", op, rest)
			}
		}
	}
}

func TestConstantsArePackedOnce(t *testing.T) {
	for _, c := range everyMethod {
		if p := backendtest.Prepare(t, testBackend(t), c.op, attr.Float32, c.line); p.Kernel.Pack != nil {
			p.Env = backendtest.Threads(1)
			holdConstant(p)
			if err := p.Kernel.Pack(p.Call); err != nil {
				t.Fatal(err)
			}
			if clear(p.In[1].Data); digest(t, p) != c.digest {
				t.Errorf("%s %s read its constant again", c.op, c.line)
			}
		}
	}
}

func TestWarmCallsDoNotAllocate(t *testing.T) {
	for _, c := range everyMethod {
		p := backendtest.Prepare(t, testBackend(t), c.op, attr.Float32, c.line)
		// The least of many runs hides the pools that the race detector empties.
		least := math.Inf(1)
		for i := 0; i < 200 && least > 0; i++ {
			least = min(least, testing.AllocsPerRun(1, func() { _ = p.Run() }))
		}
		if least > 0 {
			t.Errorf("%s %s: %v allocations", c.op, c.line, least)
		}
	}
}
