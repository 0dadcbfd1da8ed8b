package attr_test

import (
	"errors"
	"math"
	"math/big"
	"testing"

	"pgregory.net/rapid"

	"github.com/opkit/opkit/attr"
)

func TestAScalarBecomesAnIntegerJustWhenItIsOneInRange(t *testing.T) {
	nearLimits := rapid.Custom(func(t *rapid.T) attr.Scalar {
		n := uint64(1)<<rapid.SampledFrom([]int{0, 7, 8, 15, 16, 31, 32, 63, 64}).Draw(t, "power") + uint64(rapid.IntRange(-1, 1).Draw(t, "step"))
		return rapid.SampledFrom([]attr.Scalar{attr.ScalarOf(n), attr.ScalarOf(-int64(n)), attr.ScalarOf(float64(n)), attr.ScalarOf(-float64(n))}).Draw(t, "form")
	})
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.OneOf(anyScalar(), nearLimits).Draw(t, "s")
		exact := big.NewFloat(s.Float())
		if s.DType().IsInteger() {
			exact, _ = new(big.Float).SetString(s.Text())
		}
		for dtype, limits := range map[attr.DataType][2]float64{ // the second is excluded
			attr.Int8: {-0x1p7, 0x1p7}, attr.Int16: {-0x1p15, 0x1p15}, attr.Int32: {-0x1p31, 0x1p31}, attr.Int64: {-0x1p63, 0x1p63},
			attr.Uint8: {0, 0x1p8}, attr.Uint16: {0, 0x1p16}, attr.Uint32: {0, 0x1p32}, attr.Uint64: {0, 0x1p64},
		} {
			fits := imag(s.Complex()) == 0 && exact.IsInt() && exact.Cmp(big.NewFloat(limits[0])) >= 0 && exact.Cmp(big.NewFloat(limits[1])) < 0
			want, _ := exact.Int(nil)
			if got, err := s.To(dtype); fits && (err != nil || got.Text() != want.String()) || !fits && !errors.Is(err, attr.ErrInvalid) {
				t.Fatalf("%v as %v is %v, %v", s, dtype, got, err)
			}
		}
	})
}

func TestScalarsAtTheEdgesOfOtherTypes(t *testing.T) {
	const refused = "undefined"
	for _, c := range []struct {
		s    attr.Scalar
		to   attr.DataType
		want string
	}{
		{attr.ScalarOf(65519.9), attr.Float16, "float16(65504)"},
		{attr.ScalarOf(65520), attr.Float16, refused},
		{attr.ScalarOf(1e39), attr.Complex64, refused},
		{attr.ScalarOf(1e39i), attr.Complex64, refused},
		{attr.ScalarOf(math.Inf(-1)), attr.BFloat16, "bfloat16(-inf)"},
		{attr.ScalarOf(math.NaN()), attr.Float32, "float32(nan)"},
		{attr.ScalarOf(math.NaN()), attr.Int64, refused},
		{attr.ScalarOf(1<<60 + 1<<36 + 1), attr.Float32, "float32(1.1529216e+18)"}, // by way of float64 it would be a tie
		{attr.ScalarOf(1i), attr.Float64, refused},
		{attr.ScalarOf(2), attr.Bool, refused},
		{attr.ScalarOf(1.0), attr.Bool, "true"},
		{attr.ScalarOf(1), attr.Undefined, refused},
		{attr.Scalar{}, attr.Int8, refused},
	} {
		if got, err := c.s.To(c.to); got.String() != c.want || (c.want == refused) != errors.Is(err, attr.ErrInvalid) {
			t.Errorf("%v as %v is %v, %v; want %s", c.s, c.to, got, err, c.want)
		}
	}
}

func TestGoValuesConvertToTheKindWanted(t *testing.T) {
	const refused = ""
	tensor := func(text string) attr.Literal {
		l, err := attr.ParseLiteral(text)
		if err != nil {
			t.Fatal(err)
		}
		return l
	}
	for _, c := range []struct {
		value any
		to    attr.Kind
		want  string
	}{
		{3, attr.KindFloat32, "3"},
		{3, attr.KindIntArray, "[3]"},
		{1 << 31, attr.KindInt32, refused},
		{[]float64{2, 3}, attr.KindIntArray, "[2,3]"},
		{[]float64{2.5}, attr.KindInt64s, refused},
		{[]int{1, 2}, attr.KindScalar, refused},
		{"F16", attr.KindDataType, "float16"},
		{attr.Float16, attr.KindInt64, refused},
		{tensor("int32:[[7]]"), attr.KindScalar, "int32:7"},
		{tensor("int32:[7,8]"), attr.KindScalar, refused},
		{tensor("int32:[7,-8]"), attr.KindIntArray, "int64:[7,-8]"},
		{tensor("[7]"), attr.KindIntArray, refused},
		{[]any{2, tensor("int64:3")}, attr.KindIntArray, "int64:[2,3]"},
		{attr.Literal{Type: attr.Int64, Dims: []int{1}}, attr.KindScalar, refused},
		{nil, attr.KindScalar, refused},
		{struct{}{}, attr.KindScalar, refused},
	} {
		a, err := attr.FromAny(c.value)
		if err == nil {
			a, err = a.To(c.to)
		}
		if a.String() != c.want || (c.want == refused) != errors.Is(err, attr.ErrInvalid) {
			t.Errorf("%v as %v is %q, %v; want %q", c.value, c.to, a, err, c.want)
		}
	}
}

func TestAsDoesNotWiden(t *testing.T) {
	if _, err := attr.Get[int64](attr.Map{"n": attr.Of(int32(1))}, "n"); !errors.Is(err, attr.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}
