package gemm

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
)

// A PairUnit is a CPU's way to multiply bfloat16s, two of the depth at a time, into float32 sums. Its
// factors have their depth padded with zeros to whole tiles, and B is in panels of [depth/2][PanelWidth][2].
type PairUnit struct {
	Features []string
	HasTiles bool
	multiply func(c, from *float32, a, b, ahead *uint16, rowTiles, depthTiles, panels, cStride, fromStride, aStride, bGap, aheadStep int)
}

// PairUnits returns those that isa has kernels for.
func PairUnits(isa simd.ISA) []*PairUnit {
	if isa != simd.AVX512 {
		return nil
	}
	return []*PairUnit{
		{[]string{"avx512bf16", "amxtile", "amxbf16"}, true, simd.MulPairTiles},
		{[]string{"avx512bf16"}, false, simd.MulPairs},
	}
}

const (
	halfBytes = 2
	tileDepth = simd.TileBytes / halfBytes
	// PairStrip is the most columns of one Multiply.
	PairStrip = 4 * PanelWidth
	// Two panels of this depth stay in the first-level cache.
	pairBlock = 512
)

// PairDepth is a depth with its padding.
func PairDepth(k int) int { return roundUp(k, tileDepth) }

// PairsLen is the number of elements in the panels of a B of k by n.
func PairsLen(k, n int) int { return PairDepth(k) * roundUp(n, PanelWidth) }

// A PairBuffer is the working memory of one thread.
type PairBuffer struct {
	rows, staged scratch.Aligned[uint16]
	sums         scratch.Floats
	start        [PairStrip]float32
}

// TakeRows returns room for an A of m by k. It has whole tiles of rows, an odd number of lines apart, and a line to spare.
func (b *PairBuffer) TakeRows(m, k int) Matrix[uint16] {
	stride := PairDepth(k) | tileDepth
	return Rows(b.rows.Take(roundUp(m, simd.TileRows)*stride+tileDepth), stride)
}

// Multiply returns a·B + bias, for m rows of a and the strip of n columns that panels starts with. It prefetches the next.
func (u *PairUnit) Multiply(b *PairBuffer, meter *pace.Meter, a Matrix[uint16], panels []uint16, bias []float32, m, n, k int) Matrix[float32] {
	const sumBytes = 4 * PairStrip
	clear(b.start[copy(b.start[:n], bias):])
	rowTiles, depth := CeilDiv(m, simd.TileRows), PairDepth(k)
	sums, depths := b.sums.Take(rowTiles*simd.TileRows*PairStrip), newCut(depth, tileDepth, pairBlock)
	from, fromStride := &b.start[0], 0
	for d := range depths.parts {
		p, length := depths.part(d)
		ahead, step := (depth+p)*PairStrip, simd.TileAheadStep(rowTiles)
		if ahead >= len(panels) {
			ahead, step = 0, 0
		}
		u.multiply(&sums[0], from, &a.Data[p], &panels[p*PanelWidth], &panels[ahead], rowTiles, length/tileDepth, CeilDiv(n, PanelWidth),
			sumBytes, fromStride, a.Stride*halfBytes, depth*PanelWidth*halfBytes, step)
		from, fromStride = &sums[0], sumBytes
		meter.Count(m * length)
	}
	return Rows(sums, PairStrip)
}

// padRows copies rows of float32 or bfloat16, as PadRowsF32 does.
func padRows[S Stored](dst Matrix[uint16], src Matrix[S], rows, n int) {
	if from := attr.Bytes(src.Data); sizeOf[S]() == halfBytes {
		simd.PadRowsBF16(&dst.Data[0], &attr.Elements[uint16](from)[0], rows, n, dst.Stride, src.Stride)
	} else {
		simd.PadRowsF32(&dst.Data[0], &attr.Elements[float32](from)[0], rows, n, dst.Stride, src.Stride)
	}
}

// PackPairs makes the panels of a strip of k by n, of float32 or bfloat16.
func PackPairs[S Stored](b *PairBuffer, panels []uint16, src Matrix[S], k, n int) {
	gap, count := PairDepth(k)*PanelWidth, CeilDiv(n, PanelWidth)
	for p := 0; p < k; p += pairBlock {
		rows := min(pairBlock, k-p)
		depth, block := PairDepth(rows), src.From(p, 0)
		if !src.Transposed && sizeOf[S]() == halfBytes && rows == depth && n%PanelWidth == 0 {
			simd.ZipRows(&panels[p*PanelWidth], &attr.Elements[uint16](attr.Bytes(block.Data))[0], depth/2, count, gap, block.Stride)
			continue
		}
		staged := b.staged.Take(depth * PairStrip)
		if !src.Transposed {
			padRows(Rows(staged, PairStrip), block, rows, n)
			clear(staged[rows*PairStrip:])
			simd.ZipRows(&panels[p*PanelWidth], &staged[0], depth/2, count, gap, PairStrip)
			continue
		}
		padRows(Rows(staged, depth), block, n, rows)
		clear(staged[n*depth : count*PanelWidth*depth])
		for i := range count { // a pair moves as if it were a float
			Transpose(viewAs[float32](panels[i*gap+p*PanelWidth:]), viewAs[float32](staged[i*PanelWidth*depth:]), PanelWidth, depth/2, PanelWidth, depth/2)
		}
	}
}
