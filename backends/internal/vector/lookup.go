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
	runs, grain := len(p.dst)/p.size, max(1, pieceBytes/max(p.size, 16))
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
	const chunk, lookahead = 128, 2
	var offsets [chunk + lookahead]int
	group, next := lo/len(p.indices)*p.length, lo%len(p.indices)
	for ; lo < hi; lo += chunk {
		n := min(chunk, hi-lo)
		for i := range n {
			index := int(p.indices[next])
			offsets[i] = (group + index + p.length&(index>>63)) * p.size
			if next++; next == len(p.indices) {
				group, next = group+p.length, 0
			}
		}
		dst := p.dst[lo*p.size:][:n*p.size]
		if p.size > pieceBytes {
			p.copyLongRun(dst, p.src[offsets[0]:]) // the piece is this one run
		} else {
			simd.PickRuns(dst, p.src, offsets[:], p.size)
		}
		for i := 0; p.padding >= 0 && i < n; i++ {
			if offsets[i] == p.padding*p.size {
				clear(dst[i*p.size:][:p.size])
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
