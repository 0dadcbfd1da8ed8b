package attr

import (
	"fmt"
	"strings"
)

// DataType is the type of a tensor's elements.
type DataType uint8

// The data types. Their numbers are part of the wire protocol.
const (
	Undefined DataType = iota
	Bool
	Uint8
	Int8
	Uint16
	Int16
	Uint32
	Int32
	Uint64
	Int64
	Float32
	Float64
	Complex64
	Complex128
	Float16
	BFloat16
)

// spellings gives each type's name, then its aliases.
var spellings = [...]string{
	Undefined:  "undefined all_dtype undefined(all_dtype)",
	Bool:       "bool boolean",
	Uint8:      "uint8 u8 byte",
	Int8:       "int8 i8",
	Uint16:     "uint16 u16",
	Int16:      "int16 i16 short",
	Uint32:     "uint32 u32",
	Int32:      "int32 i32",
	Uint64:     "uint64 u64",
	Int64:      "int64 i64 long",
	Float32:    "float32 f32 fp32 float single",
	Float64:    "float64 f64 fp64 double",
	Complex64:  "complex64 c64 cfloat",
	Complex128: "complex128 c128 cdouble",
	Float16:    "float16 f16 fp16 half",
	BFloat16:   "bfloat16 bf16",
}

// DataTypes returns every data type but Undefined.
func DataTypes() []DataType {
	return []DataType{
		Bool, Int8, Int16, Int32, Int64, Uint8, Uint16, Uint32, Uint64,
		Float16, BFloat16, Float32, Float64, Complex64, Complex128,
	}
}

// ParseDataType reads a name such as "float32", or an alias such as "f32".
func ParseDataType(text string) (DataType, error) {
	wanted := strings.ToLower(strings.TrimSpace(text))
	for d, names := range spellings {
		for name := range strings.FieldsSeq(names) {
			if name == wanted {
				return DataType(d), nil
			}
		}
	}
	return Undefined, invalidf("unknown dtype %s; want one of %s", quote(text), join(DataTypes(), DataType.String, ", "))
}

func (d DataType) String() string {
	if int(d) >= len(spellings) {
		return fmt.Sprintf("DataType(%d)", d)
	}
	name, _, _ := strings.Cut(spellings[d], " ")
	return name
}

// MarshalText gives the name.
func (d DataType) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads what ParseDataType does.
func (d *DataType) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDataType(string(text))
	return err
}

// Size is the number of bytes in one element, or 0 if d is not a defined type.
func (d DataType) Size() int {
	const sizes = "\x00\x01\x01\x01\x02\x02\x04\x04\x08\x08\x04\x08\x08\x10\x02\x02"
	if int(d) >= len(sizes) {
		return 0
	}
	return int(sizes[d])
}

// IsInteger reports whether d is one of the eight integer types.
func (d DataType) IsInteger() bool { return Uint8 <= d && d <= Int64 }

// IsSigned reports whether d is one of the four signed integer types.
func (d DataType) IsSigned() bool { return d == Int8 || d == Int16 || d == Int32 || d == Int64 }

// IsFloat reports whether d is one of the four real floating-point types.
func (d DataType) IsFloat() bool {
	return d == Float32 || d == Float64 || d == Float16 || d == BFloat16
}

// IsComplex reports whether d is Complex64 or Complex128.
func (d DataType) IsComplex() bool { return d == Complex64 || d == Complex128 }
