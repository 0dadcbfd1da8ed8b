package vector

import (
	"fmt"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// longestNorm keeps a call of a micro-kernel, which cannot be preempted, to a
// few milliseconds.
const longestNorm = 1 << 23

// A norm is layer_norm or rms_norm.
type norm[T floatBits] struct {
	firstAxis func(*kernelapi.Call) int
	rows      func(c *kernelapi.Call, dst, x []T, n int)
}

func init() { family(normKernels) }

func normKernels(machine) []kernelapi.Kernel {
	return slices.Concat(
		normsOf(attr.Float16, simd.LayerNormF16, simd.RMSNormF16), normsOf(attr.BFloat16, simd.LayerNormBF16, simd.RMSNormBF16),
		normsOf(attr.Float32, simd.LayerNormF32, simd.RMSNormF32), normsOf(attr.Float64, simd.LayerNormF64, simd.RMSNormF64),
	)
}

func normsOf[T floatBits](
	dtype attr.DataType, layerRows func(dst, x, scale, bias []T, n int, share, epsilon float64), rmsRows func(dst, x, scale []T, n int, share, epsilon float64),
) []kernelapi.Kernel {
	layer := norm[T]{
		func(c *kernelapi.Call) int { return c.Attrs.Int("begin_norm_axis") },
		func(c *kernelapi.Call, dst, x []T, n int) {
			layerRows(dst, x, attr.Elements[T](c.In[1].Data), attr.Elements[T](c.In[2].Data), n, 1/float64(n), c.Attrs.Float("epsilon"))
		},
	}
	rms := norm[T]{
		func(c *kernelapi.Call) int { return c.In[0].Rank() - 1 },
		func(c *kernelapi.Call, dst, x []T, n int) {
			rmsRows(dst, x, attr.Elements[T](c.In[1].Data), n, 1/float64(n), c.Attrs.Float("epsilon"))
		},
	}
	return []kernelapi.Kernel{layer.kernel("layer_norm", dtype), rms.kernel("rms_norm", dtype)}
}

func (m *norm[T]) rowLen(c *kernelapi.Call) int { return meta.Product(c.In[0].Dims[m.firstAxis(c):]) }

func (m *norm[T]) kernel(op string, dtype attr.DataType) kernelapi.Kernel {
	k := kernelOf(op, dtype, normMinWork, func(c *kernelapi.Call, x, out []T) {
		n := m.rowLen(c)
		if len(x)/n <= rowGrain(4*n) {
			m.rows(c, out, x, n)
			return
		}
		c.Parallel(len(x)/n, rowGrain(4*n), func(lo, hi int) { m.rows(c, out[lo*n:hi*n], x[lo*n:hi*n], n) })
	})
	k.Accept = func(c *kernelapi.Call) error {
		if n := m.rowLen(c); n > longestNorm {
			return fmt.Errorf("it normalises up to %d elements together, not %d", longestNorm, n)
		}
		return nil
	}
	return k
}
