package vector

import (
	"fmt"
	"math"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// A ranker runs argmax and topk.
type ranker struct {
	*rowMaker
	ranks scratch.Pool[rank]
}

func init() { family(rankKernels) }

func rankKernels(m machine) []kernelapi.Kernel {
	r := &ranker{rowMaker: newRowMaker(m.cache)}
	topK := float32Kernel("topk", searchMinWork, r.topK)
	topK.Accept = func(c *kernelapi.Call) error {
		if n := searched(c, c.In[0]).Length; uint64(n) > math.MaxUint32 {
			return fmt.Errorf("it indexes lanes with 32 bits, too few for %d elements", n)
		}
		return nil
	}
	return []kernelapi.Kernel{topK, {Op: "argmax", DType: attr.Float32, MinWork: searchMinWork, Run: r.argmax}}
}

// searched returns the lanes of t along the call's axis.
func searched(c *kernelapi.Call, t kernelapi.Tensor) lanes.View {
	axis := c.Attrs.Int("axis")
	return lanes.Along(t.Dims, axis, axis+1)
}

func (r *ranker) argmax(c *kernelapi.Call) error {
	x, l := kernelapi.Values[float32](c.In[0]), searched(c, c.In[0])
	if len(x) == 0 {
		return nil
	}
	if c.Attrs.Bool("flatten") {
		l = lanes.Rows(1, len(x))
	}
	r.asRows(c, l, x, func(rows []float32) {
		if c.Out[0].DType == attr.Int32 {
			argmaxRows(c, rows, l.Length, kernelapi.Values[int32](c.Out[0]))
		} else {
			argmaxRows(c, rows, l.Length, kernelapi.Values[int64](c.Out[0]))
		}
	})
	return nil
}

func argmaxRows[Index int32 | int64](c *kernelapi.Call, x []float32, n int, out []Index) {
	if n <= pieceFloats {
		c.Parallel(len(out), rowGrain(n), func(lo, hi int) {
			for row := lo; row < hi; row++ {
				out[row] = Index(firstLargest(x[row*n:][:n]))
			}
		})
		return
	}
	// Only the part that holds a row's largest element is read twice.
	p := cutRows(n, pieceFloats)
	largest := ofParts(c, simd.MaxRowsF32, p, x)
	c.Parallel(len(out), 2, func(lo, hi int) {
		for row := lo; row < hi; row++ {
			part := firstLargest(p.row(largest, row))
			out[row] = Index(part*p.partLen + firstLargest(p.part(x, row*p.parts+part)))
		}
	})
}

func firstLargest(x []float32) int {
	var largest [1]float32
	simd.MaxRowsF32(largest[:], x, len(x))
	switch wide := float64(largest[0]); {
	case math.IsInf(wide, -1):
		return 0
	case math.IsNaN(wide):
		return simd.SkipAtMostF32(x, float32(math.Inf(1)))
	}
	return simd.SkipAtMostF32(x, math.Nextafter32(largest[0], float32(math.Inf(-1))))
}
