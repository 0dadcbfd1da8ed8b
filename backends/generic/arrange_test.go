package generic_test

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func TestArrangingOpsOnWorkedExamples(t *testing.T) {
	const matrix, boxes = "int8:[[1,2,3],[4,5,6]]", "[[[0,0,2,2],[2,3,0,0],[5,5,6,6]]]"
	put := []string{"int8:[2,3,4]", "int32:[0,-3,1]", "int8:[5,1,2]"}
	for _, example := range []struct {
		op   string
		in   []string
		args arguments
		want string // the outputs, or part of the error
	}{
		{"shape", []string{"float32[2,0]"}, nil, "int64:[2,0]"},
		{"strided_slice", []string{matrix}, arguments{"axes": -1, "starts": 9, "ends": -9, "strides": -2}, "int8:[[3,1],[6,4]]"},
		{"strided_slice", []string{matrix}, arguments{"axes": 1, "starts": -9, "ends": -9, "strides": -1}, "int8[2,0]"},
		{"strided_slice", []string{matrix}, arguments{"axes": 1, "starts": 0, "ends": 1, "strides": 0}, "want no stride of 0"},
		{"tile", []string{"int8:[1,2]"}, arguments{"repeat_times": "2,2"}, "int8:[[1,2,1,2],[1,2,1,2]]"},
		{"tile", []string{matrix}, arguments{"repeat_times": math.MaxInt64}, "overflows"},
		{"pad", []string{"int8:[1,2,3,4]"}, arguments{"paddings": "5,-1", "mode": "reflect"}, "int8:[2,1,2,3,2,1,2,3]"},
		{"pad", []string{"int8:[1,2]"}, arguments{"paddings": "-1,-2"}, "cut more from axis 0"},
		{"pad", []string{"int8[0]"}, arguments{"paddings": "1,0", "mode": "edge"}, "needs an element"},
		{"pad", []string{"int8:[1]"}, arguments{"paddings": []int{math.MaxInt64, math.MaxInt64}}, "overflows"},
		{"tril", []string{matrix}, nil, "int8:[[1,0,0],[4,5,0]]"},
		{"triu", []string{matrix}, arguments{"diagonal": 1}, "int8:[[0,2,3],[0,0,6]]"},
		{"one_hot", []string{"int64:[2,0]"}, arguments{"num_classes": 3, "dtype": "int8"}, "int8:[[0,0,1],[1,0,0]]"},
		{"take_along_axis", []string{matrix, "int64:[[1,-2]]"}, arguments{"axis": 0}, "int8:[[4,2]]"},
		{"put_along_axis", put, arguments{"axis": 0}, "int8:[1,2,4]"},
		{"put_along_axis", put, arguments{"axis": 0, "reduce": "mul"}, "int8:[10,6,4]"},
		{"put_along_axis", put, arguments{"axis": 0, "reduce": "mul", "include_self": false}, "int8:[5,2,4]"},
		{"put_along_axis", put, arguments{"axis": 0, "reduce": "add", "include_self": false}, "int8:[6,2,4]"},
		{"put_along_axis", put, arguments{"axis": 0, "reduce": "amax", "include_self": false}, "int8:[5,2,4]"},
		{"gather_nd", []string{matrix, "int64:[[-1],[0]]"}, arguments{"batch_dims": 1}, "int8:[3,4]"},
		{"gather_nd", []string{matrix, "int64:[[0,2],[2,0]]"}, nil, "index[1,0] is 2, which is out of range for axis 0 of shape [2,3]"},
		{"scatter_nd", []string{matrix, "int64:[[1],[1]]", matrix}, arguments{"reduce": "add"}, "int8:[[1,2,3],[9,12,15]]"},
		{"argsort", []string{"float16:[nan,0,-inf,-0,inf]"}, arguments{"descending": true}, "float16:[nan,inf,0,-0,-inf] int64:[0,4,1,3,2]"},
		{"nonzero", []string{"[[-0,nan],[1,0]]"}, nil, "int64:[[0,1],[1,0],[0,0],[0,0]] int64:[2]"},
		{"unique", []string{"[nan,-1,nan,-2]"}, nil, "float32:[-2,-1,nan,0] int64:[3,1,0,0] int64:[2,1,2,0] int64:[1,1,2,0] int64:[3]"},
		{"unique", []string{"int8:[[1,1,1],[5,4,5]]"}, arguments{"axis": 1, "sorted": false}, "int8:[[1,1,0],[5,4,0]] int64:[0,1,0] int64:[0,1,0] int64:[2,1,0] int64:[2]"},
		{"non_max_suppression", []string{boxes, "[[[0.8,0.9,0.7]]]"}, arguments{"max_per_class": 9, "iou_threshold": 0.5}, "int64:[[0,0,1],[0,0,2],[0,0,0]] int64:[2]"},
	} {
		var in []kernelapi.Tensor
		for _, text := range example.in {
			in = append(in, literalTensor(t, text))
		}
		outputs, err := backendtest.Try(t, coreBackend(), example.op, example.args, in...)
		var texts []string
		for _, out := range outputs {
			texts = append(texts, literalText(out))
		}
		if got := strings.Join(texts, " "); err == nil && got != example.want || err != nil && !strings.Contains(err.Error(), example.want) {
			t.Errorf("%s %v %v gives %s, %v; want %s", example.op, example.in, example.args, got, err, example.want)
		}
	}
}

// Each element of x is its own place, so the result shows where it was taken from.
func TestRemapsTakeEachElementFromItsPlace(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		dims := rapid.SliceOfN(rapid.IntRange(1, 5), 1, 4).Draw(r, "dims")
		dims[rapid.IntRange(0, len(dims)-1).Draw(r, "long axis")] *= rapid.SampledFrom([]int{1, 1, 401}).Draw(r, "factor")
		x := make([]int32, meta.Product(dims))
		for i := range x {
			x[i] = int32(i)
		}
		each := func(name string, n, lo, hi int) []int {
			return rapid.SliceOfN(rapid.IntRange(lo, hi), n, n).Draw(r, name)
		}
		check := func(op string, args arguments, source func(axis, i int) int) {
			out := runCore(t, op, args, kernelapi.NewTensor(x, dims...))
			for at, got := range kernelapi.Values[int32](out) {
				want, rest, stride := 0, at, 1
				for axis, dim := range slices.Backward(out.Dims) {
					if from := source(axis, rest%dim); from < 0 || from >= dims[axis] || want < 0 {
						want = -1
					} else {
						want += from * stride
					}
					rest, stride = rest/dim, stride*dims[axis]
				}
				if int(got) != want {
					r.Fatalf("%s %v: element %d is %d; want %d", op, args, at, got, want)
				}
			}
		}
		check("tile", arguments{"repeat_times": each("repeats", len(dims), 1, 2)}, func(axis, i int) int { return i % dims[axis] })
		flipped := rapid.IntRange(0, len(dims)-1).Draw(r, "flipped")
		check("flip", arguments{"axis": flipped}, func(axis, i int) int {
			if axis == flipped {
				return dims[axis] - 1 - i
			}
			return i
		})
		paddings := each("paddings", 2*len(dims), 0, 3)
		for mode, fold := range map[string]func(i, n int) int{
			"constant": func(i, _ int) int { return i },
			"edge":     func(i, n int) int { return min(max(i, 0), n-1) },
			"wrap":     func(i, n int) int { return (i + 3*n) % n },
			"reflect": func(i, n int) int {
				for n > 1 && (i < 0 || i >= n) {
					i = max(-i, min(i, 2*(n-1)-i))
					i = min(i, 2*(n-1)-i)
				}
				return min(max(i, 0), n-1)
			},
		} {
			check("pad", arguments{"paddings": paddings, "mode": mode, "pad_value": -1}, func(axis, i int) int { return fold(i-paddings[2*axis], dims[axis]) })
		}
	})
}

func runLine(t *testing.T, op string, dtype attr.DataType, line string) backendtest.Prepared {
	t.Helper()
	p := backendtest.Prepare(t, coreBackend(), op, dtype, line)
	if err := p.Run(); err != nil {
		t.Fatal(err)
	}
	return p
}

func TestLongSortsAreStable(t *testing.T) {
	const length = 21001 // pieces that do not pair up
	p := runLine(t, "argsort", attr.Int16, "x=[2,21001]")
	x, got := kernelapi.Values[int16](p.In[0]), kernelapi.Values[int64](p.Out[1])
	for row := range 2 {
		want := make([]int64, length)
		for i := range want {
			want[i] = int64(i)
		}
		values := x[row*length:]
		slices.SortStableFunc(want, func(a, b int64) int { return cmp.Compare(values[a], values[b]) })
		if !slices.Equal(got[row*length:][:length], want) {
			t.Errorf("row %d is out of order", row)
		}
	}
}

func TestLongScattersKeepTheirOrder(t *testing.T) {
	for _, line := range []string{"x=[9,1] index=int64[75001,1]~0..9 updates=[75001,1]", "x=[3,601] index=int64[1201,1]~0..3 updates=[1201,601]"} {
		p := runLine(t, "scatter_nd", attr.Float32, line+" reduce=add")
		want, width := slices.Clone(kernelapi.Values[float32](p.In[0])), p.In[0].Dims[1]
		for at, update := range kernelapi.Values[float32](p.In[2]) {
			want[int(kernelapi.Values[int64](p.In[1])[at/width])*width+at%width] += update
		}
		if !slices.Equal(kernelapi.Values[float32](p.Out[0]), want) {
			t.Errorf("%s differs from a plain loop", line)
		}
	}
}

// chances counts the calls that would notice a cancellation.
type chances struct {
	kernelapi.Env
	count int
}

func (e *chances) Parallel(n, grain int, body func(lo, hi int)) {
	e.count++
	e.Env.Parallel(n, grain, body)
}

func TestSerialWorkCanBeCancelled(t *testing.T) {
	for op, line := range map[string]string{
		"scatter_nd":          "x=[9] index=int64[750001,1]~0..9 updates=[750001]",
		"non_max_suppression": "boxes=[1,3001,4] scores=[1,1,3001] max_per_class=3001 iou_threshold=1",
	} {
		p, env := backendtest.Prepare(t, coreBackend(), op, attr.Float32, line), &chances{Env: backendtest.Threads(1)}
		p.Env = env
		if err := p.Run(); err != nil || env.count < 20 {
			t.Errorf("%s gave %v, with %d chances to stop; want 20 or more", op, err, env.count)
		}
	}
}
