package generic_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/kernelapi"
)

func TestMathOpsGiveKnownValues(t *testing.T) {
	backend := generic.New()
	for _, c := range []struct{ op, line, want string }{
		{"round", "x=float32:[-2.5,-0.5,0.5,1.5,nan]", "float32:[-2,-0.0,0,2,nan]"},
		{"round", "x=float64:[1.25,1.375,1e308] decimals=2", "float64:[1.25,1.38,1e308]"},
		{"round", "x=float32:[150,250,251] decimals=-2", "float32:[200,200,300]"},
		{"sign", "x=float16:[-3,-0.0,2,nan]", "float16:[-1,0,1,nan]"},
		{"sign", "x=uint8:[0,200]", "uint8:[0,1]"},
		{"floor_divide", "x=int8:[7,-7,7,-7,-128] y=int8:[2,2,-2,-2,-1]", "int8:[3,-4,-4,3,-128]"},
		{"remainder", "x=int8:[7,-7,7,-7,-128] y=int8:[2,2,-2,-2,-1]", "int8:[1,1,-1,-1,0]"},
		{"fmod", "x=int8:[7,-7,7,-7] y=int8:[2,2,-2,-2]", "int8:[1,-1,1,-1]"},
		{"floor_divide", "x=float64:[1,-1,-1,1,0] y=float64:[0.1,4,inf,0,-2]", "float64:[9,-1,-1,inf,-0.0]"},
		{"remainder", "x=float32:[-5.5,4,-1,1] y=float32:[2,-2,inf,0]", "float32:[0.5,-0.0,inf,nan]"},
		{"elementwise_pow", "x=int32:[2,2,-1,-1,1,0,0] y=int32:[31,-1,-3,-2,-5,0,-1]", "int32:[-2147483648,0,-1,1,1,1,0]"},
		{"bitwise_left_shift", "x=int8:[3,3,3,-1] y=int8:[6,8,-1,1]", "int8:[-64,0,0,-2]"},
		{"bitwise_right_shift", "x=int8:[-8,-8,-8,8] y=int8:[1,8,-1,9]", "int8:[-4,-1,-1,0]"},
		{"bitwise_right_shift", "x=int8:[-8,-8] y=int8:[1,8] is_arithmetic=false", "int8:[124,0]"},
		{"bitwise_not", "x=bool:[true,false]", "bool:[false,true]"},
		{"less_equal", "x=float32:[1,2,nan] y=float32:[1,1,nan]", "bool:[true,false,false]"},
		{"not_equal", "x=float32:[0,nan] y=float32:[-0.0,nan]", "bool:[false,true]"},
		{"isfinite", "x=bfloat16:[1,-inf,nan]", "bool:[true,false,false]"},
		{"leaky_relu", "x=float32:[-4,3,nan] negative_slope=0.25", "float32:[-1,3,nan]"},
		{"hardswish", "x=float32:[-4,1.5,4,nan]", "float32:[-0.0,1.125,4,nan]"},
		{"softplus", "x=float32:[-inf,0,1000] threshold=inf", "float32:[0,0.6931472,1000]"},
		{"cumsum", "x=int32:[[1,2],[3,4],[5,6]] axis=0 exclusive=true reverse=true", "int32:[[8,10],[5,6],[0,0]]"},
		{"cumsum", "x=float32:[[16777216,1],[1,2]] flatten=true", "float32:[16777216,16777216,16777218,16777220]"},
		{"cumprod", "x=uint8:[2,16,9] exclusive=true", "uint8:[1,2,32]"},
		{"prod", "x=int32:[[1,2],[3,4]] axis=0", "int32:[3,8]"},
		{"prod", "x=float16[2,0] axis=1", "float16:[1,1]"},
		{"argmin", "x=float32:[[2,1,1],[0,nan,nan]]", "int64:[1,1]"},
		{"logcumsumexp", "x=float32:[-inf,1000,1000,inf,nan]", "float32:[-inf,1000,1000.6932,inf,nan]"},
		{"det", "x=float32:[[[0,2],[3,1]],[[1,2],[2,4]]]", "float32:[-6,0]"},
		{"det", "x=float64[0,0]", "float64:1"},
		{"bitcast", "x=float32:[1,-0.0] dtype=uint32", "uint32:[1065353216,2147483648]"},
	} {
		p := backendtest.Prepare(t, backend, c.op, attr.Undefined, c.line)
		want, err := attr.ParseLiteral(c.want)
		if err := errors.Join(err, p.Run()); err != nil {
			t.Fatal(err)
		}
		if got := (attr.Literal{Type: p.Out[0].DType, Dims: p.Out[0].Dims, Data: p.Out[0].Data}); got.String() != want.String() {
			t.Errorf("%s %s gives %v; want %v", c.op, c.line, got, want)
		}
	}
}

func TestLongLanesCarryTheirStateBetweenSteps(t *testing.T) {
	const n = 100_000
	x := slices.Repeat([]int64{1}, 2*n)
	x[2*40_000], x[2*99_000+1] = -3, -5
	run := func(op string) []int64 {
		out := backendtest.Run(t, generic.New(), op, backendtest.Attrs{"axis": 0}, kernelapi.NewTensor(x, n, 2))
		return kernelapi.Values[int64](out[0])
	}
	got := slices.Concat(run("cumsum")[2*n-2:], run("prod"), run("argmin"))
	if want := []int64{n - 4, n - 6, -3, -5, 40_000, 99_000}; !slices.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}
