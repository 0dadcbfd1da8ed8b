package attr_test

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// drawElements gives any bits but those of a NaN, whose payload text does not keep.
func drawElements(t *rapid.T, dtype attr.DataType, n int) (data []byte) {
	for range n {
		s := attr.ScalarAt(dtype, rapid.SliceOfN(rapid.OneOf(rapid.Byte(), rapid.SampledFrom([]byte{0, 0, 0x80, 0x7f, 0xff})), 16, 16).Draw(t, "bits"), 0)
		if z := s.Complex(); math.IsNaN(real(z)) || math.IsNaN(imag(z)) {
			s, _ = attr.ScalarOf(math.Inf(-1)).To(dtype)
		}
		data = s.AppendBytes(data)
	}
	return data
}

func anyScalar() *rapid.Generator[attr.Scalar] {
	return rapid.Custom(func(t *rapid.T) attr.Scalar {
		dtype := rapid.SampledFrom(attr.DataTypes()).Draw(t, "dtype")
		data := drawElements(t, dtype, 1)
		if rapid.Bool().Draw(t, "from a tensor") {
			s, _ := attr.ScalarFromTensor(attr.Literal{Type: dtype, Data: data})
			return s
		}
		return attr.ScalarAt(dtype, data, 0)
	})
}

func roundTrips[T attr.Alternative](t *testing.T, values *rapid.Generator[T], equal func(a, b T) bool) {
	var zero T
	t.Run(attr.Of(zero).Kind().String(), rapid.MakeCheck(func(t *rapid.T) {
		want := values.Draw(t, "value")
		a := attr.Of(want)
		back, err := attr.Parse(a.Kind(), a.String())
		if got, _ := attr.As[T](back); err != nil || !equal(got, want) || !back.Equal(a) {
			t.Fatalf("%q reads back as %v, %v", a, back, err)
		}
	}))
}

func same[T comparable](a, b T) bool { return a == b }

func aloneAndListed[T bool | int32 | int64 | float32 | float64 | string | attr.Scalar, List attr.Alternative](t *testing.T, values *rapid.Generator[T]) {
	roundTrips(t, values, same)
	roundTrips(t, rapid.Map(rapid.SliceOf(values), func(v []T) List { return any(v).(List) }),
		func(a, b List) bool { return slices.Equal(any(a).([]T), any(b).([]T)) })
}

func TestEveryKindRoundTripsThroughText(t *testing.T) {
	aloneAndListed[bool, []bool](t, rapid.Bool())
	aloneAndListed[int32, []int32](t, rapid.Int32())
	aloneAndListed[int64, []int64](t, rapid.Int64())
	aloneAndListed[float32, []float32](t, rapid.Float32())
	aloneAndListed[float64, []float64](t, rapid.Float64())
	aloneAndListed[string, []string](t, rapid.OneOf(rapid.String(), rapid.StringMatching(`[][,"'\\ a]*`)))
	aloneAndListed[attr.Scalar, []attr.Scalar](t, anyScalar())
	roundTrips(t, rapid.Custom(func(t *rapid.T) attr.IntArray {
		return attr.IntArray{Values: rapid.SliceOf(rapid.Int()).Draw(t, "values"), FromTensor: rapid.Bool().Draw(t, "from a tensor")}
	}), func(a, b attr.IntArray) bool { return a.FromTensor == b.FromTensor && slices.Equal(a.Values, b.Values) })
	roundTrips(t, rapid.SampledFrom(append(attr.DataTypes(), attr.Undefined)), same)
	roundTrips(t, rapid.SampledFrom([]attr.Layout{attr.AnyLayout, attr.NCHW, attr.NHWC, attr.NCDHW, attr.NDHWC}), same)
	roundTrips(t, rapid.Custom(func(t *rapid.T) attr.Place {
		return attr.Place{Name: rapid.StringMatching(`[a-z0-9_.-]{0,8}`).Draw(t, "name"), Device: rapid.Uint8().Draw(t, "device")}
	}), same)
	t.Run("TensorRef", rapid.MakeCheck(func(t *rapid.T) {
		want := attr.Literal{Type: rapid.SampledFrom(attr.DataTypes()).Draw(t, "dtype"), Dims: rapid.SliceOfN(rapid.IntRange(0, 3), 0, 3).Draw(t, "dims")}
		want.Data = drawElements(t, want.Type, meta.Product(want.Dims))
		back, err := attr.Parse(attr.KindTensorRef, attr.OfTensor(want).String())
		if ref, _ := back.Tensor(); err != nil || !sameLiteral(ref.(attr.Literal), want) {
			t.Fatalf("%v reads back as %v, %v", want, back, err)
		}
	}))
}

func sameLiteral(a, b attr.Literal) bool {
	return a.Type == b.Type && slices.Equal(a.Dims, b.Dims) && bytes.Equal(a.Data, b.Data)
}

func seedTexts() []string {
	return []string{
		"", "1", "-0", "-0.0", "nan", "-inf", "1e400", "0x1p-3", "1+2j", "nan+nanj", "(1-infj)", "TRUE", "18446744073709551615", "-9223372036854775809",
		"f16(0.1)", "int64:3", "[1,2,]", "[,]", "[[1,2],[3]]", "[[],[]]", "u8:[[1],[2]]", "f32[0,3]", "f32[int64:[0]]", `["a,b", c]`, "Place(gpu:1)", "NHWC", "nil",
		"[[[[[[[[[[1]]]]]]]]]]",
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range seedTexts() {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for kind := attr.KindBool; kind <= attr.KindTensorRef; kind++ {
			a, err := attr.Parse(kind, text)
			if err != nil {
				if !errors.Is(err, attr.ErrInvalid) {
					t.Errorf("%v: %v is not ErrInvalid", kind, err)
				}
				continue
			}
			if back, err := attr.Parse(kind, a.String()); err != nil || a.Kind() != kind || !back.Equal(a) {
				t.Errorf("%v: %q prints as %q, which reads as %q, %v", kind, text, a, back, err)
			}
		}
	})
}

func FuzzParseLiteral(f *testing.F) {
	for _, text := range seedTexts() {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		l, err := attr.ParseLiteral(text)
		if err != nil {
			return
		}
		if len(l.Dims) > attr.MaxRank || len(l.Data) != meta.Product(l.Dims)*l.Type.Size() {
			t.Errorf("%q gives %d bytes for %v%v", text, len(l.Data), l.Type, l.Dims)
		}
		if back, err := attr.ParseLiteral(l.String()); err != nil || back.String() != l.String() {
			t.Errorf("%q prints as %v, which reads as %v, %v", text, l, back, err)
		}
	})
}

func TestLiteralNestedAMillionDeep(t *testing.T) {
	const depth = 1_000_000
	text := strings.Repeat("[", depth) + "1" + strings.Repeat("]", depth)
	for _, kind := range []attr.Kind{attr.KindTensorRef, attr.KindIntArray, attr.KindScalar, attr.KindScalars} {
		for _, text := range []string{text, "int64:" + text, strings.Repeat("int64[", depth) + strings.Repeat("]", depth)} {
			if _, err := attr.Parse(kind, text); !errors.Is(err, attr.ErrInvalid) || len(err.Error()) > 300 {
				t.Errorf("%v: got %.300v; want a short refusal", kind, err)
			}
		}
	}
}
