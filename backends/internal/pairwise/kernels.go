package pairwise

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

// SumKernels returns rowwise_sum and colwise_sum, for a Summer that gives sums.
func (s *Summer[In, A, Out]) SumKernels() []kernelapi.Kernel {
	return []kernelapi.Kernel{
		s.kernel("rowwise_sum", s.SumRows),
		s.kernel("colwise_sum", func(c *kernelapi.Call, x []In, out []Out) { s.SumColumns(c, x, len(out), out) }),
	}
}

// MeanKernel returns rowwise_mean, for a Summer that gives means.
func (s *Summer[In, A, Out]) MeanKernel() kernelapi.Kernel {
	return s.kernel("rowwise_mean", s.SumRows)
}

func (*Summer[In, A, Out]) kernel(op string, sum func(*kernelapi.Call, []In, []Out)) kernelapi.Kernel {
	return kernelapi.Kernel{Op: op, DType: attr.DataTypeOf[In](), Run: func(c *kernelapi.Call) error {
		sum(c, kernelapi.Values[In](c.In[0]), kernelapi.Values[Out](c.Out[0]))
		return nil
	}}
}
