package attr

import (
	"math"
	"unsafe"
)

// Sizes are held in ints, so opkit builds only where those have 64 bits.
const _ int = math.MaxInt64

// Element is the set of Go types of tensor elements, one for each DataType.
type Element interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 |
		F16 | BF16 | float32 | float64 | complex64 | complex128
}

// DataTypeOf returns the DataType whose elements are of type T.
func DataTypeOf[T Element]() DataType {
	switch any((*T)(nil)).(type) {
	case *float32:
		return Float32
	case *float64:
		return Float64
	case *bool:
		return Bool
	case *int8:
		return Int8
	case *int16:
		return Int16
	case *int32:
		return Int32
	case *int64:
		return Int64
	case *uint8:
		return Uint8
	case *uint16:
		return Uint16
	case *uint32:
		return Uint32
	case *uint64:
		return Uint64
	case *F16:
		return Float16
	case *BF16:
		return BFloat16
	case *complex64:
		return Complex64
	default:
		return Complex128
	}
}

// Elements views data, which must be aligned for T, as elements. It copies nothing.
func Elements[T Element](data []byte) []T {
	var zero T
	count := len(data) / int(unsafe.Sizeof(zero))
	if count == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), count)
}

// Bytes views elements as their little-endian bytes. It copies nothing.
func Bytes[T Element](elements []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(elements))), len(elements)*int(unsafe.Sizeof(zero)))
}
