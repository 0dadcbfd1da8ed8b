package vector

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// A lookup is gather or embedding: a copy of the slices of table that some
// indices name.
type lookup struct {
	table, indices *kernelapi.Tensor
	indicesName    string
	axis           int
	fromEnd        bool // a negative index counts from the end
	padding        int  // the index that gives zeros, or -1
}

func init() { family(lookupKernels) }

func lookupKernels(machine) []kernelapi.Kernel {
	return append(
		moveKernel("gather", func(c *kernelapi.Call) error {
			return lookup{&c.In[0], &c.In[1], "index", c.Attrs.Int("axis"), true, -1}.run(c)
		}),
		moveKernel("embedding", func(c *kernelapi.Call) error {
			return lookup{&c.In[1], &c.In[0], "x", 0, false, c.Attrs.Int("padding_idx")}.run(c)
		})...,
	)
}

func (l lookup) run(c *kernelapi.Call) error {
	if l.indices.DType == attr.Int32 {
		return lookUp[int32](c, l)
	}
	return lookUp[int64](c, l)
}

func lookUp[Index int32 | int64](c *kernelapi.Call, l lookup) error {
	along, lowest := lanes.Along(l.table.Dims, l.axis, l.axis+1), 0
	if l.fromEnd {
		lowest = -along.Length
	}
	p := picker[Index]{
		call: c, dst: c.Out[0].Data, src: l.table.Data, indices: kernelapi.Values[Index](*l.indices),
		length: along.Length, size: along.Inner * l.table.DType.Size(), padding: l.padding,
	}
	if err := lanes.CheckManyIndices(c, l.indicesName, l.indices.Dims, p.indices, lowest, p.length); err != nil || len(p.dst) == 0 {
		return err
	}
	runs, grain := len(p.dst)/p.size, max(1, 2*pieceBytes/max(p.size, 4))
	if len(p.indices) < grain {
		grain -= grain % len(p.indices)
	}
	if runs <= grain {
		p.do(0, runs)
		return nil
	}
	shared := p // only this copy goes to the heap
	c.Parallel(runs, grain, shared.do)
	return nil
}

// A picker copies a run of size bytes for each index, from each group of length runs in src.
type picker[Index int32 | int64] struct {
	call                  *kernelapi.Call
	dst, src              []byte
	indices               []Index
	length, size, padding int
}

func (p *picker[Index]) do(lo, hi int) {
	for count := len(p.indices); lo < hi; {
		first, n, groups := lo%count, min(count-lo%count, hi-lo), 1
		if n == count {
			groups = (hi - lo) / count
		}
		p.pick(lo/count, groups, first, first+n)
		lo += groups * n
	}
}

// pick copies the runs of the indices from lo up to hi, in each of some groups.
func (p *picker[Index]) pick(firstGroup, groups, lo, hi int) {
	const chunk, lookahead = 256, 2
	var offsets [chunk + lookahead]int
	for length, size := p.length, p.size; lo < hi; lo += chunk {
		n := min(chunk, hi-lo)
		for i, index := range p.indices[lo:][:n] {
			offsets[i] = (int(index) + length&(int(index)>>63)) * size
		}
		for group := firstGroup; group < firstGroup+groups; group++ {
			dst, src := p.dst[(group*len(p.indices)+lo)*size:][:n*size], p.src[group*length*size:]
			if size > 2*pieceBytes {
				p.copyLongRun(dst, src[offsets[0]:]) // the piece is this one run
			} else {
				simd.PickRuns(dst, src, offsets[:], size)
			}
			for i := 0; p.padding >= 0 && i < n; i++ {
				if offsets[i] == p.padding*size {
					clear(dst[i*size:][:size])
				}
			}
		}
	}
}

func (p *picker[Index]) copyLongRun(dst, src []byte) {
	const longestCopy = 16 * pieceBytes
	for part := range slices.Chunk(dst, longestCopy) {
		src = src[copy(part, src):]
		pace.Check(p.call)
	}
}
