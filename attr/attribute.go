// Package attr defines the types of op attributes, which are the arguments of an
// op that are not tensors: data types, layouts, places, scalars and lists. An
// [Attribute] holds a value of any one of these types.
//
// Most programs need only the [DataType] constants, such as [Float32].
//
// Each type's String method gives a text form that the matching Parse function
// reads back, in any letter case.
package attr

import (
	"errors"
	"fmt"
	"math"
)

// ErrInvalid is matched by every error about a value that cannot be parsed,
// is of the wrong kind, or does not fit.
var ErrInvalid = errors.New("invalid value")

type invalidError struct{ error }

func (invalidError) Is(target error) bool { return target == ErrInvalid }

func invalidf(format string, args ...any) error {
	return invalidError{fmt.Errorf(format, args...)}
}

// Kind says which alternative an Attribute holds.
type Kind uint8

// The 19 alternatives, in phi's order, after KindNone for the zero Attribute.
const (
	KindNone Kind = iota
	KindBool
	KindInt32
	KindInt64
	KindFloat32
	KindFloat64
	KindString
	KindBools
	KindInt32s
	KindInt64s
	KindFloat32s
	KindFloat64s
	KindStrings
	KindScalar
	KindScalars
	KindIntArray
	KindDataType
	KindLayout
	KindPlace
	KindTensorRef
)

func (k Kind) String() string {
	names := [...]string{
		"nothing", "bool", "int32", "int64", "float32", "float64", "string",
		"[]bool", "[]int32", "[]int64", "[]float32", "[]float64", "[]string",
		"Scalar", "[]Scalar", "IntArray", "DataType", "Layout", "Place", "TensorRef",
	}
	if int(k) >= len(names) {
		return fmt.Sprintf("Kind(%d)", k)
	}
	return names[k]
}

// Alternative is the closed set of Go types that an Attribute holds, beside
// TensorRef, which as an interface cannot be listed here.
type Alternative interface {
	bool | int32 | int64 | float32 | float64 | string |
		[]bool | []int32 | []int64 | []float32 | []float64 | []string |
		Scalar | []Scalar | IntArray | DataType | Layout | Place
}

// Attribute holds one Alternative or a TensorRef. The zero Attribute holds
// nothing. Slices are not copied: leave them unchanged while it is in use.
type Attribute struct {
	_      [0]func() // == would panic on lists; use Equal
	kind   Kind
	number Scalar // numbers and enums live here, so that they never allocate
	boxed  any
}

// Map names the attributes of a call.
type Map map[string]Attribute

// Of returns the Attribute that holds v.
func Of[T Alternative](v T) Attribute {
	switch v := any(v).(type) {
	case bool:
		return Attribute{kind: KindBool, number: boolScalar(v)}
	case int32:
		return Attribute{kind: KindInt32, number: intScalar(Int32, int64(v))}
	case int64:
		return Attribute{kind: KindInt64, number: intScalar(Int64, v)}
	case float32:
		return Attribute{kind: KindFloat32, number: floatScalar(Float32, float64(v))}
	case float64:
		return Attribute{kind: KindFloat64, number: floatScalar(Float64, v)}
	case Scalar:
		return Attribute{kind: KindScalar, number: v}
	case DataType:
		return Attribute{kind: KindDataType, number: Scalar{re: uint64(v)}}
	case Layout:
		return Attribute{kind: KindLayout, number: Scalar{re: uint64(v)}}
	}
	return Attribute{kind: kindOf[T](), boxed: v}
}

// OfTensor returns an Attribute that stands for whatever t holds at the time
// of each call. It can fill a Scalar or an IntArray.
func OfTensor(t TensorRef) Attribute { return Attribute{kind: KindTensorRef, boxed: t} }

// As returns the T that a holds. Nothing widens: see Attribute.To for that.
func As[T Alternative](a Attribute) (T, error) {
	var v T
	if want := kindOf[T](); a.kind != want {
		return v, invalidf("holds %v, not %v", a.kind, want)
	}
	switch p := any(&v).(type) {
	case *bool:
		*p = a.number.re != 0
	case *int32:
		*p = int32(a.number.re)
	case *int64:
		*p = int64(a.number.re)
	case *float32:
		*p = float32(math.Float64frombits(a.number.re))
	case *float64:
		*p = math.Float64frombits(a.number.re)
	case *Scalar:
		*p = a.number
	case *DataType:
		*p = DataType(a.number.re)
	case *Layout:
		*p = Layout(a.number.re)
	default:
		return a.boxed.(T), nil
	}
	return v, nil
}

// Get returns the T stored under name.
func Get[T Alternative](m Map, name string) (T, error) {
	v, err := As[T](m[name])
	if err != nil {
		return v, fmt.Errorf("attribute %s: %w", name, err)
	}
	return v, nil
}

// Kind says which alternative a holds.
func (a Attribute) Kind() Kind { return a.kind }

// Tensor returns the TensorRef that a holds, which may be nil.
func (a Attribute) Tensor() (TensorRef, error) {
	if a.kind != KindTensorRef {
		return nil, invalidf("holds %v, not %v", a.kind, KindTensorRef)
	}
	t, _ := a.boxed.(TensorRef)
	return t, nil
}

// Equal reports whether a and b hold the same alternative and value. Unlike
// ==, it takes NaN to equal itself and tells the two zeros apart.
func (a Attribute) Equal(b Attribute) bool {
	if a.kind != b.kind {
		return false
	}
	if a.boxed == nil && b.boxed == nil && a.number == b.number {
		return true
	}
	return a.String() == b.String()
}

func kindOf[T Alternative]() Kind {
	switch any((*T)(nil)).(type) {
	case *bool:
		return KindBool
	case *int32:
		return KindInt32
	case *int64:
		return KindInt64
	case *float32:
		return KindFloat32
	case *float64:
		return KindFloat64
	case *string:
		return KindString
	case *[]bool:
		return KindBools
	case *[]int32:
		return KindInt32s
	case *[]int64:
		return KindInt64s
	case *[]float32:
		return KindFloat32s
	case *[]float64:
		return KindFloat64s
	case *[]string:
		return KindStrings
	case *Scalar:
		return KindScalar
	case *[]Scalar:
		return KindScalars
	case *IntArray:
		return KindIntArray
	case *DataType:
		return KindDataType
	case *Layout:
		return KindLayout
	default:
		return KindPlace
	}
}
