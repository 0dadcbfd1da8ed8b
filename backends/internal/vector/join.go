package vector

import (
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func concat(c *kernelapi.Call) error { return join(c, &c.Out[0], c.In, false) }

func split(c *kernelapi.Call) error { return join(c, &c.In[0], c.Out, true) }

// A joint is a tensor, and the parts that make up each of its rows.
type joint struct {
	whole       []byte
	parts       []kernelapi.Tensor
	rows, width int
	splits      bool // the whole is copied to the parts, and not the other way
}

// join goes through the whole once, however short the parts' rows are.
func join(c *kernelapi.Call, whole *kernelapi.Tensor, parts []kernelapi.Tensor, splits bool) error {
	const blockBytes, piece = 16 << 10, 2 * pieceBytes
	if len(whole.Data) == 0 {
		return nil
	}
	rows := meta.Product(whole.Dims[:c.Attrs.Int("axis")])
	j := joint{whole.Data, parts, rows, len(whole.Data) / rows, splits}
	switch {
	case len(j.whole) <= blockBytes:
		j.copyRows(0, rows)
	case j.width > blockBytes:
		shared := j // only this copy goes to the heap
		c.Parallel(len(j.whole), piece, shared.copyBytes)
	default:
		shared, block := j, blockBytes/j.width
		c.Parallel(rows, piece/j.width, func(lo, hi int) {
			for ; lo < hi; lo += block {
				shared.copyRows(lo, min(lo+block, hi))
			}
		})
	}
	return nil
}

func (j *joint) copyRows(lo, hi int) {
	at := lo * j.width
	for i := range j.parts {
		part := j.parts[i].Data
		switch width := len(part) / j.rows; {
		case width == 0:
		case j.splits:
			simd.CopyCells(&part[lo*width], &j.whole[at], width, j.width, hi-lo, width)
			at += width
		default:
			simd.CopyCells(&j.whole[at], &part[lo*width], j.width, width, hi-lo, width)
			at += width
		}
	}
}

// copyBytes copies a range of the whole.
func (j *joint) copyBytes(lo, hi int) {
	for row := lo / j.width; row*j.width < hi; row++ {
		at := row * j.width
		for i := 0; i < len(j.parts) && at < hi; i++ {
			width := len(j.parts[i].Data) / j.rows
			if from, to := max(at, lo), min(at+width, hi); from < to {
				whole, part := j.whole[from:to], j.parts[i].Data[row*width+from-at:][:to-from]
				if j.splits {
					copy(part, whole)
				} else {
					copy(whole, part)
				}
			}
			at += width
		}
	}
}
