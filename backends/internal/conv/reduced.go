package conv

import (
	"errors"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// ReducedKernels returns the convolutions that round to bfloat16, and multiply on a unit.
func ReducedKernels(isa simd.ISA, unit *gemm.PairUnit) (kernels []kernelapi.Kernel) {
	o := &ops{isa: isa, unit: unit}
	for _, layout := range []attr.Layout{attr.NCHW, attr.NHWC} {
		k := kernelapi.Kernel{Op: "conv2d", DType: attr.Float32, Layout: layout, Run: o.convolve, Pack: o.pack, Accept: o.acceptReduced}
		fused := k
		fused.Op = "fused_conv2d"
		kernels = append(kernels, k, fused, o.inHalves(attr.BFloat16, k))
	}
	return kernels
}

const (
	leastReducedDepth, mostReducedDepth, leastReducedFilters = 16, 64 << 10, 8
	// A task's windows stay in the second-level cache.
	mostReducedPixels, mostReducedLen = 256, 256 << 10
	// What a task rounds of the image is at most so many times longer, along each axis, than what it uses.
	mostReducedSpread = 8
)

func (o *ops) acceptReduced(c *kernelapi.Call) error {
	p, axes := packingOf(c), convAxes(c)
	spreads := func(a axis) bool { return a.taps > 1 && max(a.dilation, a.stride/a.taps) > mostReducedSpread }
	switch depth := p.taps * p.channels; {
	case p.groups > 1 || p.filters < leastReducedFilters || depth < leastReducedDepth || depth > mostReducedDepth:
		return errors.New("the filters are grouped, too few, too small or too large for bfloat16 instructions")
	case spreads(axes[1]) || spreads(axes[2]):
		return errors.New("the windows are too sparse for bfloat16 instructions")
	case !o.unit.HasTiles && c.Op == "fused_conv2d" && p.taps > 1 && p.channels >= leastChannels && axes[1].stride*axes[2].stride == 1:
		return errors.New("without AMX, bfloat16 saves less than Winograd's method does")
	}
	return acceptConv(c)
}

// pairDepth is the length of a filter in pairs' panels: by tap, and then by channel, with an even number of those.
func (p *packing) pairDepth() int { return p.taps * roundUp(p.channels, 2) }

func (f *packedFilters) pairsFrom(filter int) []uint16 {
	return attr.Elements[uint16](attr.Bytes(f.weights))[gemm.PairsLen(f.pairDepth(), filter):]
}

func (f *packedFilters) packPairs(tensor []float32, filter int, w *workspace) {
	n, depth := min(panelWidth, f.filters-filter), f.pairDepth()
	byTap := w.staged[0].Take(n * depth)
	if f.channels%2 != 0 {
		clear(byTap)
	}
	for i := range n {
		if from := tensor[(filter+i)*f.channels*f.taps:]; f.taps == 1 {
			copy(byTap[i*depth:], from[:f.channels])
		} else {
			gemm.Transpose(byTap[i*depth:], from, f.channels, f.taps, depth/f.taps, f.taps)
		}
	}
	gemm.PackPairs(&w.reduced.PairBuffer, f.pairsFrom(filter), gemm.Dense(byTap, depth, n, true), depth, n)
}

// reduced rounds the input under a box, padding included, and multiplies a row for each window with the filters.
type reduced struct{ *convolution }

type reducedMemory struct {
	gemm.PairBuffer
	image        scratch.Aligned[uint16]
	rowAt, runAt []int32
}

func (r reduced) tuning() tuning {
	const speed, pixelUnit = 4, 2 * simd.TileRows
	depth := r.filters.pairDepth()
	return tuning{
		rowUnit: 1, leastRowUnits: 1, leastShare: 3 * pixelUnit, colUnit: pixelUnit, channelUnit: gemm.PairStrip, pixelsPerChannel: 1, tasksPerThread: 1,
		mostPixels: max(min(mostReducedPixels, mostReducedLen/depth), pixelUnit), mostChannels: r.out.channels, work: depth/speed + readWork,
	}
}

func (r reduced) compute(t *task) {
	f, windows := r.filters, r.windowsOf(t)
	for filter := t.channels.first; filter < t.channels.end(); filter += gemm.PairStrip {
		n, bias := min(gemm.PairStrip, t.channels.end()-filter), r.bias
		if bias != nil {
			bias = bias[filter:]
		}
		sums := r.owner.unit.Multiply(&t.reduced.PairBuffer, &t.meter, windows, f.pairsFrom(filter), bias, t.pixels(), n, f.pairDepth())
		t.eachStretch(t.to.row/t.to.pixel, func(image, row, pixels int) {
			y := t.to.index(image, row, t.cols.first, filter)
			simd.FinishRowsF32(&t.to.data[y], &sums.Data[0], at(r.residual, y), &r.terms, r.stages, pixels, n, t.to.pixel, sums.Stride)
			sums = sums.From(pixels, 0)
		})
	}
}

// A sampling is the places of the input, some of them on the padding, that the windows of a box read along one axis.
type sampling struct {
	first, step, len int
	inside           interval // those of them that are in the image
	stride           int      // from window to window, in steps
}

func (a *axis) sample(places interval) sampling {
	s := sampling{first: places.first*a.stride - a.before, step: 1, len: a.reach(places.len), stride: a.stride}
	if a.taps == 1 {
		s.step, s.len, s.stride = a.stride, places.len, 1
	}
	s.inside.first = ceilDiv(max(-s.first, 0), s.step)
	s.inside.len = min(s.len, ceilDiv(max(a.size-s.first, 0), s.step)) - s.inside.first
	return s
}

func (r reduced) windowsOf(t *task) gemm.Matrix[uint16] {
	const pairBytes, spare = 4, simd.TileBytes
	m, down, across := &t.reduced, r.down.sample(t.rows), r.across.sample(t.cols)
	windows := m.TakeRows(t.pixels(), r.filters.pairDepth())
	if r.filters.taps == 1 {
		r.round(t, windows, &down, &across)
		return windows
	}
	pixel := roundUp(r.in.channels, 2)
	image := m.image.Take(t.images.len*down.len*across.len*pixel + spare)
	r.round(t, gemm.Rows(image, pixel), &down, &across)

	pixelBytes, tapsPerRun := pixel/2*pairBytes, 1
	if r.across.dilation == 1 {
		tapsPerRun = r.across.taps
	}
	m.rowAt, m.runAt = m.rowAt[:0], m.runAt[:0]
	for tap := 0; tap < r.filters.taps; tap += tapsPerRun {
		m.runAt = append(m.runAt, int32((tap/r.across.taps*r.down.dilation*across.len+tap%r.across.taps*r.across.dilation)*pixelBytes))
	}
	for line := range t.images.len * t.rows.len {
		first := (line/t.rows.len*down.len + line%t.rows.len*down.stride) * across.len
		for col := range t.cols.len {
			m.rowAt = append(m.rowAt, int32((first+col*across.stride)*pixelBytes))
		}
	}
	simd.GatherRuns(&attr.Bytes(windows.Data)[0], &attr.Bytes(image)[0], m.rowAt, m.runAt, tapsPerRun*pixel/2, windows.Stride/2*pairBytes)
	return windows
}

// round gives each sampled pixel a row of dst.
func (r reduced) round(t *task, dst gemm.Matrix[uint16], down, across *sampling) {
	done := 0
	padUpTo := func(pixel int) { clear(dst.Data[done*dst.Stride : pixel*dst.Stride]) }
	for image := 0; image < t.images.len && across.inside.len > 0; image++ {
		for row := down.inside.first; row < down.inside.end(); row++ {
			pixel := (image*down.len+row)*across.len + across.inside.first
			from := t.from.index(t.images.first+image, down.first+row*down.step, across.first+across.inside.first*across.step, 0)
			padUpTo(pixel)
			simd.PadRowsF32(&dst.Data[pixel*dst.Stride], &t.from.data[from], across.inside.len, r.in.channels, dst.Stride, across.step*t.from.pixel)
			done = pixel + across.inside.len
			t.meter.Count(across.len * r.in.channels)
		}
	}
	padUpTo(t.images.len * down.len * across.len)
}
