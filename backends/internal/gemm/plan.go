package gemm

import "github.com/opkit/opkit/kernelapi"

// plan chooses the method and cuts the job into tasks, grain of which are worth a thread.
func (j *job[S, T]) plan(b kernelapi.Tensor) (tasks, grain int) {
	count := 1
	for _, axis := range j.batch[:j.axes] {
		count *= axis.Count
	}
	if count == 0 || j.M == 0 || j.N == 0 {
		return 0, 0
	}
	if j.Unit != nil {
		return j.planPairs(b, count)
	}
	if j.N == 1 && j.M > 1 && j.K >= leastDot && j.Bias == nil && j.C.Stride == 1 {
		// A matrix times a column is that row times the transposed matrix.
		j.transpose()
		j.C, b = Dense(j.C.Data, 1, j.N, false), kernelapi.Tensor{}
	}
	j.chooseMethod()
	j.usePackedConstant(b)
	if j.method == byTiles && j.panels == nil && j.betterTransposed() {
		j.transpose()
	}
	work := (j.M + readWork) * roundUp(j.N, j.width()) * max(j.K, 1) * PanelWidth / j.width()
	wanted := 1
	if threads := j.call.Threads(); threads > 1 {
		perThread := tasksPerThread
		if j.method == byRows && j.panels == nil {
			perThread = 1 // long rows stream best
		} else if j.packsNothing() {
			perThread *= 2
		}
		wanted = min(CeilDiv(threads*perThread, count), work/taskWork)
		if count == 1 && wanted > threads {
			wanted -= wanted % threads
		}
	}
	j.cutInto(wanted)
	each := j.rows.parts * j.cols.parts
	return count * each, max(1, taskWork*each/work)
}

func (j *job[S, T]) chooseMethod() {
	if j.M == 1 && j.A.Stride == 1 && j.A.Transposed {
		j.A = Rows(j.A.Data, j.K)
	}
	if j.N == 1 && j.B.Stride == 1 && !j.B.Transposed {
		j.B = Rows(j.B.Data, j.K).T()
	}
	thin := j.M <= ThinRows && !j.A.Transposed
	switch j.slabs = j.countSlabs(); {
	case j.K == 0:
		j.method = byBias
	case thin && !j.B.Transposed && j.slabs > 1:
		j.method = bySlabs
	case thin && !j.B.Transposed:
		j.method = byRows
	case thin && j.K >= leastDot:
		j.method = byDots
	default:
		j.method = byTiles
	}
}

// transpose turns the product into Cᵀ = Bᵀ·Aᵀ, whose chains are the same.
func (p *Product[S]) transpose() {
	p.M, p.N, p.A, p.B, p.C = p.N, p.M, p.B.T(), p.A.T(), p.C.T()
	for i := range p.axes {
		p.batch[i].A, p.batch[i].B = p.batch[i].B, p.batch[i].A
	}
}

// betterTransposed reports whether it is cheaper to transpose A and C than B,
// as in a search of many rows with a few panels of queries.
func (j *job[S, T]) betterTransposed() bool {
	return j.B.Transposed && j.Bias == nil && j.Formula == nil &&
		roundUp(j.M, j.width())-j.M <= transposeWork && 4*j.M <= min(j.N, j.K)
}

// cutInto makes at least wanted tasks if it can. It keeps them near square, which
// reads and packs the least.
func (j *job[S, T]) cutInto(wanted int) {
	unit, widest := j.width(), thinCols
	if j.method == byTiles {
		widest = taskCols / PanelWidth * unit
	}
	// Whole strips run fastest, as long as the threads can share them evenly.
	if strip, threads := j.stripPanels()*unit, j.call.Threads(); j.N >= strip*threads*tasksPerThread || j.N%(strip*threads) == 0 {
		unit = strip
	}
	j.rows, j.cols = newCut(j.M, tileRows, taskRows), newCut(j.N, unit, widest)
	if j.packsNothing() {
		j.rows = newCut(j.M, tileRows, min(taskRows, CeilDiv(longTask*j.cols.parts/(j.K*j.N)+1, blockRows)*blockRows))
	}
	for j.rows.parts*j.cols.parts < wanted {
		moreRows, moreCols := j.rows.parts < j.rows.units, j.cols.parts < j.cols.units
		// A row of A is only read again, but a column of B may be packed again.
		switch tall := j.M/j.rows.parts > 2*j.N/j.cols.parts; {
		case moreRows && (tall || !moreCols):
			j.rows.refine(CeilDiv(wanted, j.cols.parts))
		case moreCols:
			j.cols.refine(CeilDiv(wanted, j.rows.parts))
		default:
			return
		}
	}
}

func (j *job[S, T]) packsNothing() bool { return j.method == byTiles && j.panels != nil && j.native() }

// stripPanels is the most panels that the micro-kernel reads together.
func (j *job[S, T]) stripPanels() int {
	if j.method == byTiles {
		return j.TilePanels
	}
	return thinPanels
}
