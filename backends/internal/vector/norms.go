package vector

import (
	"fmt"

	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// longestNorm keeps a call of a micro-kernel, which cannot be preempted, to a
// few milliseconds.
const longestNorm = 1 << 23

// A norm is layer_norm or rms_norm.
type norm struct {
	firstAxis func(*kernelapi.Call) int
	rows      func(c *kernelapi.Call, dst, x []float32, n int)
}

func init() { family(normKernels) }

func normKernels(machine) []kernelapi.Kernel {
	layer := norm{
		func(c *kernelapi.Call) int { return c.Attrs.Int("begin_norm_axis") },
		func(c *kernelapi.Call, dst, x []float32, n int) {
			scale, bias := kernelapi.Values[float32](c.In[1]), kernelapi.Values[float32](c.In[2])
			simd.LayerNormF32(dst, x, scale, bias, n, 1/float64(n), c.Attrs.Float("epsilon"))
		},
	}
	rms := norm{
		func(c *kernelapi.Call) int { return c.In[0].Rank() - 1 },
		func(c *kernelapi.Call, dst, x []float32, n int) {
			simd.RMSNormF32(dst, x, kernelapi.Values[float32](c.In[1]), n, 1/float64(n), c.Attrs.Float("epsilon"))
		},
	}
	return []kernelapi.Kernel{layer.kernel("layer_norm"), rms.kernel("rms_norm")}
}

func (m *norm) rowLen(c *kernelapi.Call) int { return meta.Product(c.In[0].Dims[m.firstAxis(c):]) }

func (m *norm) kernel(op string) kernelapi.Kernel {
	k := float32Kernel(op, normMinWork, func(c *kernelapi.Call, x, out []float32) {
		n := m.rowLen(c)
		if len(x)/n <= rowGrain(n) {
			m.rows(c, out, x, n)
			return
		}
		c.Parallel(len(x)/n, rowGrain(n), func(lo, hi int) { m.rows(c, out[lo*n:hi*n], x[lo*n:hi*n], n) })
	})
	k.Accept = func(c *kernelapi.Call) error {
		if n := m.rowLen(c); n > longestNorm {
			return fmt.Errorf("it normalises up to %d elements together, not %d", longestNorm, n)
		}
		return nil
	}
	return k
}
