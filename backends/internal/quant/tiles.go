package quant

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// TileKernels is DotKernels for a CPU that has AMX too. It returns none unless isa is AVX-512.
func TileKernels(isa simd.ISA) []kernelapi.Kernel {
	if isa != simd.AVX512 {
		return nil
	}
	m := dotMultiplier(isa)
	m.hasTiles = true
	return m.kernels(append(isa.DotFeatures(), "amxtile", "amxint8"))
}

const (
	tileSteps = simd.TileBytes / quadLen
	// Smaller products do better with vectors. Deeper ones would gather too much.
	leastTiledRows, leastTiledSteps, mostTiledSteps = 6, 6, 8 << 10
	tiledRowUnit, tiledTaskRows                     = 2 * simd.TileRows, 128
)

func (j *job) suitsTiles() bool {
	steps := j.w.steps()
	return j.owner.hasTiles && !j.w.depthwise && j.product.rows >= leastTiledRows && steps >= leastTiledSteps && steps <= mostTiledSteps
}

// A gathering is a task's rows of the left factor, which tiles need to be evenly spaced and whole.
type gathering struct {
	part  part
	first int
	rows  []byte
}

// gather keeps the rows for the tasks that follow, with other columns.
func (j *job) gather(w *workspace, p part, first, rows int) (gathered []byte, stride int) {
	stride = roundUp(j.w.steps(), tileSteps)*quadLen | simd.TileBytes
	if g := &w.gathered; g.rows == nil || g.part != p || g.first != first {
		*g = gathering{p, first, take[byte](&w.widened, (roundUp(rows, simd.TileRows)+1)*stride)}
		j.stage.placeOffsets(w.rowAt[:rows], p.row+first)
		simd.GatherRuns(&g.rows[0], &j.stage.elements[p.channel], w.rowAt[:rows], j.depthAt, ceilDiv(j.w.run, quadLen), stride)
	}
	return w.gathered.rows, stride
}

// sumOnTiles is sum. The last tile reads past a panel's steps, but multiplies those by zeros.
func (j *job) sumOnTiles(w *workspace, k *chunk, p part, first, rows int) []int32 {
	a, aStride := j.gather(w, p, first, rows)
	rowTiles, stride := ceilDiv(rows, simd.TileRows), k.panels*panelWidth*attr.Int32.Size()
	sums := take[int32](&w.sums, rowTiles*simd.TileRows*k.panels*panelWidth)
	from, fromStride := &w.start[0], 0
	for step := 0; step < k.steps; step += blockSteps {
		quads, gap := k.block(step)
		ahead := &quads[min(k.panels*gap, len(quads)-1)]
		simd.MulByteTiles(&sums[0], from, &a[step*quadLen], &quads[0], ahead, rowTiles, ceilDiv(gap/stepBytes, tileSteps), k.panels,
			stride, fromStride, aStride, gap, simd.TileAheadStep(rowTiles))
		from, fromStride = &sums[0], stride
	}
	pace.Check(j.call)
	return sums
}
