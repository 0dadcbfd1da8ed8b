package tensorfile

import (
	"slices"
	"strings"

	"github.com/opkit/opkit/attr"
)

// A typeName is what each format calls a dtype; "" where it has none.
type typeName struct {
	dtype              attr.DataType
	numpy, safetensors string
}

func typeNames() []typeName {
	return []typeName{
		{attr.Bool, "b1", "BOOL"},
		{attr.Int8, "i1", "I8"},
		{attr.Int16, "i2", "I16"},
		{attr.Int32, "i4", "I32"},
		{attr.Int64, "i8", "I64"},
		{attr.Uint8, "u1", "U8"},
		{attr.Uint16, "u2", "U16"},
		{attr.Uint32, "u4", "U32"},
		{attr.Uint64, "u8", "U64"},
		{attr.Float16, "f2", "F16"},
		{attr.BFloat16, "", "BF16"},
		{attr.Float32, "f4", "F32"},
		{attr.Float64, "f8", "F64"},
		{attr.Complex64, "c8", "C64"},
		{attr.Complex128, "c16", ""},
	}
}

func namesOf(dtype attr.DataType) typeName {
	for _, t := range typeNames() {
		if t.dtype == dtype {
			return t
		}
	}
	return typeName{}
}

func parseSafetensorsType(name string) (dtype attr.DataType, err error) {
	for _, t := range typeNames() {
		if name != "" && t.safetensors == name {
			return t.dtype, nil
		}
	}
	return dtype, unsupported("dtype %s; convert it to F16, BF16 or F32 before saving", Quote(name))
}

// numPyAliases are NumPy's other names for its types. C's long is taken to have
// 64 bits: where it has not, the size of the file gives that away.
var numPyAliases = map[attr.DataType][]string{
	attr.Bool:       {"?", "bool_", "bool8"},
	attr.Int8:       {"b", "byte"},
	attr.Int16:      {"h", "short"},
	attr.Int32:      {"i", "intc"},
	attr.Int64:      {"l", "q", "p", "n", "int", "int_", "intp", "long", "longlong"},
	attr.Uint8:      {"B", "ubyte"},
	attr.Uint16:     {"H", "ushort"},
	attr.Uint32:     {"I", "uintc"},
	attr.Uint64:     {"L", "Q", "P", "N", "uint", "uintp", "ulong", "ulonglong"},
	attr.Float16:    {"e", "half"},
	attr.Float32:    {"f", "single"},
	attr.Float64:    {"d", "double", "float", "float_"},
	attr.Complex64:  {"F", "csingle", "singlecomplex"},
	attr.Complex128: {"D", "cdouble", "complex", "complex_", "cfloat"},
}

// parseNumPyType parses a descr such as "<f4".
func parseNumPyType(descr string) (dtype attr.DataType, bigEndian bool, err error) {
	name := descr
	if strings.IndexAny(descr, "<>|=") == 0 {
		name = descr[1:]
	}
	for _, t := range typeNames() {
		if t.numpy != "" && (t.numpy == name || t.dtype.String() == name || slices.Contains(numPyAliases[t.dtype], name)) {
			return t.dtype, descr[0] == '>', nil
		}
	}
	hint := "convert it with astype to a bool, integer, float or complex type of up to 64 bits"
	switch {
	case strings.HasPrefix(name, "O"):
		hint = "an array of Python objects is " + aPickle
	case name == "V2":
		hint = ".npy does not record bfloat16; save it as .safetensors"
	case strings.IndexAny(name, "US") == 0:
		hint = "it holds strings, and a tensor holds numbers"
	}
	return dtype, false, unsupported("dtype %s; %s", Quote(descr), hint)
}
