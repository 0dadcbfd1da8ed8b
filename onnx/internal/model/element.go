package model

import (
	"strconv"

	"github.com/opkit/opkit/attr"
)

// Element is the standard's number for a type of element.
type Element int

type elementInfo struct {
	dtype attr.DataType // Undefined if there is none that can hold it
	name  string        // where it is not the dtype's
	bits  int           // where they are fewer than the dtype's
}

var elements = map[Element]elementInfo{
	1:  {dtype: attr.Float32},
	2:  {dtype: attr.Uint8},
	3:  {dtype: attr.Int8},
	4:  {dtype: attr.Uint16},
	5:  {dtype: attr.Int16},
	6:  {dtype: attr.Int32},
	7:  {dtype: attr.Int64},
	8:  {name: "string"},
	9:  {dtype: attr.Bool},
	10: {dtype: attr.Float16},
	11: {dtype: attr.Float64},
	12: {dtype: attr.Uint32},
	13: {dtype: attr.Uint64},
	14: {dtype: attr.Complex64},
	15: {dtype: attr.Complex128},
	16: {dtype: attr.BFloat16},
	17: {name: "float8e4m3fn"},
	18: {name: "float8e4m3fnuz"},
	19: {name: "float8e5m2"},
	20: {name: "float8e5m2fnuz"},
	21: {attr.Uint8, "uint4", 4},
	22: {attr.Int8, "int4", 4},
	23: {name: "float4e2m1"},
	24: {name: "float8e8m0"},
	25: {attr.Uint8, "uint2", 2},
	26: {attr.Int8, "int2", 2},
	27: {name: "float6e2m3"},
	28: {name: "float6e3m2"},
}

// DType is the dtype that holds such elements, or Undefined.
func (e Element) DType() attr.DataType { return elements[e].dtype }

// Narrow reports whether e is an integer of less than a byte, which is widened to one when read.
func (e Element) Narrow() bool { return elements[e].bits > 0 }

// Bits is the size of an element in the file.
func (e Element) Bits() int {
	if e.Narrow() {
		return elements[e].bits
	}
	return 8 * e.DType().Size()
}

func (e Element) String() string {
	switch info, known := elements[e]; {
	case !known:
		return "type " + strconv.Itoa(int(e))
	case info.name != "":
		return info.name
	}
	return e.DType().String()
}
