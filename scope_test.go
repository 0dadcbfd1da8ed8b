package opkit_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

func wantReleased(t *testing.T, tensors ...*opkit.Tensor) {
	t.Helper()
	for _, x := range tensors {
		wantError(t, x.ReadBytes(func([]byte) {}), opkit.ErrReleased)
	}
}

func TestScopeReleasesOnlyWhatItMade(t *testing.T) {
	rt := open(t)
	x, target, changed := floats(t, rt, []float32{1, 2}), floats(t, rt, []float32{0, 0}), floats(t, rt, []float32{0, 0})
	b := rt.NewBuilder()
	in := b.Input("x", attr.Float32, 2)
	program := must(b.Build(t.Context(), b.Add(in, in)))

	s := rt.NewScope(t.Context())
	best, at := s.TopK(x, 1)
	made := slices.Concat(
		[]*opkit.Tensor{best, at, s.Add(x, 1), s.Reshape(x, []int{2, 1}), s.Cast(x, attr.Float32), s.Tensor(1), s.Own(x.Rows(0, 1))},
		s.Split(x, []int{1, 1}, 0), s.Run("relu", opkit.Input("x", x)), s.RunProgram(program, opkit.Input("x", x)))
	s.Add(x, 1, opkit.Into(target))
	s.RunProgram(program, opkit.Input("x", x), opkit.Into(target))
	s.SetConstant(changed, 5)
	s.Run("set_constant", opkit.Input("x", changed), opkit.Attr("value", 7))
	s.Weight(map[string]*opkit.Tensor{"x": x}, "x")
	kept := s.Keep(s.Reshape(s.Multiply(x, 3), []int{1, 2}))
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	wantReleased(t, made...)
	wantValues[float32](t, x, 1, 2)
	wantValues[float32](t, target, 2, 4)
	wantValues[float32](t, changed, 7, 7)
	wantValues[float32](t, kept, 3, 6)

	s.Relu(x)
	wantError(t, s.Err(), opkit.ErrInvalid, "closed")
}

func TestInnerScopes(t *testing.T) {
	s := open(t).NewScope(t.Context())
	x := s.Tensor([]int{1, 2})
	inner := s.NewScope()
	temporary := inner.Add(x, 1)
	passed := inner.Keep(inner.Multiply(temporary, 2))
	inner.Keep(x)
	inner.Close()
	wantReleased(t, temporary)
	wantValues[int64](t, passed, 4, 6)

	forgotten := s.NewScope().NewScope()
	left := forgotten.Add(x, 1)
	forgotten.Fail(io.EOF)
	wantError(t, s.Close(), io.EOF)
	wantReleased(t, x, passed, left)
}

func TestALoopInAScopeStaysWithinTheBudget(t *testing.T) {
	const size = 64 << 10
	s := open(t, opkit.WithMemoryBudget(16*4*size)).NewScope(t.Context())
	total := s.Full([]int{size}, 0)
	loop := s.NewScope()
	for range 200 {
		total = loop.Add(loop.Multiply(total, 1), 1)
		loop.ReleaseExcept(total, nil, total)
	}
	if got := opkit.Item[int64](s, s.Max(total)); got != 200 || s.Close() != nil {
		t.Errorf("got %d, %v; want 200", got, s.Err())
	}
	wantReleased(t, total)
}

func TestScopeKeepsTheFirstError(t *testing.T) {
	rt := open(t)
	b := rt.NewBuilder()
	in := b.Input("x", attr.Float32, 2)
	program := must(b.Build(t.Context(), b.Relu(in), b.Abs(in)))
	s := rt.NewScope(t.Context())
	x := s.Tensor([]float32{1, 2})
	_, _, line, _ := runtime.Caller(0)
	y := s.Relu(s.Add(x, s.Tensor([]float32{1, 2, 3})))

	late := floats(t, rt, []float32{1})
	_, at := s.TopK(x, 1)
	results := slices.Concat([]*opkit.Tensor{y, at, s.Keep(x), s.Own(late, nil), s.Tensor(1), s.Add(x, 1)},
		s.Split(x, []int{1, 0, 1}, 0), s.Run("topk"), s.Run("no_such_op"), s.RunProgram(program), s.RunProgram(nil))
	if want := make([]*opkit.Tensor, 6+3+2+1+2+1); !slices.Equal(results, want) {
		t.Errorf("after an error, got %v; want %d nils", results, len(want))
	}
	if s.Dim(y, 0) != 0 || opkit.Read[float32](s, x) != nil || opkit.Item[bool](s, y) {
		t.Error("after an error, got values")
	}
	wantError(t, s.Close(), opkit.ErrInvalid, fmt.Sprintf("scope_test.go:%d: add: ", line+1))
	if e, ok := errors.AsType[*meta.ArgError](s.Err()); !ok || e.Op != "add" {
		t.Errorf("got %v; want add's ArgError", s.Err())
	}
	wantReleased(t, x, late)
}

func TestScopeReportsMisuse(t *testing.T) {
	rt := open(t)
	x, ints := floats(t, rt, []float32{1, 2}), tensorOf(t, rt, []uint8{1, 2})
	for says, use := range map[string]func(*opkit.Scope){
		"add: y: 256 does not fit uint8":                    func(s *opkit.Scope) { s.Add(ints, 256) },
		"subtract: x: -1 does not fit uint8":                func(s *opkit.Scope) { s.Subtract(-1, ints) },
		"0.5 does not fit uint8":                            func(s *opkit.Scope) { s.Multiply(ints, 0.5) },
		"drops the fraction":                                func(s *opkit.Scope) { s.Divide(ints, 2.0) },
		"does not fit float16":                              func(s *opkit.Scope) { s.Add(s.Cast(x, attr.Float16), 70000) },
		"1e+300 does not fit float32":                       func(s *opkit.Scope) { s.Add(x, 1e300) },
		"type string":                                       func(s *opkit.Scope) { s.Add(x, "1") },
		"type []float32":                                    func(s *opkit.Scope) { s.Add([]float32{1}, 1) },
		"y: this input is missing":                          func(s *opkit.Scope) { s.Add(1, nil) },
		"has no axis -2":                                    func(s *opkit.Scope) { s.Dim(x, -2) },
		"holds float64":                                     func(s *opkit.Scope) { opkit.Read[float64](s, x) },
		"1.5 does not fit int64":                            func(s *opkit.Scope) { opkit.Item[int64](s, s.Mean(x)) },
		"the row at [1] has a length of 1, but the first h": func(s *opkit.Scope) { s.Tensor([][]int{{1, 2}, {3}}) },
		"the row at [0,1] has a length of 1":                func(s *opkit.Scope) { s.Tensor([][][]int{{{}, {3}}}) },
		"has 3 elements, but the values are 2":              func(s *opkit.Scope) { s.Tensor([]int{1, 2}, 3) },
		"type []interface {}":                               func(s *opkit.Scope) { s.Tensor([]any{1}) },
		"type <nil>":                                        func(s *opkit.Scope) { s.Tensor(nil) },
		`there is no attribute "keepdim"`:                   func(s *opkit.Scope) { s.Relu(x, opkit.KeepDim()) },
	} {
		s := rt.NewScope(t.Context())
		use(s)
		wantError(t, s.Close(), opkit.ErrInvalid, says)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for s, want := range map[*opkit.Scope]error{
		new(opkit.Scope): opkit.ErrInvalid, (*opkit.Runtime)(nil).NewScope(t.Context()): opkit.ErrInvalid, rt.NewScope(ended): context.Canceled,
	} {
		s.NewScope().Split(s.Add(x, 1), []int{1, 1}, 0)
		wantError(t, s.Close(), want)
	}
}

func TestTensorFromGoValues(t *testing.T) {
	type celsius float32
	s := open(t).NewScope(t.Context())
	for want, x := range map[string]*opkit.Tensor{
		"float64[] 0.5":                 s.Tensor(0.5),
		"int64[1,2] [[1 2]]":            s.Tensor([]int{1, 2}, 1, 2),
		"float32[2,1] [[1.]\n [2.]]":    s.Tensor([][1]celsius{{1}, {2}}),
		"bool[1,1,2] [[[ True False]]]": s.Tensor([1][][]bool{{{true, false}}}),
		"float16[1] [1.5]":              s.Tensor([]attr.F16{attr.NewF16(1.5)}),
		"uint16[0,0] []":                s.Tensor([][]uint16{}),
		"int8[0,3] []":                  s.Tensor([]int8(nil), 0, 3),
	} {
		if got := fmt.Sprint(x.Meta(), x); got != want {
			t.Errorf("got %q, %v; want %q", got, s.Err(), want)
		}
	}
}

func TestNumbersTakeTheDTypeOfTheTensor(t *testing.T) {
	rt := open(t)
	for _, c := range []struct {
		tensor, number any
		want           string
	}{
		{[]float32{1}, 0.1, "float32[1] [1.1]"},
		{[]float64{1}, float32(0.5), "float64[1] [1.5]"},
		{[]attr.F16{attr.NewF16(1.0)}, 2, "float16[1] [3.]"},
		{[]uint8{1}, 254, "uint8[1] [255]"},
		{[]int32{1}, 1e3, "int32[1] [1001]"},
		{[]int64{1}, 1<<62 + 1, "int64[1] [4611686018427387906]"},
		{[]uint64{0}, uint64(math.MaxUint64), "uint64[1] [18446744073709551615]"},
		{[]float32{1}, math.Inf(-1), "float32[1] [-inf]"},
		{[]float32{1}, true, "float32[1] [2.]"},
		{[]float32{1}, 2i, "complex64[1] [1.+2.j]"},
		{[]float64{1}, 2i, "complex128[1] [1.+2.j]"},
	} {
		s, b := rt.NewScope(t.Context()), rt.NewBuilder()
		x := s.Tensor(c.tensor)
		in, number := b.Input("x", x.DType(), meta.Unknown), b.Number(c.number)
		program := must(b.Build(t.Context(), b.Add(in, number), b.Add(number, in)))
		for _, y := range append(s.RunProgram(program, opkit.Input("x", x)), s.Add(x, c.number), s.Add(c.number, x)) {
			if got := fmt.Sprint(y.Meta(), y); got != c.want {
				t.Errorf("%v + %v is %s, %v; want %s", c.tensor, c.number, got, s.Err(), c.want)
			}
		}
	}
	s := rt.NewScope(t.Context())
	x := s.Tensor([]float32{-1, 1}, 1, 1, 1, 2)
	wantValues[int64](t, s.Where(s.GreaterThan(x, 0), 1, 0), 0, 1)
	wantValues[float32](t, s.Where(s.LessThan(x, 0), 1, 0.5), 1, 0.5)
	wantValues[float32](t, s.PRelu(x, 0.5), -0.5, 1)
	s.Fail(errors.Join(x.SetLayout(attr.NHWC), x.SetLoD(meta.LoD{{0, 1}})))
	if got, want := s.Subtract(1, x).Meta().String(), x.Meta().String(); got != want {
		t.Errorf("1 - x is %s, %v; want %s", got, s.Err(), want)
	}
}

func TestBuilderRefusesANumberWithNoDType(t *testing.T) {
	rt := open(t)
	for says, write := range map[string]func(b *opkit.Builder, x opkit.Value) opkit.Value{
		"0.5 does not fit int32":     func(b *opkit.Builder, x opkit.Value) opkit.Value { return b.Add(x, b.Number(0.5)) },
		"matmul: y: it must be a te": func(b *opkit.Builder, x opkit.Value) opkit.Value { return b.MatMul(x, b.Number(1)) },
		"a Number is nil":            func(b *opkit.Builder, x opkit.Value) opkit.Value { return b.Add(x, b.Number(nil)) },
		"output 0":                   func(b *opkit.Builder, _ opkit.Value) opkit.Value { return b.Number(1) },
		"a Number has no dtype here": func(b *opkit.Builder, x opkit.Value) opkit.Value {
			return b.Scale(x, 1, opkit.Attr("bias", b.Number(1)))
		},
		"want a tensor, as from Full": func(b *opkit.Builder, x opkit.Value) opkit.Value {
			number := func() []opkit.Value { return []opkit.Value{b.Number(1)} }
			return b.If(b.LessThan(b.Min(x), b.Number(0)), number, number)[0]
		},
		"not known yet": func(b *opkit.Builder, _ opkit.Value) opkit.Value {
			return b.Add(b.Relu(b.InputMeta("y", meta.Tensor{DType: attr.Float32, UnknownRank: true})), b.Number(1))
		},
	} {
		b := rt.NewBuilder()
		_, err := b.Build(t.Context(), write(b, b.Input("x", attr.Int32, 2)))
		wantError(t, err, opkit.ErrInvalid, says)
	}
}

func TestWeightsFailLoudly(t *testing.T) {
	rt := open(t)
	w := floats(t, rt, []float32{1, 2}, 1, 2)
	weights := map[string]*opkit.Tensor{"weight": w, "bias": w, "encoder.layer.0.scale": w, "shift": w, "lost": nil}
	for _, c := range []struct {
		name string
		dims []int
		want error
		says string
	}{
		{"bais", nil, opkit.ErrNotFound, `the weight "bais" was not found; the nearest are "bias", `},
		{"scale", nil, opkit.ErrNotFound, `the nearest are "encoder.layer.0.scale", `},
		{"lost", nil, opkit.ErrInvalid, `"lost" is nil`},
		{"bias", []int{2}, opkit.ErrInvalid, `"bias" is float32[1,2]; want the shape [2]`},
	} {
		s, b := rt.NewScope(t.Context()), rt.NewBuilder()
		x := b.Weight(weights, "weight", meta.Unknown, 2)
		_, err := b.Build(t.Context(), b.Linear(x, x, b.Weight(weights, c.name, c.dims...), opkit.TransposeWeight()))
		wantError(t, err, c.want, c.says)
		s.Weight(weights, c.name, c.dims...)
		wantError(t, s.Close(), c.want, c.says)
	}
	b := rt.NewBuilder()
	x := b.Weight(weights, "weight")
	program := must(b.Build(t.Context(), b.Linear(x, x, b.Constant(nil), opkit.TransposeWeight())))
	wantValues[float32](t, must(program.Run(t.Context()))[0], 5)
}

func TestTypedOptionsGiveTheirAttributes(t *testing.T) {
	rt := open(t)
	s := rt.NewScope(t.Context())
	x := s.Gaussian([]int{1, 4, 4, 4}, opkit.Seed(1))
	filter, matrix := s.Reshape(x, []int{4, 4, 2, 2}), s.Gaussian([]int{4, 4}, opkit.Seed(2))
	conv := func(arg opkit.Arg) *opkit.Tensor { return s.Conv2D(x, filter, nil, arg) }
	matmul := func(arg opkit.Arg) *opkit.Tensor { return s.MatMul(x, x, arg) }
	mean := func(arg opkit.Arg) *opkit.Tensor { return s.Mean(x, arg) }
	for _, c := range []struct {
		option opkit.Arg
		name   string
		value  any
		call   func(opkit.Arg) *opkit.Tensor
	}{
		{opkit.Axis(1), "axis", 1, mean},
		{opkit.Axis(1, -1), "axis", []int{1, 3}, mean},
		{opkit.KeepDim(), "keepdim", true, mean},
		{opkit.Strides(2, 1), "strides", []int{2, 1}, conv},
		{opkit.Paddings(1), "paddings", 1, conv},
		{opkit.Dilations(2), "dilations", 2, conv},
		{opkit.DataFormat(attr.NHWC), "data_format", "NHWC", conv},
		{opkit.TransposeX(), "transpose_x", true, matmul},
		{opkit.TransposeY(), "transpose_y", true, matmul},
		{opkit.Axis(1), "axis", 1, func(a opkit.Arg) *opkit.Tensor { return s.Softmax(x, a) }},
		{opkit.KeepDim(), "keepdims", true, func(a opkit.Arg) *opkit.Tensor { return s.ArgMax(x, 1, a) }},
		{opkit.DType(attr.Int8), "dtype", "int8", func(a opkit.Arg) *opkit.Tensor { return s.Eye(2, a) }},
		{opkit.Step(0.5), "step", 0.5, func(a opkit.Arg) *opkit.Tensor { return s.Arange(0, 2, a) }},
		{opkit.Approximate(), "approximate", true, func(a opkit.Arg) *opkit.Tensor { return s.Gelu(x, a) }},
		{opkit.Causal(), "causal", true, func(a opkit.Arg) *opkit.Tensor { return s.Attention(x, x, x, nil, a) }},
		{opkit.Epsilon(1), "epsilon", 1, func(a opkit.Arg) *opkit.Tensor { return s.LayerNorm(x, nil, nil, a) }},
		{opkit.TransposeWeight(), "transpose_weight", true, func(a opkit.Arg) *opkit.Tensor { return s.Linear(x, matrix, nil, a) }},
		{opkit.Descending(), "descending", true, func(a opkit.Arg) *opkit.Tensor { y, _ := s.ArgSort(x, a); return y }},
		{opkit.Smallest(), "largest", false, func(a opkit.Arg) *opkit.Tensor { y, _ := s.TopK(x, 1, a); return y }},
	} {
		text := func(arg opkit.Arg) string { y := c.call(arg); return fmt.Sprint(y.Meta(), y) }
		if got := text(c.option); got != text(opkit.Attr(c.name, c.value)) || got == text(opkit.Arg{}) {
			t.Errorf("the option for %s gives %s, %v", c.name, got, s.Err())
		}
	}
	b := rt.NewBuilder()
	if dims := b.ArgMin(b.Constant(matrix), 1, opkit.KeepDim()).Meta().Dims; !slices.Equal(dims, []int{4, 1}) {
		t.Errorf("in a Builder, KeepDim gives %v", dims)
	}
}

func BenchmarkScope(b *testing.B) {
	rt := open(b)
	x := floats(b, rt, make([]float32, 16))
	s := rt.NewScope(b.Context())
	for name, y := range map[string]opkit.Operand{"tensor": x, "number": 1.5} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				s.Add(x, y)
				s.ReleaseExcept()
			}
		})
	}
	b.Run("inner", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			inner := s.NewScope()
			inner.Add(x, x)
			inner.Close()
		}
	})
	if err := s.Close(); err != nil {
		b.Fatal(err)
	}
}

// At a cost that grows with the square of their number, these would take many minutes.
func TestScopeClosesManyInnerScopes(t *testing.T) {
	s := open(t).NewScope(t.Context())
	first := s.NewScope().Tensor(1)
	for range 500_000 {
		s.NewScope()
	}
	last := s.NewScope().Tensor(2)
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	wantReleased(t, first, last)
}

func TestOperandOfANamedType(t *testing.T) {
	type (
		rate  float64
		count int
		level uint8
		phase complex64
		flag  bool
	)
	s := open(t).NewScope(t.Context())
	x := s.Tensor([]float32{1, 2})
	wantValues[float32](t, s.Add(s.Add(s.Multiply(x, rate(0.5)), count(-1)), level(3)), 2.5, 3)
	wantValues[complex64](t, s.Add(x, phase(1i)), 1+1i, 2+1i)
	wantValues[bool](t, s.Equal(s.Tensor([]bool{true, false}), flag(true)), true, false)
	s.Add(x, attr.Float32)
	wantError(t, s.Close(), opkit.ErrInvalid, "attr.DataType")
}
