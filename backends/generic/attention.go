package generic

import (
	"math"
	"slices"

	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

// queryBlock queries have their scores in memory at a time, on each thread.
const queryBlock = 32

func attention[T float](c *kernelapi.Call) {
	q, k, v := c.In[0], c.In[1], c.In[2]
	batches, queries, heads, keys := q.Dims[0], q.Dims[1], q.Dims[2], k.Dims[1]
	if keys == 0 {
		clear(c.Out[0].Data)
		return
	}
	scale, causal := c.Attrs.Float("scale"), c.Attrs.Bool("causal")
	blocks, most := ceilDiv(queries, queryBlock), min(queries, queryBlock)
	c.Parallel(batches*heads*blocks, grainFor(most*keys*q.Dims[3]/4), func(lo, hi int) {
		worker := multiplier[T]{addDots: realDots[T]}
		scores, weights := scratch.Make[T](most*keys), scratch.Make[float64](keys)
		for item := lo; item < hi; item++ {
			batch, head, first := item/blocks/heads, item/blocks%heads, item%blocks*queryBlock
			block, seen := headOf[T](q, batch, head).rowsFrom(first, queryBlock), keys
			if causal {
				seen = min(keys, first+block.rows)
			}
			s, mask := denseMatrix(scores, block.rows, seen), maskOf[T](c.In[3], batch, head)
			worker.multiply(s, block, headOf[T](k, batch, head).rowsFrom(0, seen))
			for i := range s.rows {
				row := weights[:seen]
				if causal {
					row = row[:min(seen, first+i+1)]
				}
				for j := range row {
					row[j] = float64(float64(*s.at(i, j))*scale) + float64(*mask.at(first+i, j))
				}
				if clear(s.row(i)); !math.IsInf(slices.Max(row), -1) {
					softmax(row, nil)
					toReal(row, s.row(i))
				}
			}
			out := headOf[T](c.Out[0], batch, head).rowsFrom(first, queryBlock)
			worker.multiply(out, s, headOf[T](v, batch, head).rowsFrom(0, seen).transposed())
		}
	})
}

// headOf views one head of a [batch, tokens, heads, dim] tensor, with a row for each token.
func headOf[T float](t kernelapi.Tensor, batch, head int) matrix[T] {
	tokens, heads, dim := t.Dims[1], t.Dims[2], t.Dims[3]
	return matrix[T]{kernelapi.Values[T](t), tokens, dim, heads * dim, 1}.from((batch*tokens*heads + head) * dim)
}

// maskOf views what is added to one head's scores, with a step of 0 wherever it repeats.
func maskOf[T float](mask kernelapi.Tensor, batch, head int) matrix[T] {
	if !mask.Present() {
		return matrix[T]{data: []T{0}}
	}
	var steps [4]int
	step := 1
	for i, dim := range slices.Backward(mask.Dims) {
		if dim != 1 {
			steps[4-mask.Rank()+i] = step
		}
		step *= dim
	}
	return matrix[T]{data: kernelapi.Values[T](mask), rowStep: steps[2], columnStep: steps[3]}.from(batch*steps[0] + head*steps[1])
}

func tileAttention(c *kernelapi.Call, axis int) []int {
	const batch, tokens, heads = 0, 1, 2
	mask := c.In[3].Rank() - 4 // where [batch, heads, queries, keys] would start in the mask
	switch axis {
	case batch:
		return []int{batch, batch, batch, mask}
	case heads:
		return []int{heads, heads, heads, mask + 1}
	}
	// A causal query must keep its number.
	return onlyIf(axis == tokens && !c.Attrs.Bool("causal"), tokens, uncut, uncut, mask+2)
}
