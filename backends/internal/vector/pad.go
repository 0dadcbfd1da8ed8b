package vector

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/kernelapi"
)

// A padding is a call of pad. It copies what it keeps of the input, and then lengthens one
// axis after another, from the last, by copies within the output.
type padding struct {
	call         *kernelapi.Call
	out          *kernelapi.Tensor
	first, count [attr.MaxRank]int // of the part of the output that has been written
	strides      [attr.MaxRank]int // of the output, in bytes
}

func pad(c *kernelapi.Call) error {
	x, out, amounts := &c.In[0], &c.Out[0], c.Attrs.Ints("paddings")
	if len(out.Data) == 0 {
		return nil
	}
	p, b := padding{call: c, out: out}, box{dst: out.Data, src: x.Data, cell: x.DType.Size()}
	src, dst := b.cell, b.cell
	for i, dim := range slices.Backward(x.Dims) {
		before, after := amounts[2*i], amounts[2*i+1]
		p.first[i], p.count[i], p.strides[i] = max(before, 0), dim+min(before, 0)+min(after, 0), dst
		b.extend(axis{p.count[i], src, dst})
		b.srcAt, b.dstAt, src, dst = b.srcAt+max(-before, 0)*src, b.dstAt+p.first[i]*dst, src*dim, dst*out.Dims[i]
	}
	b.move(c)
	for i := range slices.Backward(x.Dims) {
		p.lengthen(i, c.Attrs.Text("mode"))
	}
	return nil
}

func (p *padding) lengthen(i int, mode string) {
	lo, kept, length := p.first[i], p.count[i], p.out.Dims[i]
	hi := lo + kept
	switch {
	case mode == "constant":
		p.fill(i, 0, lo)
		p.fill(i, hi, length-hi)
	case mode == "edge" || kept == 1:
		p.copyWithin(i, 0, lo, lo, 0)
		p.copyWithin(i, hi, length-hi, hi-1, 0)
	default:
		period := kept
		if mode == "reflect" {
			before, after := min(lo, kept-1), min(length-hi, kept-1)
			p.copyWithin(i, lo-before, before, lo+before, -1)
			p.copyWithin(i, hi, after, hi-2, -1)
			lo, hi, period = lo-before, hi+after, 2*(kept-1)
		}
		// What is still missing repeats what is there, of which each round has twice as much.
		for lo > 0 || hi < length {
			span := (hi - lo) / period * period
			before, after := min(lo, span), min(length-hi, span)
			p.copyWithin(i, lo-before, before, lo-before+span, 1)
			p.copyWithin(i, hi, after, hi-span, 1)
			lo, hi = lo-before, hi+after
			pace.Check(p.call)
		}
	}
	p.first[i], p.count[i] = 0, length
}

// copyWithin writes n places of axis i, starting at to, from those a step apart.
func (p *padding) copyWithin(i, to, n, from, step int) {
	if n == 0 {
		return
	}
	b := box{dst: p.out.Data, src: p.out.Data, cell: p.strides[i], dstAt: to * p.strides[i], srcAt: from * p.strides[i]}
	b.extend(axis{n, step * p.strides[i], p.strides[i]})
	for outer, stride := range slices.Backward(p.strides[:i]) {
		b.extend(axis{p.count[outer], stride, stride})
		b.dstAt, b.srcAt = b.dstAt+p.first[outer]*stride, b.srcAt+p.first[outer]*stride
	}
	b.move(p.call)
}

// fill writes the pad value to n places of axis i.
func (p *padding) fill(i, to, n int) {
	if n == 0 {
		return
	}
	const mostCopied = 256
	value := patternOf(p.call.Attrs.Scalar("pad_value"))
	values, bytes := attr.Bytes(slices.Repeat(value[:], mostCopied/16)), n*p.strides[i]
	b := box{dst: p.out.Data, src: values, cell: bytes, dstAt: to * p.strides[i]}
	if bytes > mostCopied {
		b.cell = p.out.DType.Size()
		b.extend(axis{bytes / b.cell, 0, b.cell})
	}
	for outer, stride := range slices.Backward(p.strides[:i]) {
		b.extend(axis{p.count[outer], 0, stride})
		b.dstAt += p.first[outer] * stride
	}
	b.move(p.call)
}
