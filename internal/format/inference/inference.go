// Package inference reads the requests and writes the responses of the Open Inference
// Protocol's HTTP form, with the extension for binary tensors.
package inference

import (
	"fmt"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/modelfile"
)

// LengthHeader gives the length of the JSON in a body that goes on with binary tensors.
const LengthHeader = "Inference-Header-Content-Length"

var datatypes = map[attr.DataType]string{
	attr.Bool: "BOOL",
	attr.Int8: "INT8", attr.Int16: "INT16", attr.Int32: "INT32", attr.Int64: "INT64",
	attr.Uint8: "UINT8", attr.Uint16: "UINT16", attr.Uint32: "UINT32", attr.Uint64: "UINT64",
	attr.Float16: "FP16", attr.BFloat16: "BF16", attr.Float32: "FP32", attr.Float64: "FP64",
}

// Datatype gives the protocol's name for a dtype, or "" if it has none.
func Datatype(dtype attr.DataType) string { return datatypes[dtype] }

func parseDatatype(name string) (attr.DataType, error) {
	for dtype, known := range datatypes {
		if name == known {
			return dtype, nil
		}
	}
	return attr.Undefined, fmt.Errorf("the datatype is %s; want BOOL, INT8 to INT64, UINT8 to UINT64, FP16, BF16, FP32 or FP64", quote(name))
}

var quote = modelfile.Quote
