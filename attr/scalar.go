package attr

import (
	"encoding/binary"
	"math"
)

// Scalar is one exact value with its data type. The zero Scalar has neither.
type Scalar struct {
	// An integer is sign-extended into re. Floats of every width are held as
	// the bits of a float64.
	re, im     uint64
	dtype      DataType
	fromTensor bool
}

// ScalarOf returns the Scalar that holds v. An int is taken as an int64.
func ScalarOf[T Element | int](v T) Scalar {
	s, _ := scalarOfAny(v)
	return s
}

func scalarOfAny(v any) (Scalar, bool) {
	switch v := v.(type) {
	case bool:
		return boolScalar(v), true
	case int:
		return intScalar(Int64, int64(v)), true
	case int8:
		return intScalar(Int8, int64(v)), true
	case int16:
		return intScalar(Int16, int64(v)), true
	case int32:
		return intScalar(Int32, int64(v)), true
	case int64:
		return intScalar(Int64, v), true
	case uint:
		return Scalar{dtype: Uint64, re: uint64(v)}, true
	case uint8:
		return Scalar{dtype: Uint8, re: uint64(v)}, true
	case uint16:
		return Scalar{dtype: Uint16, re: uint64(v)}, true
	case uint32:
		return Scalar{dtype: Uint32, re: uint64(v)}, true
	case uint64:
		return Scalar{dtype: Uint64, re: v}, true
	case F16:
		return floatScalar(Float16, float64(v.Float32())), true
	case BF16:
		return floatScalar(BFloat16, float64(v.Float32())), true
	case float32:
		return floatScalar(Float32, float64(v)), true
	case float64:
		return floatScalar(Float64, v), true
	case complex64:
		return complexScalar(Complex64, complex128(v)), true
	case complex128:
		return complexScalar(Complex128, v), true
	}
	return Scalar{}, false
}

func boolScalar(v bool) Scalar {
	if v {
		return Scalar{dtype: Bool, re: 1}
	}
	return Scalar{dtype: Bool}
}

func intScalar(dtype DataType, v int64) Scalar { return Scalar{dtype: dtype, re: uint64(v)} }

func floatScalar(dtype DataType, v float64) Scalar {
	return Scalar{dtype: dtype, re: math.Float64bits(v)}
}

func complexScalar(dtype DataType, v complex128) Scalar {
	return Scalar{dtype: dtype, re: math.Float64bits(real(v)), im: math.Float64bits(imag(v))}
}

// ScalarAt reads element i of data, which holds little-endian elements of dtype.
// As with a slice, i must be in range.
func ScalarAt(dtype DataType, data []byte, i int) Scalar {
	size := dtype.Size()
	var padded [16]byte
	copy(padded[:], data[i*size:(i+1)*size])
	low, high := binary.LittleEndian.Uint64(padded[:]), binary.LittleEndian.Uint64(padded[8:])
	switch dtype {
	case Bool:
		return boolScalar(low != 0)
	case Int8, Int16, Int32:
		return intScalar(dtype, int64(low<<(64-8*size))>>(64-8*size))
	case Float16:
		return ScalarOf(F16(low))
	case BFloat16:
		return ScalarOf(BF16(low))
	case Float32:
		return ScalarOf(math.Float32frombits(uint32(low)))
	case Complex64:
		return ScalarOf(complex(math.Float32frombits(uint32(low)), math.Float32frombits(uint32(low>>32))))
	}
	return Scalar{dtype: dtype, re: low, im: high}
}

// AppendBytes appends s as one little-endian element of its data type.
func (s Scalar) AppendBytes(data []byte) []byte {
	low := s.re
	switch s.dtype {
	case Float16:
		low = uint64(NewF16(s.Float()))
	case BFloat16:
		low = uint64(NewBF16(s.Float()))
	case Float32, Complex64:
		c := complex64(s.Complex())
		low = uint64(math.Float32bits(real(c))) | uint64(math.Float32bits(imag(c)))<<32
	}
	var padded [16]byte
	binary.LittleEndian.PutUint64(padded[:], low)
	binary.LittleEndian.PutUint64(padded[8:], s.im)
	return append(data, padded[:s.dtype.Size()]...)
}

// DType is the data type of the value.
func (s Scalar) DType() DataType { return s.dtype }

// FromTensor reports whether the value was read from a tensor. While a graph
// is being built, such a value is not to be relied on.
func (s Scalar) FromTensor() bool { return s.fromTensor }

// Float returns the nearest float64 to the real part.
func (s Scalar) Float() float64 {
	switch {
	case s.dtype.IsSigned():
		return float64(int64(s.re))
	case s.isWhole():
		return float64(s.re)
	}
	return math.Float64frombits(s.re)
}

// Complex returns the nearest complex128.
func (s Scalar) Complex() complex128 { return complex(s.Float(), math.Float64frombits(s.im)) }

// Int returns the value, or an error unless it is exactly an int64.
func (s Scalar) Int() (int, error) {
	s, err := s.To(Int64)
	return int(s.re), err
}

func (s Scalar) isWhole() bool { return s.dtype == Bool || s.dtype.IsInteger() }

// ScalarAs converts s to a T by the rules of Scalar.To.
func ScalarAs[T Element](s Scalar) (T, error) {
	var v [1]T
	s, err := s.To(DataTypeOf[T]())
	if err == nil {
		s.AppendBytes(Bytes(v[:])[:0])
	}
	return v[0], err
}

// To converts s to dtype, or says why it does not fit. An integer or bool type
// takes only whole numbers in its range. A floating-point type rounds, and takes
// infinities and NaN, but no finite value that would round to an infinity.
// A real type takes no imaginary part.
func (s Scalar) To(dtype DataType) (Scalar, error) {
	var out Scalar
	var problem string
	switch {
	case s.dtype == Undefined:
		return out, invalidf("the Scalar holds no value")
	case s.dtype == dtype:
		return s, nil
	case dtype.Size() == 0:
		problem = "it is not a type of element"
	case dtype.IsComplex():
		out, problem = s.toComplex(dtype)
	case math.Float64frombits(s.im) != 0:
		problem = "it has an imaginary part"
	case dtype.IsFloat():
		out, problem = s.toFloat(dtype)
	default:
		out, problem = s.toWhole(dtype)
	}
	if problem != "" {
		return Scalar{}, invalidf("%s does not fit %v: %s", s.Text(), dtype, problem)
	}
	out.fromTensor = s.fromTensor
	return out, nil
}

func (s Scalar) toComplex(dtype DataType) (Scalar, string) {
	part := Float64
	if dtype == Complex64 {
		part = Float32
	}
	re, problem := s.toFloat(part)
	if problem != "" {
		return re, problem
	}
	im, problem := Scalar{dtype: Float64, re: s.im}.toFloat(part)
	return Scalar{dtype: dtype, re: re.re, im: im.re}, problem
}

func (s Scalar) toFloat(dtype DataType) (Scalar, string) {
	exact := s.Float()
	if s.isWhole() && dtype != Float64 {
		magnitude, _ := s.magnitude()
		exact = math.Copysign(floatToOdd(magnitude), exact)
	}
	rounded, largest := exact, math.MaxFloat64
	switch dtype {
	case Float16:
		rounded, largest = float64(NewF16(exact).Float32()), 65504
	case BFloat16:
		rounded, largest = float64(NewBF16(exact).Float32()), 0x1.fep127
	case Float32:
		rounded, largest = float64(float32(exact)), math.MaxFloat32
	}
	if math.IsInf(rounded, 0) && !math.IsInf(exact, 0) {
		return Scalar{}, "the largest finite magnitude is " + formatFloat(largest, dtype)
	}
	return floatScalar(dtype, rounded), ""
}

func (s Scalar) toWhole(dtype DataType) (Scalar, string) {
	highest, lowestMagnitude := uint64(math.MaxUint64)>>(64-8*dtype.Size()), uint64(0)
	if dtype == Bool {
		highest = 1
	} else if dtype.IsSigned() {
		highest >>= 1
		lowestMagnitude = highest + 1
	}
	magnitude, whole := s.magnitude()
	negative := s.Float() < 0
	switch {
	case whole && negative && magnitude <= lowestMagnitude:
		return Scalar{dtype: dtype, re: -magnitude}, ""
	case whole && !negative && magnitude <= highest:
		return Scalar{dtype: dtype, re: magnitude}, ""
	}
	return Scalar{}, "want a whole number from " + intScalar(Int64, -int64(lowestMagnitude)).Text() + " to " + ScalarOf(highest).Text()
}

// magnitude returns |s|, and whether that is a whole number below 2^64.
func (s Scalar) magnitude() (uint64, bool) {
	switch {
	case s.dtype.IsSigned() && int64(s.re) < 0:
		return -s.re, true
	case s.isWhole():
		return s.re, true
	}
	f := math.Abs(s.Float())
	return uint64(f), f < 0x1p64 && f == math.Trunc(f)
}
