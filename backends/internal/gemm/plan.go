package gemm

import "github.com/opkit/opkit/kernelapi"

// plan chooses the method and cuts the job into tasks, grain of which are worth a thread.
func (j *job) plan(c *kernelapi.Call, b kernelapi.Tensor) (tasks, grain int) {
	count := 1
	for _, axis := range j.batch[:j.axes] {
		count *= axis.Count
	}
	if count == 0 || j.M == 0 || j.N == 0 {
		return 0, 0
	}
	j.chooseMethod()
	if j.method == byPanels && b.Constant != 0 && c.Env != nil {
		j.usePackedConstant(c, b)
	}
	if j.method == byPanels && j.panels == nil && j.betterTransposed() {
		j.transpose()
	}
	work := (j.M + readWork) * roundUp(j.N, PanelWidth) * max(j.K, 1)
	wanted := 1
	if threads := c.Threads(); threads > 1 {
		perThread := tasksPerThread
		if j.method == byScaledRows {
			perThread = 1 // long rows stream best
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

func (j *job) chooseMethod() {
	plain := j.RowAt == nil && !j.C.Transposed
	if plain && j.N == 1 && j.M > 1 && j.K >= dotLanes && j.Bias == nil && j.C.Stride == 1 {
		// A matrix times a column is that row times the transposed matrix.
		j.transpose()
		j.C = Dense(j.C.Data, 1, j.N, false)
	}
	if j.M == 1 && j.A.Stride == 1 && j.A.Transposed {
		j.A = Matrix{j.A.Data, j.K, false}
	}
	if j.N == 1 && j.B.Stride == 1 && !j.B.Transposed {
		j.B = Matrix{j.B.Data, j.K, true}
	}
	thin := plain && j.M <= thinRows && !j.A.Transposed
	j.slabs = 0
	switch {
	case j.K == 0, thin && !j.B.Transposed:
		j.method, j.slabs = byScaledRows, j.countSlabs()
	case thin && j.K >= dotLanes:
		j.method = byDots
	default:
		j.method = byPanels
	}
}

// transpose turns the product into Cᵀ = Bᵀ·Aᵀ, whose chains are the same.
func (p *Product) transpose() {
	p.M, p.N, p.A, p.B, p.C = p.N, p.M, p.B.transposed(), p.A.transposed(), p.C.transposed()
	for i := range p.axes {
		p.batch[i].A, p.batch[i].B = p.batch[i].B, p.batch[i].A
	}
}

// betterTransposed reports whether it is cheaper to transpose A and C than B,
// as in a search of many rows with a few panels of queries.
func (p *Product) betterTransposed() bool {
	return p.B.Transposed && p.RowAt == nil && p.Bias == nil && p.Activation == nil &&
		roundUp(p.M, PanelWidth)-p.M <= transposeWork && 4*p.M <= min(p.N, p.K)
}

// cutInto makes at least wanted tasks if it can. It keeps them near square, which
// reads and packs the least.
func (j *job) cutInto(wanted int) {
	widest := taskCols
	if j.method != byPanels {
		widest = thinCols
	}
	j.rows, j.cols = newCut(j.M, tileRows, taskRows), newCut(j.N, PanelWidth, widest)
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

// A cut divides a length into parts that are as even as whole units allow.
type cut struct{ length, unit, units, parts int }

func newCut(length, unit, longest int) cut {
	return cut{length, unit, CeilDiv(length, unit), CeilDiv(length, longest)}
}

func (c *cut) refine(enough int) { c.parts = min(2*c.parts, c.units, enough) }

func (c cut) part(i int) (first, length int) {
	if c.parts == 1 {
		return 0, c.length
	}
	first = i * c.units / c.parts * c.unit
	return first, min((i+1)*c.units/c.parts*c.unit, c.length) - first
}

// CeilDiv is a/b, rounded up.
func CeilDiv(a, b int) int { return (a + b - 1) / b }

func roundUp(a, b int) int { return CeilDiv(a, b) * b }
