package vector

import (
	"fmt"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func init() { family(castKernels) }

// realsAndBool are the dtypes that have micro-kernels.
const realsAndBool = meta.AllDTypes &^ meta.Complexes

// castMap returns the micro-kernel that converts between two of realsAndBool.
func castMap(from, to attr.DataType) *simd.Map {
	loops := simd.Maps(from.String())
	switch {
	case from == to, !from.IsFloat() && to.IsInteger() && from.Size() == to.Size():
		return loops["copy"]
	case !from.IsFloat() && to.IsInteger():
		return loops[fmt.Sprint("cast_to_int", 8*to.Size())]
	}
	return loops["cast_to_"+to.String()]
}

func castKernels(m machine) (kernels []kernelapi.Kernel) {
	for _, from := range realsAndBool.List() {
		loops := map[attr.DataType]*simd.Map{}
		for _, to := range realsAndBool.List() {
			loops[to] = castMap(from, to)
		}
		kernels = append(kernels, kernelapi.Kernel{
			Op: "cast", DType: from, MinWork: castMinWork,
			Run: func(c *kernelapi.Call) error {
				m.runMap(c, loops[c.Out[0].DType], tensors)
				return nil
			},
			Accept: func(c *kernelapi.Call) error {
				if to := c.Attrs.DType("dtype"); loops[to] == nil {
					return fmt.Errorf("it has no vector conversion from %v to %v", from, to)
				}
				return nil
			},
		})
	}
	return append(kernels, m.mappedAs("bitcast", "copy", moveMinWork, tensors)...)
}
