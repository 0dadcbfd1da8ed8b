package lanes

import (
	"github.com/opkit/opkit/backends/internal/pairwise"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// A Reduction gives one element of out for each lane of x.
type Reduction[T pairwise.Number] func(c *kernelapi.Call, l View, x, out []T)

// Run reduces the axes that the call lists: each run of neighbours in one pass,
// the last first.
func (reduce Reduction[T]) Run(c *kernelapi.Call) {
	if len(c.In[0].Data) == 0 { // only a sum has a result then, and a pass between could be vast
		clear(c.Out[0].Data)
		return
	}
	x, dims, axes := kernelapi.Values[T](c.In[0]), c.In[0].Dims, c.Attrs.Ints("axis")
	if len(dims) == 0 {
		reduce(c, Rows(1, 1), x, kernelapi.Values[T](c.Out[0]))
	}
	for inner := 1; len(axes) > 0; {
		end := axes[len(axes)-1] + 1
		first := end
		for ; len(axes) > 0 && axes[len(axes)-1] == first-1; first-- {
			axes = axes[:len(axes)-1]
		}
		inner *= meta.Product(dims[end:])
		l, out := View{meta.Product(dims[:first]), meta.Product(dims[first:end]), inner}, kernelapi.Values[T](c.Out[0])
		if len(axes) > 0 {
			out = make([]T, l.Count())
		}
		reduce(c, l, x, out)
		x, dims = out, dims[:first]
	}
}

// Sums returns the Reduction that adds each lane pairwise.
func Sums[T pairwise.Number](loops pairwise.Loops[T]) Reduction[T] {
	summer := pairwise.Sum(loops)
	return func(c *kernelapi.Call, l View, x, out []T) {
		if l.Inner == 1 {
			summer.SumRows(c, x, out)
		} else {
			summer.SumColumns(c, x, l.Inner, out)
		}
	}
}
