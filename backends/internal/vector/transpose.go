package vector

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// A transposer runs the ops that reorder axes.
type transposer struct {
	cache   cache
	staging scratch.Pool[byte]
}

func init() { family(transposeKernels) }

func transposeKernels(m machine) []kernelapi.Kernel {
	var kernels []kernelapi.Kernel
	tr := &transposer{cache: m.cache}
	for _, dtype := range attr.DataTypes() {
		kernels = append(kernels,
			kernelapi.Kernel{Op: "transpose", DType: dtype, Run: func(c *kernelapi.Call) error {
				tr.run(c, c.Attrs.Ints("perm"))
				return nil
			}},
			kernelapi.Kernel{Op: "transfer_layout", DType: dtype, Run: func(c *kernelapi.Call) error {
				tr.run(c, meta.LayoutPerm(c.In[0].Layout, c.Out[0].Layout))
				return nil
			}},
		)
	}
	return withMinWork(transposeMinWork, kernels)
}

// An axis has n items, so many bytes apart in the input and in the output.
type axis struct{ n, src, dst int }

// A transposition is a stack of matrices to transpose, cut into tiles. A cell
// of a matrix is an element, or a run of them that stays together.
type transposition struct {
	dst, src           []byte
	cell               int  // in bytes
	rows, cols         axis // the output's innermost axis, and the input's
	stack              [attr.MaxRank]axis
	depth              int // of stack, whose innermost axis is first
	tileRows, tileCols int
	layers             int // matrices that a tile spans, if they are small
	method             method
	shuffles           shuffleTable
	staging            *scratch.Pool[byte]
}

const (
	tileSide   = 256  // cells: about as many as keep both sides of a tile cached
	longRun    = 4096 // bytes
	stripBytes = 512  // the run of output that a tile of strips writes to each row
)

func (tr *transposer) run(c *kernelapi.Call, perm []int) {
	tr.permute(c, c.Out[0].Data, c.In[0].Data, c.In[0].DType.Size(), c.In[0].Dims, perm)
}

// permute reorders the axes of src, whose elements have the given size.
func (tr *transposer) permute(c *kernelapi.Call, dst, src []byte, size int, dims, perm []int) {
	t := transposition{staging: &tr.staging, dst: dst, src: src, cell: size}
	if len(t.dst) == 0 {
		return
	}
	if t.mergeAxes(dims, perm); t.depth == 0 || t.cell >= longRun {
		t.copyRuns(c)
		return
	}
	t.chooseMatrix()
	t.chooseMethod(tr.cache)
	tiles := t.chooseTiles()
	grain := max(1, 2*pieceBytes/(len(t.dst)/tiles))
	if tiles <= grain {
		t.do(0, tiles)
		return
	}
	shared := t // only this copy goes to the heap
	c.Parallel(tiles, grain, shared.do)
}

// copyRuns moves cells that are long enough to need no tiles, or to be shared
// among threads.
func (t *transposition) copyRuns(c *kernelapi.Call) {
	if len(t.dst) <= 2*pieceBytes {
		t.copyRange(0, len(t.dst))
		return
	}
	shared := *t
	c.Parallel(len(t.dst), 2*pieceBytes, shared.copyRange)
}

// copyRange writes the output's bytes from lo up to hi.
func (t *transposition) copyRange(lo, hi int) {
	if t.depth == 0 {
		copy(t.dst[lo:hi], t.src[lo:hi])
		return
	}
	for lo < hi {
		cell := 0
		for _, a := range t.stack[:t.depth] {
			cell += lo / a.dst % a.n * a.src
		}
		lo += copy(t.dst[lo:hi], t.src[cell:][lo%t.cell:t.cell])
	}
}

// mergeAxes lists the output's axes in stack, joining those that are neighbours
// in the input too, and taking an innermost one that stays put into the cell.
func (t *transposition) mergeAxes(dims, perm []int) {
	var strides [attr.MaxRank]int
	for i, stride := len(dims)-1, t.cell; i >= 0; i-- {
		strides[i] = stride
		stride *= dims[i]
	}
	for i, dst := len(perm)-1, t.cell; i >= 0; i-- {
		next := axis{dims[perm[i]], strides[perm[i]], dst}
		dst *= next.n
		switch last := &t.stack[max(t.depth-1, 0)]; {
		case next.n == 1:
		case t.depth == 0 && next.src == t.cell:
			t.cell *= next.n
		case next.src == last.src*last.n:
			last.n *= next.n
		default:
			t.stack[t.depth] = next
			t.depth++
		}
	}
}

// chooseMatrix takes rows and cols out of the stack.
func (t *transposition) chooseMatrix() {
	axes, count := t.stack, t.depth
	t.rows, t.stack[0], t.depth = axes[0], axis{n: 1}, 0
	for _, a := range axes[1:count] {
		if a.src == t.cell {
			t.cols = a
		} else {
			t.stack[t.depth] = a
			t.depth++
		}
	}
	t.depth = max(t.depth, 1)
}

// chooseTiles sizes the tiles, and returns how many there are.
func (t *transposition) chooseTiles() int {
	side, area := tileSide, 2*pieceBytes/t.cell
	if t.method == byCells && t.cell < lineBytes {
		// These tiles are walked across the grain, and so must fit the first cache.
		side, area = 32, pieceBytes/4/t.cell
	}
	for side > 1 && side*side > 2*area {
		side /= 2
	}
	// A skinny matrix makes up in length what it lacks in width.
	t.tileRows = min(t.rows.n, max(side, area/t.cols.n/side*side))
	t.tileCols = min(t.cols.n, max(side, area/t.rows.n/side*side))
	if t.method == byStrips || t.method == byBands || t.method == byStreaming {
		t.tileRows = min(t.rows.n, stripBytes/t.cell)
		if t.method == byStreaming {
			t.tileRows = min(t.rows.n, max(t.tileRows, area/t.cols.n&-lineBytes))
		}
		t.tileCols = min(t.cols.n, max(lineBytes/t.cell, area/t.tileRows&-lineBytes))
	}
	t.layers = min(t.stack[0].n, max(1, area/(t.rows.n*t.cols.n)))
	tiles := t.rows.n / t.tileRows * (t.cols.n / t.tileCols) * (t.stack[0].n / t.layers)
	for _, a := range t.stack[1:t.depth] {
		tiles *= a.n
	}
	return tiles
}

// do moves the tiles from lo up to hi.
func (t *transposition) do(lo, hi int) {
	for tile := lo; tile < hi; tile++ {
		rest, dst, src := tile, 0, 0
		// The last tile along an axis takes the remainder, so none is too thin.
		cut := func(a axis, length int) axis {
			count := a.n / length
			first := rest % count * length
			rest /= count
			dst, src = dst+first*a.dst, src+first*a.src
			if a.n -= first; a.n >= 2*length {
				a.n = length
			}
			return a
		}
		cols, rows, layers := cut(t.cols, t.tileCols), cut(t.rows, t.tileRows), cut(t.stack[0], t.layers)
		for _, a := range t.stack[1:t.depth] {
			cut(a, 1)
		}
		t.moveTile(t.dst[dst:], t.src[src:], layers, rows, cols)
	}
}
