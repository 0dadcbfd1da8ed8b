package generic

import (
	"cmp"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/moves"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

func orderKernels() []kernelapi.Kernel {
	sorts := slices.Concat(forAllDTypes("argsort", argsort), forAllDTypes("unique", unique))
	return append(forAllDTypes("nonzero", nonzero), slices.DeleteFunc(sorts, func(k kernelapi.Kernel) bool { return k.DType.IsComplex() })...)
}

// argsort takes a batch of lanes at a time, to bound its working memory.
func argsort(c *kernelapi.Call) error {
	const batchEntries = 1 << 20
	x, out, indices, axis := c.In[0], c.Out[0].Data, kernelapi.Values[int64](c.Out[1]), c.Attrs.Int("axis")
	if len(out) == 0 {
		return nil
	}
	l, keyOf, size, flip := lanes.Along(x.Dims, axis, axis+1), sortKeys(x), x.DType.Size(), uint64(0)
	if c.Attrs.Bool("descending") {
		flip = ^flip
	}
	batch := min(max(1, batchEntries/l.Length), l.Count())
	buffer := scratch.Make[sortEntry](batch * l.Length)
	for first := 0; first < l.Count(); first += batch {
		entries := buffer[:min(batch, l.Count()-first)*l.Length]
		moves.EachRun(c, len(entries), l.Length, func(row, column, n int) {
			start := l.Start(first + row)
			for i := column; i < column+n; i++ {
				entries[row*l.Length+i] = sortEntry{keyOf(start+i*l.Inner) ^ flip, i}
			}
		})
		entries = sortRows(c, entries, l.Length, sortPiece, byKeyThenIndex)
		moves.EachRun(c, len(entries), l.Length, func(row, column, n int) {
			start := l.Start(first + row)
			for i := column; i < column+n; i++ {
				index, at := entries[row*l.Length+i].index, start+i*l.Inner
				indices[at] = int64(index)
				copyCell(out[at*size:], x.Data[(start+index*l.Inner)*size:], size)
			}
		})
	}
	return nil
}

func nonzero(c *kernelapi.Call) error {
	moves.NonZero(c, castTo(c, c.In[0], attr.Bool).Data)
	return nil
}

func unique(c *kernelapi.Call) error {
	x, out := c.In[0], c.Out[0].Data
	l := lanes.Rows(1, x.Len())
	if axes := c.Attrs.Ints("axis"); len(axes) > 0 {
		l = lanes.Along(x.Dims, axes[0], axes[0]+1)
	}
	for _, t := range c.Out {
		clearOnAllThreads(c, t.Data)
	}
	if l.Length == 0 {
		return nil
	}
	firsts, inverse, counts := kernelapi.Values[int64](c.Out[1]), kernelapi.Values[int64](c.Out[2]), kernelapi.Values[int64](c.Out[3])
	entries, same := sortSlices(c, x, l)
	// Equal slices are now neighbours, the earliest first. Number them as they come.
	found, meter := 0, pace.Meter{Call: c}
	for i, entry := range entries {
		if i == 0 || !same(entries[i-1], entry) {
			firsts[found] = int64(entry.index)
			found++
		}
		inverse[entry.index] = int64(found - 1)
		counts[found-1]++
		meter.Count(1 + l.Count())
	}
	if !c.Attrs.Bool("sorted") {
		renumberByAppearance(c, firsts[:found], inverse, counts[:found])
	}
	width := l.Inner * x.DType.Size()
	moves.EachRun(c, l.Outer*found*width, width, func(row, column, n int) {
		start, i := row/found*l.Length, row%found
		copy(out[(start+i)*width+column:][:n], x.Data[(start+int(firsts[i]))*width+column:])
	})
	kernelapi.Values[int64](c.Out[4])[0] = int64(found)
	return nil
}

// sortSlices puts the slices of x along the view's axis in dictionary order. It also returns a test of whether two are equal.
func sortSlices(c *kernelapi.Call, x kernelapi.Tensor, l lanes.View) (entries []sortEntry, same func(a, b sortEntry) bool) {
	keyOf := sortKeys(x)
	entries = scratch.Make[sortEntry](l.Length)
	c.Parallel(l.Length, pieceWork, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			if entries[i].index = i; l.Count() > 0 {
				entries[i].key = keyOf(i * l.Inner)
			}
		}
	})
	compare := func(a, b sortEntry) int {
		order := cmp.Compare(a.key, b.key)
		for lane := 1; order == 0 && lane < l.Count(); lane++ {
			if lane%pace.Stride == 0 {
				pace.Check(c)
			}
			start := l.Start(lane)
			order = cmp.Compare(keyOf(start+a.index*l.Inner), keyOf(start+b.index*l.Inner))
		}
		return order
	}
	entries = sortRows(c, entries, l.Length, min(sortPiece, grainFor(l.Count())), func(a, b sortEntry) int { return cmp.Or(compare(a, b), a.index-b.index) })
	return entries, func(a, b sortEntry) bool { return compare(a, b) == 0 }
}

func renumberByAppearance(c *kernelapi.Call, firsts, inverse, counts []int64) {
	numbers, next := scratch.Make[int64](len(firsts)), int64(0) // each is the new number, plus 1
	clear(counts)
	for lo, hi := range pace.Spans(c, len(inverse)) {
		for i := lo; i < hi; i++ {
			number := &numbers[inverse[i]]
			if *number == 0 {
				firsts[next] = int64(i)
				next++
				*number = next
			}
			inverse[i] = *number - 1
			counts[inverse[i]]++
		}
	}
}
