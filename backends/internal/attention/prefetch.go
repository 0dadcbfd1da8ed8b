package attention

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/backends/internal/simd"
)

// prefetch asks for a strip's share of what is read after this block, since the CPU cannot
// foresee rows that lie so far apart. The strip starts with panel at of so many. The next block
// starts at key, or if that is the end, it is the next task's first, and the strip's output is due.
func (p *problem[S]) prefetch(strip []panel, key, end, at, panels int) {
	k, v, keys := p.k.Data, p.v.Data, min(keyBlock, end-key)
	if keys <= 0 {
		k, v, key, keys = p.next[1], p.next[2], 0, min(keyBlock, p.keys)
		prefetchRows(p.out.Data, strip[0].first, len(strip)*lanes, p.valueDim, p.out.Stride)
		prefetchRows(p.next[0], at*lanes, len(strip)*lanes, p.dim, p.q.Stride)
	}
	first, last := key+at*keys/panels, key+(at+len(strip))*keys/panels
	prefetchRows(k, first, last-first, p.dim, p.k.Stride)
	prefetchRows(v, first, last-first, p.valueDim, p.v.Stride)
}

func prefetchRows[S gemm.Stored](data []S, first, rows, n, stride int) {
	if first*stride < len(data) {
		row := attr.Bytes(data[first*stride:][:1])
		simd.PrefetchRows(&row[0], rows, n*len(row), stride*len(row))
	}
}
