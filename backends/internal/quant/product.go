package quant

import (
	"slices"

	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// A product is (x - its zero points)·(w - its zero points), in some parts that each take one matrix of w.
type product struct {
	x         windows
	w         weights
	rows      int // of a part
	outStride int
	isPlain   bool // both factors are int8, with no zero points
	// The parts are a convolution's groups, unless they are a batch of matrices.
	parts   int
	batched bool
	batch   kernelapi.Broadcast
	finish
}

// A part says where its operands start.
type part struct{ row, channel, matrix, out int }

func (p *product) part(i int) (found part) {
	if !p.batched {
		return part{channel: i * p.w.channels, matrix: i, out: i * p.w.columns}
	}
	p.batch.Rows(i, i+1, func(_, _ int, in [kernelapi.MaxOperands]int) {
		found = part{row: in[0] * p.rows, matrix: in[1], out: i * p.rows * p.outStride}
	})
	return found
}

type microKernel func(c, from *int32, a *uint8, b *int8, rowAt, depthAt []int32, cStride, fromStride, panels, bGap, aheadStep int)

// A multiplier runs products, and keeps their working memory between calls.
type multiplier struct {
	isa                    simd.ISA
	narrow, wide, channels microKernel
	limit                  int // the QuadLimit of narrow, or 0 for none
	form                   string
	hasTiles               bool

	jobs       scratch.Objects[job]
	workspaces scratch.Objects[workspace]
}

// A job is a product on its way.
type job struct {
	product
	grid
	owner    *multiplier
	call     *kernelapi.Call
	stage    stage
	multiply microKernel
	onTiles  bool
	depthAt  []int32        // of each step or, on tiles, of each run
	packed   *packedWeights // nil if each task packs its own chunk
	rowSums  []int32        // of each part of x; nil unless w has zero points

	ownWeights, ones                              packedWeights
	staged, depthRoom, rowSumRoom                 scratch.Floats
	tasks, thinTasks, stages, packs, rowSumBlocks func(lo, hi int) // bound once, so that no call allocates
	packer                                        func() any
}

// A workspace is the memory of one running task.
type workspace struct {
	sums, widened, quads scratch.Floats
	chunk                chunk
	gathered             gathering
	rowAt, byRow         [taskRows]int32
	start, byColumn      [chunkWidth]int32
	scales               [chunkWidth]float32
}

func (m *multiplier) begin(c *kernelapi.Call) *job {
	j := m.jobs.Get()
	if j.owner == nil {
		j.owner, j.tasks, j.thinTasks = m, j.runTasks, j.multiplyThin
		j.stages, j.packs, j.rowSumBlocks = j.stage.fill, j.packChunks, j.sumRows
		j.packer = func() any { return j.w.packConstant(j.call, m.isa, m.limit) }
	}
	j.call = c
	return j
}

func (m *multiplier) end(j *job) {
	j.product, j.stage, j.call, j.packed = product{}, stage{}, nil, nil
	m.jobs.Put(j)
}

// constantWeights returns the packed form of the second input, or nil.
func (j *job) constantWeights() *packedWeights {
	t := &j.call.In[1]
	if t.Constant == 0 || j.call.Env == nil || len(t.Data) == 0 {
		return nil
	}
	if p, _ := j.call.Env.Packed(t.Constant, j.owner.form, j.packer).(*packedWeights); p != nil && p.suits(&j.w) {
		return p
	}
	return nil
}

func (j *job) run() {
	c, rowUnit, mostRows := j.call, tileRows, taskRows
	if j.onTiles = j.suitsTiles(); j.onTiles {
		rowUnit, mostRows = tiledRowUnit, tiledTaskRows
	} else if j.w.steps() <= shallowSteps && j.w.columns > chunkWidth/2 {
		mostRows = shallowTaskRows
	}
	var grain int
	j.grid, grain = cutGrid(c, j.parts, j.product.rows, j.w.columns, j.w.steps()*quadLen, rowUnit, mostRows)
	if j.packed = j.constantWeights(); j.isThin() {
		j.runThin()
		return
	}
	j.stageWindows()
	if j.packed == nil && (j.rowBlocks > 1 || j.parts > j.w.matrices) {
		j.packed = &j.ownWeights
		j.packed.layOut(&j.w)
		c.Parallel(len(j.packed.chunks), j.w.chunksPerPiece(), j.packs)
	}
	if j.rowSums = nil; j.hasWeightZeros() {
		j.packOnes()
		j.rowSums = take[int32](&j.rowSumRoom, j.parts*j.grid.rows)
		c.Parallel(j.parts*j.rowBlocks, chunkPanels*grain, j.rowSumBlocks)
	}
	if j.onTiles { // a thread takes many chunks at once, so as to gather their rows once
		grain = max(grain, ceilDiv(j.chunks, ceilDiv(c.Threads(), j.parts*j.rowBlocks)))
	}
	c.Parallel(j.parts*j.rowBlocks*j.chunks, grain, j.tasks)
}

// stageWindows chooses the micro-kernel, and copies x unless that can read it where it lies.
func (j *job) stageWindows() {
	m, s, x := j.owner, &j.stage, &j.x
	*s = stage{windows: *x, coding: codingOf(x.dtype, 0), isa: m.isa, elements: x.data, size: 1, height: x.down.size, width: x.across.size}
	overreads := j.w.run%quadLen != 0
	switch {
	case j.w.depthwise:
		j.multiply, overreads = m.channels, x.channels%panelWidth != 0
	case m.limit == 0 || j.packed != nil && j.packed.narrow:
		j.multiply, s.coding = m.narrow, codingOf(x.dtype, m.isa.QuadLowest())
	default:
		j.multiply, s.size = m.wide, 2
	}
	if s.size > 1 || s.flip != 0 || overreads || x.planar || x.down.padded() || x.across.padded() || len(x.data) == 0 {
		s.height, s.width = x.down.reach(), x.across.reach()
		n := x.images * s.height * s.width * x.channels
		s.elements = take[byte](&j.staged, (n+panelWidth)*s.size)
		j.call.Parallel(n, 2*pieceLen, j.stages)
	}
	perRun := ceilDiv(j.w.run, quadLen)
	if j.depthAt = take[int32](&j.depthRoom, j.w.steps()); j.onTiles {
		j.depthAt, perRun = j.depthAt[:len(j.depthAt)/perRun], 1
	}
	s.stepOffsets(j.call, j.depthAt, &j.w.weightShape, perRun)
}

func (j *job) packChunks(lo, hi int) {
	for i := lo; i < hi; i++ {
		j.w.pack(j.call, j.owner.isa, &j.packed.chunks[i], i)
	}
}

func (j *job) hasWeightZeros() bool {
	w := &j.w
	return !w.depthwise && (w.zeroAt(w.zeros, 0) != 0 || slices.ContainsFunc(w.zeros, func(b byte) bool { return b != w.flip }))
}

// packOnes makes a column of ones, whose product with x is the sums of its rows.
func (j *job) packOnes() {
	w := weights{weightShape: j.w.weightShape}
	if w.matrices, w.columns = 1, 1; j.ones.shape == w.weightShape {
		return
	}
	j.ones.layOut(&w)
	k, stepsPerRun, meter := &j.ones.chunks[0], ceilDiv(w.run, quadLen), pace.Meter{Call: j.call}
	for step := range k.steps {
		meter.Count(stepBytes)
		quads := k.quadAt(step, 0)
		clear(quads[:stepBytes])
		for i := range min(quadLen, w.run-step%stepsPerRun*quadLen) {
			quads[i] = 1
		}
	}
}

func (j *job) workspace() *workspace {
	w := j.owner.workspaces.Get()
	w.gathered.rows = nil
	return w
}

func (j *job) sumRows(lo, hi int) {
	w := j.workspace()
	clear(w.start[:])
	for i := lo; i < hi; i++ {
		first, rows := j.rowsOf(i % j.rowBlocks)
		sums := j.sum(w, &j.ones.chunks[0], j.part(i/j.rowBlocks), first, rows)
		for r := range rows {
			j.rowSums[i/j.rowBlocks*j.grid.rows+first+r] = sums[r*panelWidth]
		}
	}
	j.owner.workspaces.Put(w)
}

func (j *job) runTasks(lo, hi int) {
	w := j.workspace()
	for i := lo; i < hi; i++ {
		j.runTask(w, i/j.chunks/j.rowBlocks, i/j.chunks%j.rowBlocks, i%j.chunks)
	}
	j.owner.workspaces.Put(w)
}

func (j *job) runTask(w *workspace, partIndex, rowBlock, chunkIndex int) {
	p, isa := j.part(partIndex), j.owner.isa
	k, index, left := &w.chunk, p.matrix*j.chunks+chunkIndex, chunkIndex*chunkWidth
	if j.packed != nil {
		k = &j.packed.chunks[index]
	} else {
		*k = j.w.chunkIn(take[int8](&w.quads, (chunkPanels*j.w.steps()+tileSteps)*stepBytes), index)
		j.w.pack(j.call, isa, k, index)
	}
	if j.w.depthwise {
		p.channel = left
	}
	first, rows := j.rowsOf(rowBlock)
	t := tile{
		at: p.out + first*j.outStride + left, column: p.matrix*j.w.columns + left,
		rows: rows, columns: min(chunkWidth, j.w.columns-left), stride: k.panels * panelWidth, outStride: j.outStride,
	}
	// With zero points a and b, Σ(x-a)(w-b) = Σxw - a·Σ(w-b) - b·Σx.
	centredSums, byRow := k.sums, len(j.x.zeros) > 1
	for i := 0; i < t.columns && j.rowSums != nil; i++ {
		w.byColumn[i] = -j.w.zeroAt(j.w.zeros, t.column+i)
		centredSums[i] += w.byColumn[i] * int32(j.w.depth())
	}
	shared := j.stage.zeroAt(j.x.zeros, 0)
	for i, sum := range centredSums[:t.stride] {
		w.start[i] = -shared * sum
	}
	if j.sumBias != nil {
		isa.AddOuterI32(&w.start[0], one[:], j.sumBias[t.column:][:t.columns], 0)
	}
	t.sums = j.sum(w, k, p, first, rows)
	if j.rowSums != nil {
		isa.AddOuterI32(&t.sums[0], j.rowSums[partIndex*j.grid.rows+first:][:rows], w.byColumn[:t.columns], t.stride)
	}
	if byRow {
		for i := range rows {
			w.byRow[i] = shared - j.stage.zeroAt(j.x.zeros, p.row+first+i)
		}
		isa.AddOuterI32(&t.sums[0], w.byRow[:rows], centredSums[:t.columns], t.stride)
	}
	j.store(isa, w, &t)
}

var one = [1]int32{1}

// sum returns w.start plus the product of some rows and a chunk.
func (j *job) sum(w *workspace, k *chunk, p part, first, rows int) []int32 {
	if j.onTiles {
		return j.sumOnTiles(w, k, p, first, rows)
	}
	s, isa, stride := &j.stage, j.owner.isa, k.panels*panelWidth
	sums, rowAt, a := take[int32](&w.sums, rows*stride), w.rowAt[:rows], &s.elements[p.channel*s.size]
	s.placeOffsets(rowAt, p.row+first)
	// The next panels are fetched once, over all the tiles of these.
	together := isa.QuadPanels()
	aheadStep := min(stepBytes, ceilDiv(2*stepBytes*together, ceilDiv(rows, tileRows)))
	from, fromStride := w.start[:], 0
	for step := 0; step == 0 || step < k.steps; step += blockSteps {
		if step%(8*blockSteps) == 7*blockSteps {
			pace.Check(j.call)
		}
		quads, gap := k.block(step)
		depthAt := j.depthAt[step:][:gap/stepBytes]
		if s.size == 1 {
			j.multiply(&sums[0], &from[0], a, &quads[0], rowAt, depthAt, stride, fromStride, k.panels, gap, aheadStep)
		}
		for panel := 0; panel < k.panels && s.size > 1; panel += together {
			panels, at := min(together, k.panels-panel), panel*panelWidth
			widened := take[int8](&w.widened, 2*panels*gap+1)
			isa.WidenQuads(&widened[0], &quads[panel*gap], panels*len(depthAt))
			j.multiply(&sums[at], &from[at], a, &widened[0], rowAt, depthAt, stride, fromStride, panels, 2*gap, 0)
		}
		from, fromStride = sums, stride
	}
	for _, r := range k.rests {
		for lo, hi := range pace.Spans(j.call, len(r.steps)) {
			simd.AddSparseQuads(&sums[r.column], a, &r.quads[lo*halfWidth*quadLen], rowAt, j.depthAt, r.steps[lo:hi], stride)
		}
	}
	return sums
}
