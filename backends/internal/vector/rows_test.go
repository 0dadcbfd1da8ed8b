package vector

import (
	"math"
	"slices"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/internal/check/compare"
	"github.com/opkit/opkit/kernelapi"
)

func TestRowsOfEveryLength(t *testing.T) {
	const n = "only=int8,uint16,int64,bfloat16,float32,float64 N={1..75} "
	special := []string{n + "x=[$N]~special"}
	softmax := []string{n + "x=[3,$N]~-60..60", n + "x=[2,$N,$N] axis=1"}
	selection := []string{n + "x=[3,$N]{,~ties,~special,~-4..-1} axis={0,1}"}
	checkAll(t, testBackend(t), map[string][]string{
		"log": special, "erf": special, "gelu": special, "relu": special, "clip": {special[0] + " min=0 max=1"},
		"softmax": softmax, "log_softmax": softmax,
		"max": selection, "min": selection, "argmax": selection, "argmin": selection,
		"sum": {n + "x=[3,$N] axis={0,1}"}, "cumsum": {n + "x={[3,$N],[$N,19]} axis={0,1} exclusive={false,true} reverse={false,true}"},
		"topk":       {selection[0] + " k=3 largest={true,false}"},
		"layer_norm": {n + "x=[3,$N]{,~1000..1001} {scale=[$N],} {bias=[$N],}"},
		"rms_norm":   {n + "x=[3,$N] scale=[$N]"},
	})
}

func TestLongAndAwkwardLanes(t *testing.T) {
	const only = "only=uint8,int32,float16,float32,float64 "
	const tall = only + "x={[70001,2],[3,1031,37],[131,2051]}{,~nonfinite} axis=-2"
	softmax := []string{only + "x=[2,65541]{~-55..55,~0..0.001,~nonfinite}", only + "x=[2,{256,257},301] axis=1", tall}
	selection := []string{only + "x=[2,70001]{,~ties,~nonfinite} axis=1", tall}
	checkAll(t, testBackend(t), map[string][]string{
		"softmax": softmax, "log_softmax": softmax,
		"sum": {tall}, "mean": {tall}, "max": selection, "min": selection, "argmax": selection, "argmin": selection,
		"cumsum": {tall, only + "x={[2,70001],[37,1031]} exclusive={false,true} reverse={false,true}"},
		"topk":   {only + "x=[{1,2},70001]{,~ties,~special} k={1,10} largest={true,false}", only + "x=[9001] k={4000,9001}", tall + " k=5"},
	})
}

func TestNormsOfRowsThatFloat32CannotSquare(t *testing.T) {
	const rows = "only=bfloat16,float32,float64 x=[3,389]{~1e6..1.000001e6,~0..1,~0.2..1,~1e-30..2e-30,~-1e30..1e30,~1e37..3e38} epsilon=0"
	checkAll(t, testBackend(t), map[string][]string{
		"layer_norm": {rows, "only=float32,float64 x=:[[1e9,1e9,1e9],[0,0,0],[0.1,0.1,0.1],[1e4,0,1]] epsilon=1e-12"},
		"rms_norm":   {rows + " scale=[389]"},
	})
}

// agreeWithGeneric compares an exact op's outputs on one input.
func agreeWithGeneric(t *testing.T, op string, attrs backendtest.Attrs, x kernelapi.Tensor) {
	t.Helper()
	want := backendtest.Run(t, generic.New(), op, attrs, x)
	for i, got := range backendtest.Run(t, testBackend(t), op, attrs, x) {
		if err := compare.Bits("out", want[i], got); err != nil {
			t.Errorf("%s %v: %v", op, attrs, err)
		}
	}
}

func TestRankingSortedAndConstantRows(t *testing.T) {
	const n = 70001
	var x []float32
	for i := range n {
		x = append(x, float32(i-n/2))
	}
	for _, v := range []float64{math.Inf(-1), math.Inf(1), math.NaN(), math.Copysign(0, -1)} {
		x = append(x, slices.Repeat([]float32{float32(v)}, n)...)
	}
	x[len(x)-9] = 0
	rows := kernelapi.NewTensor(x, len(x)/n, n)
	agreeWithGeneric(t, "argmax", nil, rows)
	agreeWithGeneric(t, "topk", backendtest.Attrs{"k": 7}, rows)
	agreeWithGeneric(t, "topk", backendtest.Attrs{"k": 7, "largest": false}, rows)
}

func TestInt64ToFloat32RoundsOnce(t *testing.T) {
	x := []int64{math.MinInt64, math.MaxInt64}
	for top := 24; top < 63; top++ {
		for _, tie := range []int64{1<<top + 1<<(top-24), 1<<top + 3<<(top-24)} {
			x = append(x, tie-1, tie, tie+1, 1-tie, -tie, -1-tie)
		}
	}
	agreeWithGeneric(t, "cast", backendtest.Attrs{"dtype": attr.Float32}, kernelapi.NewTensor(x, len(x)))
}

func TestSmallLayersDoNotAllocate(t *testing.T) {
	backend := testBackend(t)
	for op, line := range map[string]string{
		"gelu": "x=[8,1536]", "softmax": "x=[16,128]", "layer_norm": "x=[16,384] scale=[384] bias=[384]",
		"rms_norm": "x=[16,384] scale=[384]", "max": "x=[16,384] axis=1", "concat": "x=[16,8] x=[16,9] axis=1",
		"embedding": "x=int32[16]~0..9 weight=[9,384]",
	} {
		p := backendtest.Prepare(t, backend, op, attr.Float32, line)
		if n := backendtest.WarmAllocations(t, func() { _ = p.Run() }); n > 0 {
			t.Errorf("%s %s: %v allocations", op, line, n)
		}
	}
}
