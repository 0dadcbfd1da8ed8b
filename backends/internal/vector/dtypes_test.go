package vector

import (
	"hash/crc32"
	"math"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/meta"
)

// boundedCalls gives lines of cases for the bounded elementwise ops, over all the ranges in which they change their ways.
func boundedCalls() map[string][]string {
	var ranges []string
	for r := range strings.FieldsSeq("-0.001..0.001 -1..1 -7..7 -40..40 -750..750 0..60000 special") {
		ranges = append(ranges, "x=[4099]~"+r)
	}
	calls := map[string][]string{}
	for call := range strings.SplitSeq("exp;expm1;log;log1p;erf;tanh;sigmoid;silu;sin;cos;gelu;gelu approximate=true;elu alpha=0.7;"+
		"softplus;softplus beta=2 threshold=5;pow y=3;pow y=-2;pow y=0.5;pow y=-0.5;pow y=7;pow y=-1.3;pow y=60.5;"+
		"elementwise_pow y=[4099]~-50..50;elementwise_pow y=[4099]~special", ";") {
		op, attrs, _ := strings.Cut(call, " ")
		for _, r := range ranges {
			calls[op] = append(calls[op], r+" "+attrs)
		}
	}
	return calls
}

func TestFunctionsKeepTheirBoundsInEveryFloat(t *testing.T) {
	calls := boundedCalls()
	for i, line := range calls["pow"] {
		calls["pow"][i] = "only=float16,bfloat16,float32,float64 " + line
	}
	for _, op := range []string{"sin", "cos"} {
		calls[op] = append(calls[op], "only=float32,float64 x=[4099]~{-6e5..6e5,-2e12..2e12,-1e30..1e30}")
	}
	checkAll(t, testBackend(t), calls)
}

func TestCastsOfAwkwardValues(t *testing.T) {
	const to = " dtype={bool,int8,int16,int32,int64,uint8,uint16,uint32,uint64,float16,bfloat16,float32,float64}"
	checkAll(t, testBackend(t), map[string][]string{"cast": {
		"x=[1031]{,~special}" + to,
		"only=float32,float64 x=[1031]~{-7e4..7e4,-5e9..5e9,-2e19..2e19,-1e-39..1e-39,-1e-7..1e-7}" + to,
		// Each lies just beyond a tie of a narrower float, onto which an earlier rounding would bring it.
		"only=int64,uint64 x=:[16842753,1157425104234217473,1152921573326323713]" + to,
		"only=float64 x=:[1.00048828125000022,1.00390625000000022]" + to,
	}})
}

// As in TestBoundedOpsGiveTheSameBitsEverywhere, every instruction set is held to one digest.
func TestEveryFloatGivesTheSameBitsEverywhere(t *testing.T) {
	t.Parallel()
	backend, calls := testBackend(t), boundedCalls()
	lanes := []string{"x=[9,383]~-60..60", "x=[9,47]~special", "x=[3,47,15] axis=1", "x=[259,45] axis=0", "x=[65541]"}
	calls["softmax"], calls["log_softmax"] = lanes, lanes
	calls["layer_norm"] = []string{"x=[9,147]~10..14 scale=[147] bias=[147]", "x=[9,47]~special"}
	calls["rms_norm"] = []string{"x=[9,147] scale=[147]", "x=[9,47]~special scale=[47]"}
	for dtype, want := range map[attr.DataType]uint32{
		attr.Float16: 0xfa1d9ce9, attr.BFloat16: 0x20a8f838, attr.Float32: 0x9212ed99, attr.Float64: 0x701855c8,
	} {
		var got uint32
		for _, op := range meta.Ops() {
			for _, line := range calls[op.Name] {
				p := backendtest.Prepare(t, backend, op.Name, dtype, line)
				if err := p.Run(); err != nil {
					t.Fatal(err)
				}
				out := p.Out[0]
				for i := range out.Len() {
					if math.IsNaN(attr.ScalarAt(dtype, out.Data, i).Float()) {
						copy(out.Data[i*dtype.Size():][:dtype.Size()], "any NaN.")
					}
				}
				got ^= crc32.Update(crc32.ChecksumIEEE([]byte(op.Name+line)), crc32.IEEETable, out.Data)
			}
		}
		if got != want {
			t.Errorf("%v: got digest %#08x, want %#08x", dtype, got, want)
		}
	}
}
