package generic_test

import (
	"bytes"
	"math"
	"math/big"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

type arguments = backendtest.Attrs

var coreBackend = sync.OnceValue(generic.New)

func runCore(t testing.TB, op string, args arguments, in ...kernelapi.Tensor) kernelapi.Tensor {
	t.Helper()
	return backendtest.Run(t, coreBackend(), op, args, in...)[0]
}

func literalTensor(t *testing.T, text string) kernelapi.Tensor {
	t.Helper()
	l, err := attr.ParseLiteral(text)
	if err != nil {
		t.Fatal(err)
	}
	return kernelapi.Tensor{Tensor: meta.Tensor{Dims: l.Dims, DType: l.Type, Layout: attr.NCHW}, Data: l.Data}
}

func literalText(t kernelapi.Tensor) string {
	return attr.Literal{Type: t.DType, Dims: t.Dims, Data: t.Data}.String()
}

func TestCoreOpsOnWorkedExamples(t *testing.T) {
	for _, example := range []struct {
		op   string
		in   []string
		args arguments
		want string
	}{
		{"add", []string{"int8:[[127],[1]]", "int8:[1,-2]"}, nil, "int8:[[-128,125],[2,-1]]"},
		{"subtract", []string{"uint8:0", "uint8:[1,2]"}, nil, "uint8:[255,254]"},
		{"multiply", []string{"complex64:[1+2j]", "complex64:[3-1j]"}, nil, "complex64:[5+5j]"},
		{"add_relu", []string{"[nan,-3,1,-0]", "[1,1,1,-0]"}, nil, "float32:[0,0,2,0]"},
		{"scale", []string{"[0,2]"}, arguments{"scale": -1}, "float32:[-0,-2]"},
		{"scale", []string{"float16:[1,2]"}, arguments{"scale": 2, "bias": 1, "bias_after_scale": false}, "float16:[4,6]"},
		{"full", nil, arguments{"shape": "[]", "value": -2.5}, "float32:-2.5"},
		{"full", nil, arguments{"shape": 2, "value": "-0.0", "dtype": "bfloat16"}, "bfloat16:[-0,-0]"},
		{"full", nil, arguments{"shape": 3, "value": 1 - 2i, "dtype": "complex128"}, "complex128:[1-2j,1-2j,1-2j]"},
		{"empty", nil, arguments{"shape": "2,1", "dtype": "bool"}, "bool:[[false],[false]]"},
		{"full_like", []string{"int64:[1]"}, arguments{"value": math.MaxInt64}, "int64:[9223372036854775807]"},
		{"full_like", []string{"[1]"}, arguments{"value": uint64(math.MaxUint64), "dtype": "uint64"}, "uint64:[18446744073709551615]"},
		{"ones_like", []string{"float16:[7,8]"}, nil, "float16:[1,1]"},
		{"zeros_like", []string{"[7,8]"}, arguments{"dtype": "int16"}, "int16:[0,0]"},
		{"set_constant", []string{"int16:[7,8]"}, arguments{"value": -3.0}, "int16:[-3,-3]"},
		{"assign_value", nil, arguments{"shape": "2,2", "values": "1,2.0,true,-4", "dtype": "int32"}, "int32:[[1,2],[1,-4]]"},
		{"full_int_array", nil, arguments{"value": "2,-3"}, "int64:[2,-3]"},
		{"eye", nil, arguments{"num_rows": 2}, "float32:[[1,0],[0,1]]"},
		{"eye", nil, arguments{"num_rows": 4, "num_columns": 2, "dtype": "int8"}, "int8:[[1,0],[0,1],[0,0],[0,0]]"},
		{"eye", nil, arguments{"num_rows": 1, "num_columns": 2, "dtype": "complex64"}, "complex64:[[1+0j,0+0j]]"},
		{"tril_indices", nil, arguments{"rows": 4, "cols": 4, "offset": -1}, "int64:[[1,2,2,3,3,3],[0,0,1,0,1,2]]"},
		{"tril_indices", nil, arguments{"rows": 0, "cols": 1, "offset": 2}, "int64[2,0]"},
		{"triu_indices", nil, arguments{"row": 0, "col": 1, "offset": 2}, "int64[2,0]"},
		{"tril_indices", nil, arguments{"rows": math.MaxInt64, "cols": 5, "offset": 1 - math.MaxInt64}, "int64:[[9223372036854775806],[0]]"},
		{"triu_indices", nil, arguments{"row": math.MaxInt64, "col": 2, "dtype": "int8"}, "int8:[[0,0,1],[0,1,1]]"},
		{"rowwise_add", []string{"[[[1],[2]],[[3],[4]]]", "[[10,20]]"}, nil, "float32:[[[11],[22]],[[13],[24]]]"},
		{"transfer_layout", []string{"[[[[1,2,3]],[[4,5,6]]]]"}, arguments{"layout": "NHWC"}, "float32:[[[[1,4],[2,5],[3,6]]]]"},
		{"transfer_layout", []string{"[1,2]"}, arguments{"layout": "NCHW"}, "float32:[1,2]"},
		{"cast", []string{"[1.9,-1.9,300,-inf,nan]"}, arguments{"dtype": "int8"}, "int8:[1,-1,127,-128,0]"},
		{"cast", []string{"[0.5,-0,nan]"}, arguments{"dtype": "bool"}, "bool:[true,false,true]"},
		{"cast", []string{"complex64:[2j,0]"}, arguments{"dtype": "bool"}, "bool:[true,false]"},
		{"cast", []string{"complex64:[1.5+2j]"}, arguments{"dtype": "complex128"}, "complex128:[1.5+2j]"},
		{"cast", []string{"float64:[1e39,-7e4,nan]"}, arguments{"dtype": "float16"}, "float16:[inf,-inf,nan]"},
	} {
		var in []kernelapi.Tensor
		for _, text := range example.in {
			in = append(in, literalTensor(t, text))
		}
		if got := literalText(runCore(t, example.op, example.args, in...)); got != example.want {
			t.Errorf("%s %v %v = %s, want %s", example.op, example.in, example.args, got, example.want)
		}
	}
}

func TestLargeFillsAndEyes(t *testing.T) {
	const rows, columns = 301, 257
	for _, dtype := range attr.DataTypes() {
		one, _ := attr.ScalarOf(1).To(dtype)
		element, want := one.AppendBytes(nil), make([]byte, rows*columns*dtype.Size())
		if got := runCore(t, "full", arguments{"shape": 300_001, "value": 1, "dtype": dtype}); !bytes.Equal(got.Data, bytes.Repeat(element, 300_001)) {
			t.Errorf("full of %v is wrong", dtype)
		}
		for i := range columns {
			copy(want[(i*columns+i)*dtype.Size():], element)
		}
		if got := runCore(t, "eye", arguments{"num_rows": rows, "num_columns": columns, "dtype": dtype}); !bytes.Equal(got.Data, want) {
			t.Errorf("eye of %v is wrong", dtype)
		}
	}
}

func TestTriangleIndicesListTheRightCells(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		size := rapid.OneOf(rapid.IntRange(0, 6), rapid.IntRange(250, 300))
		rows, cols, offset := size.Draw(r, "rows"), size.Draw(r, "cols"), rapid.IntRange(-310, 310).Draw(r, "offset")
		var lower, upper [2][]int32
		for i := range int32(rows) {
			for j := range int32(cols) {
				if int(j-i) <= offset {
					lower = [2][]int32{append(lower[0], i), append(lower[1], j)}
				}
				if int(j-i) >= offset {
					upper = [2][]int32{append(upper[0], i), append(upper[1], j)}
				}
			}
		}
		tril := runCore(t, "tril_indices", arguments{"rows": rows, "cols": cols, "offset": offset, "dtype": attr.Int32})
		triu := runCore(t, "triu_indices", arguments{"row": rows, "col": cols, "offset": offset, "dtype": attr.Int32})
		if !slices.Equal(kernelapi.Values[int32](tril), slices.Concat(lower[:]...)) || !slices.Equal(kernelapi.Values[int32](triu), slices.Concat(upper[:]...)) {
			r.Fatal("other cells are listed")
		}
	})
}

func TestTransposeMovesEachElementAndCanBeUndone(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		x := kernelapi.Tensor{Tensor: meta.Tensor{DType: rapid.SampledFrom(attr.DataTypes()).Draw(r, "dtype"), Layout: attr.NCHW}}
		var axes []int
		for axis := range rapid.IntRange(0, attr.MaxRank).Draw(r, "rank") {
			dim := rapid.SampledFrom([]int{3, 2, 1, 5, 9, 67, 130, 1500}).Draw(r, "dim")
			x.Dims, axes = append(x.Dims, max(1, min(dim, 80_000/x.Len()))), append(axes, axis)
		}
		size, perm, back := x.DType.Size(), rapid.Permutation(axes).Draw(r, "perm"), make([]int, len(axes))
		x.Data = make([]byte, x.Len()*size)
		for i := range x.Data {
			x.Data[i] = byte(uint32(i) * 2654435761 >> 24)
		}
		strides := make([]int, len(perm))
		for i, axis := range perm {
			back[axis], strides[i] = i-len(perm), meta.Product(x.Dims[axis+1:])
		}
		out := runCore(t, "transpose", arguments{"perm": perm}, x)
		for i := range out.Len() {
			from, rest := 0, i
			for axis, dim := range slices.Backward(out.Dims) {
				from, rest = from+rest%dim*strides[axis], rest/dim
			}
			if !bytes.Equal(out.Data[i*size:][:size], x.Data[from*size:][:size]) {
				r.Fatalf("%v: element %d is not x's element %d", x.Tensor, i, from)
			}
		}
		if again := runCore(t, "transpose", arguments{"perm": back}, out); !bytes.Equal(again.Data, x.Data) || !slices.Equal(again.Dims, x.Dims) {
			r.Fatal("transposing back is not the identity")
		}
	})
}

// The expectations are worked out in unlimited precision.
func TestCastBetweenAllDTypes(t *testing.T) {
	numbers := []attr.Scalar{attr.ScalarOf(0), attr.ScalarOf(0.75), attr.ScalarOf(-2.5), attr.ScalarOf(3.5 - 1i), attr.ScalarOf(1e30), attr.ScalarOf(-1e30)}
	for shift := range 64 {
		// Beside each power of two, and just past where each float type has a tie.
		for _, beyond := range []uint64{0, 1, 1<<shift - 1, 1<<shift>>8 + 1, 1<<shift>>11 + 1, 1<<shift>>24 + 1, 1 << shift >> 8} {
			n := 1<<shift + beyond
			numbers = append(numbers, attr.ScalarOf(n), attr.ScalarOf(-int64(n)))
		}
	}
	for _, from := range attr.DataTypes() {
		x := kernelapi.Tensor{Tensor: meta.Tensor{DType: from, Layout: attr.NCHW}}
		for _, number := range numbers {
			if s, err := number.To(from); err == nil {
				x.Data = s.AppendBytes(x.Data)
			}
		}
		x.Data = bytes.Repeat(x.Data, 2)
		x.Dims = []int{len(x.Data) / from.Size()}
		for _, to := range attr.DataTypes() {
			out := runCore(t, "cast", arguments{"dtype": to}, x)
			for i := range x.Len() {
				given, got := attr.ScalarAt(from, x.Data, i), attr.ScalarAt(to, out.Data, i)
				if want := exactCast(given, to); exactValue(got).Cmp(want) != 0 {
					t.Fatalf("%v as %v is %v, want %v", given, to, got, want)
				}
				if to.IsComplex() && imag(got.Complex()) != imag(given.Complex()) {
					t.Fatalf("%v as %v is %v", given, to, got)
				}
			}
		}
	}
}

func exactValue(s attr.Scalar) *big.Float {
	if n, err := attr.ScalarAs[uint64](s); err == nil && s.DType().IsInteger() {
		return new(big.Float).SetUint64(n)
	} else if n, err := attr.ScalarAs[int64](s); err == nil {
		return new(big.Float).SetInt64(n)
	}
	return big.NewFloat(s.Float())
}

func exactCast(s attr.Scalar, to attr.DataType) *big.Float {
	value := exactValue(s)
	switch {
	case to == attr.Bool && s.Complex() != 0:
		return big.NewFloat(1)
	case to == attr.Bool:
		return value
	case !to.IsInteger():
		value.SetPrec(map[attr.DataType]uint{attr.BFloat16: 8, attr.Float16: 11, attr.Float32: 24, attr.Complex64: 24, attr.Float64: 53, attr.Complex128: 53}[to])
		if to == attr.Float16 && value.MantExp(nil) > 16 {
			value.SetInf(value.Signbit())
		}
		return value
	}
	count, lowest := new(big.Int).Lsh(big.NewInt(1), uint(8*to.Size())), new(big.Int)
	if to.IsSigned() {
		lowest.Neg(count).Rsh(lowest, 1)
	}
	n, _ := value.Int(nil)
	switch n.Sub(n, lowest); {
	case s.DType().IsInteger():
		n.Mod(n, count)
	case n.Sign() < 0:
		n.SetInt64(0)
	case n.Cmp(count) >= 0:
		n.Sub(count, big.NewInt(1))
	}
	return new(big.Float).SetInt(n.Add(n, lowest))
}
