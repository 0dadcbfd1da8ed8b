package lanes

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/pairwise"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

// A Reduction gives one element of out for each lane of x.
type Reduction[T attr.Element] func(c *kernelapi.Call, l View, x, out []T)

// Run reduces the axes that the call lists.
func (reduce Reduction[T]) Run(c *kernelapi.Call) {
	if len(c.In[0].Data) == 0 { // only a sum has a result then, and a pass between could be vast
		for zeros := range pace.Chunks(c, c.Out[0].Data) {
			clear(zeros)
		}
		return
	}
	reduce.Over(c, c.In[0].Dims, c.Attrs.Ints("axis"), kernelapi.Values[T](c.In[0]), kernelapi.Values[T](c.Out[0]))
}

// Over reduces the axes of x, which is not empty: each run of neighbours in one
// pass, the last first.
func (reduce Reduction[T]) Over(c *kernelapi.Call, dims, axes []int, x, out []T) {
	for {
		l, rest := LastRun(dims, axes)
		l.Inner = len(x) / (l.Outer * l.Length) // less the axes that earlier passes took
		if len(rest) == 0 {
			reduce(c, l, x, out)
			return
		}
		partial := scratch.Make[T](l.Count())
		reduce(c, l, x, partial)
		x, axes = partial, rest
	}
}

// LastRun returns the view along the last run of neighbours among the sorted
// axes, and the axes before that run.
func LastRun(dims, axes []int) (l View, rest []int) {
	if len(dims) == 0 {
		return Rows(1, 1), nil
	}
	first := len(axes) - 1
	for first > 0 && axes[first-1] == axes[first]-1 {
		first--
	}
	return Along(dims, axes[first], axes[len(axes)-1]+1), axes[:first]
}

// Sums returns the Reduction that adds each lane pairwise.
func Sums[T pairwise.Number](loops pairwise.Loops[T]) Reduction[T] {
	summer := pairwise.Sum(loops)
	return func(c *kernelapi.Call, l View, x, out []T) { Sum(c, summer, l, x, out) }
}

// Sum gives the summer's result for each lane of x.
func Sum[In attr.Element, A pairwise.Number, Out attr.Element](c *kernelapi.Call, s *pairwise.Summer[In, A, Out], l View, x []In, out []Out) {
	if l.Inner == 1 {
		s.SumRows(c, x, out)
	} else {
		s.SumColumns(c, x, l.Inner, out)
	}
}
