package generic

import (
	"math"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

func castKernels() []kernelapi.Kernel {
	return forAllDTypes("cast", func(c *kernelapi.Call) error {
		castInto(c, c.In[0], c.Out[0])
		return nil
	})
}

func castInto(c *kernelapi.Call, x, out kernelapi.Tensor) {
	const grain = 16 << 10
	convert, from, to := converter(x.DType, out.DType), x.DType.Size(), out.DType.Size()
	c.Parallel(out.Len(), grain, func(lo, hi int) { convert(x.Data[lo*from:hi*from], out.Data[lo*to:hi*to]) })
}

// castTo returns t in dtype, which is a copy only if it has another.
func castTo(c *kernelapi.Call, t kernelapi.Tensor, dtype attr.DataType) kernelapi.Tensor {
	if t.DType == dtype {
		return t
	}
	out := kernelapi.Tensor{Tensor: t.Tensor, Data: scratch.Make[byte](t.Len() * dtype.Size())}
	out.DType = dtype
	castInto(c, t, out)
	return out
}

// A conversion turns the elements in x into as many of another dtype in out.
type conversion func(x, out []byte)

func conversionOf[In, Out attr.Element](loop func(x []In, out []Out)) conversion {
	return func(x, out []byte) { loop(attr.Elements[In](x), attr.Elements[Out](out)) }
}

// converter rounds at most once: a step by way of another dtype is always exact.
func converter(from, to attr.DataType) conversion {
	if from == to {
		return func(x, out []byte) { copy(out, x) }
	}
	switch from {
	case attr.Bool, attr.Uint8:
		return fromReal[uint8](to)
	case attr.Uint16:
		return fromReal[uint16](to)
	case attr.Uint32:
		return fromReal[uint32](to)
	case attr.Uint64:
		return fromReal[uint64](to)
	case attr.Int8:
		return fromReal[int8](to)
	case attr.Int16:
		return fromReal[int16](to)
	case attr.Int32:
		return fromReal[int32](to)
	case attr.Int64:
		return fromReal[int64](to)
	case attr.Float32:
		return fromReal[float32](to)
	case attr.Float64:
		return fromReal[float64](to)
	case attr.Float16:
		return byWayOf(widen[attr.F16], to)
	case attr.BFloat16:
		return byWayOf(widen[attr.BF16], to)
	case attr.Complex64:
		return fromComplex[complex64, float32](to)
	}
	return fromComplex[complex128, float64](to)
}

func fromReal[T realNumber](to attr.DataType) conversion {
	switch to {
	case attr.Bool:
		return conversionOf(toBool[T])
	case attr.Uint8:
		return toInteger[T, uint8](0, math.MaxUint8)
	case attr.Uint16:
		return toInteger[T, uint16](0, math.MaxUint16)
	case attr.Uint32:
		return toInteger[T, uint32](0, math.MaxUint32)
	case attr.Uint64:
		return toInteger[T, uint64](0, math.MaxUint64)
	case attr.Int8:
		return toInteger[T, int8](math.MinInt8, math.MaxInt8)
	case attr.Int16:
		return toInteger[T, int16](math.MinInt16, math.MaxInt16)
	case attr.Int32:
		return toInteger[T, int32](math.MinInt32, math.MaxInt32)
	case attr.Int64:
		return toInteger[T, int64](math.MinInt64, math.MaxInt64)
	case attr.Float32:
		return conversionOf(toReal[T, float32])
	case attr.Float64:
		return conversionOf(toReal[T, float64])
	case attr.Float16:
		return toHalf[T](attr.NewF16[float64])
	case attr.BFloat16:
		return toHalf[T](attr.NewBF16[float64])
	case attr.Complex64:
		return conversionOf(toComplex[T, complex64, float32])
	}
	return conversionOf(toComplex[T, complex128, float64])
}

func fromComplex[C complex64 | complex128, Part float](to attr.DataType) conversion {
	switch to {
	case attr.Bool:
		return conversionOf(toBool[C])
	case attr.Complex64:
		return conversionOf(toReal[Part, float32]) // part by part
	case attr.Complex128:
		return conversionOf(toReal[Part, float64])
	}
	return byWayOf(func(x []C, out []Part) {
		parts := attr.Elements[Part](attr.Bytes(x))
		for i := range out {
			out[i] = parts[2*i]
		}
	}, to)
}

// byWayOf converts with first, and from what that gives to the dtype wanted.
func byWayOf[In attr.Element, Between float](first func(x []In, out []Between), to attr.DataType) conversion {
	if attr.DataTypeOf[Between]() == to {
		return conversionOf(first)
	}
	const stretch = 1024
	second, size := fromReal[Between](to), to.Size()
	return func(data, out []byte) {
		x := attr.Elements[In](data)
		between := make([]Between, min(stretch, len(x)))
		for at := 0; at < len(x); at += stretch {
			n := min(stretch, len(x)-at)
			first(x[at:at+n], between[:n])
			second(attr.Bytes(between[:n]), out[at*size:][:n*size])
		}
	}
}

func toBool[T number](x []T, out []bool) {
	out = out[:len(x)]
	for i, v := range x {
		out[i] = v != 0
	}
}

func toReal[In, Out realNumber](x []In, out []Out) {
	out = out[:len(x)]
	for i, v := range x {
		out[i] = Out(v)
	}
}

func toComplex[T realNumber, C complex64 | complex128, Part float](x []T, out []C) {
	parts := attr.Elements[Part](attr.Bytes(out))
	for i, v := range x {
		parts[2*i], parts[2*i+1] = Part(v), 0
	}
}

// toInteger wraps integers and saturates floats, for which Go leaves the result
// of an overflow to the CPU.
func toInteger[In realNumber, Out integer](lowest, highest Out) conversion {
	if !attr.DataTypeOf[In]().IsFloat() {
		return conversionOf(toReal[In, Out])
	}
	low, high := In(lowest), In(highest) // high may round up, to the first value that does not fit
	return conversionOf(func(x []In, out []Out) {
		out = out[:len(x)]
		four := func(i int, a, b, c, d In) (squares In) {
			out[i], out[i+1], out[i+2], out[i+3] = Out(a), Out(b), Out(c), Out(d)
			return (a*a + b*b) + (c*c + d*d)
		}
		i := 0
		// Squares that sum to so little all fit, which one branch can tell. If they
		// do not, the careful loop converts them again.
		for safe := min(low*low, high*high) / 2; i < len(x)-7; i += 8 {
			if fit := four(i, x[i], x[i+1], x[i+2], x[i+3])+four(i+4, x[i+4], x[i+5], x[i+6], x[i+7]) < safe; !fit {
				break
			}
		}
		for ; i < len(x); i++ {
			switch v := x[i]; {
			case low < v && v < high:
				out[i] = Out(v)
			case v >= high:
				out[i] = highest
			case v <= low:
				out[i] = lowest
			default:
				out[i] = 0
			}
		}
	})
}

func toHalf[T realNumber, H half](round func(float64) H) conversion {
	from := attr.DataTypeOf[T]()
	if from == attr.Float32 {
		return conversionOf(narrow[H])
	}
	return conversionOf(func(x []T, out []H) {
		for i, v := range x {
			wide := float64(v)
			if math.Abs(wide) >= 0x1p53 && from != attr.Float64 {
				// The bits that a float64 would round away become one sticky bit.
				const lost = 1<<11 - 1
				bits := uint64(v)
				wide = float64(T((bits | (bits&lost + lost)) &^ lost))
			}
			out[i] = round(wide)
		}
	})
}
