package gemm

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// pack returns depth by n elements of the task's B, from a row and a column on, as
// dense panels in the workspace. The last one is filled up with zeros.
func (t *task[S, T]) pack(row, col, depth, n int) []T {
	width := t.width()
	dst, whole := t.w.b.Take(roundUp(n, width)*depth), n/width*width
	if t.panels != nil {
		t.widen(&dst[0], &t.panels[col*t.k+row*width], CeilDiv(n, width), depth*width, depth*width, t.k*width)
		return dst
	}
	clear(dst[whole*depth:])
	done := 0
	if !t.b.Transposed && whole > 0 {
		t.packPanels(&dst[0], t.b.at(row, col), whole/width, depth, t.b.Stride)
		done = whole
	}
	for ; done < n; done += width {
		t.Read(&t.w.a, Rows(dst[done*depth:], width), t.b.From(row, col+done), depth, min(width, n-done))
	}
	return dst
}

// PackAll copies some dense matrices of k by n to dst, each as panels of the whole depth. It
// keeps their dtype. dst has room for whole panels, and what lies beyond column n is set to zero.
func (f *Format[S, T]) PackAll(c *kernelapi.Call, dst, src []S, k, n int, transposed bool) {
	width := f.width()
	rows, cols := newCut(k, PanelWidth, packRows), newCut(n, width, packCols)
	if transposed {
		rows, cols = newCut(k, PanelWidth, packCols), newCut(n, width, packRows)
	}
	each := rows.parts * cols.parts
	c.Parallel(len(src)/(k*n)*each, packRows*packCols*each/(k*n), func(lo, hi int) {
		for i := lo; i < hi; i++ {
			matrix, panels := Dense(src[i/each*k*n:], k, n, transposed), dst[i/each*k*roundUp(n, width):]
			row, depth := rows.part(i % rows.parts)
			first, count := cols.part(i % each / rows.parts)
			for col := first; col < first+count; col += width {
				copyPanel(panels[col*k+row*width:][:depth*width], matrix.From(row, col), depth, min(width, n-col), width)
			}
		}
	})
}

func copyPanel[S Stored](dst []S, src Matrix[S], depth, n, width int) {
	if n < width {
		clear(dst)
	}
	switch size := sizeOf[S](); {
	case src.Transposed:
		Transpose(dst, src.Data, n, depth, width, src.Stride)
	case n == width:
		simd.CopyRuns(attr.Bytes(dst), attr.Bytes(src.Data), width*size, src.Stride*size, depth, width*size)
	default:
		for p := range depth {
			copy(dst[p*width:], src.from(p, 0)[:n])
		}
	}
}

// Packed is what PackAll makes of a constant.
type Packed[S Stored] struct {
	K, N   int
	Panels []S
}

// NewPacked is PackAll into memory of its own.
func (f *Format[S, T]) NewPacked(c *kernelapi.Call, src []S, k, n int, transposed bool) *Packed[S] {
	panels := scratch.Lasting[S](len(src) / n * roundUp(n, f.width()))
	f.PackAll(c, panels, src, k, n, transposed)
	return &Packed[S]{k, n, panels}
}

// PackedSize implements kernelapi.PackedSizer.
func (p *Packed[S]) PackedSize() int { return cap(p.Panels) * sizeOf[S]() }

// worthPacking reports whether a constant B of so many elements should be kept twice.
func (j *job[S, T]) worthPacking(elements int) bool {
	if padded := elements / j.N * roundUp(j.N, j.width()); padded > elements+max(elements/4, mostPadding) {
		return false
	}
	// A search of a large index by a few queries waits for memory, packed or not.
	isSearch := j.B.Transposed && elements > largeIndex && j.M <= PanelWidth
	return j.method == byRows || j.method == byTiles && !isSearch
}

// usePackedConstant sets j.panels, if that is worth while.
func (j *job[S, T]) usePackedConstant(b kernelapi.Tensor) {
	if b.Constant == 0 || !j.worthPacking(len(b.Data)/sizeOf[S]()) {
		return
	}
	// A constant that is used under two shapes is cached under the first.
	if packed, ok := j.packedForm(b, "gemm panels", "gemm panels, transposed", j.packer).(*Packed[S]); ok && packed.K == j.K && packed.N == j.N {
		j.panels = packed.Panels
	}
}

// packedForm is kernelapi.Packed, without the closure that it would allocate for every call. It gives nil unless b is a constant.
func (j *job[S, T]) packedForm(b kernelapi.Tensor, form, transposedForm string, packer func() any) any {
	if b.Constant == 0 || j.call.Env == nil {
		return nil
	}
	if j.B.Transposed {
		form = transposedForm
	}
	j.constant = attr.Elements[S](b.Data)
	packed := j.call.Env.Packed(b.Constant, form, packer)
	j.constant = nil
	return packed
}

func (j *job[S, T]) packConstant() any {
	return j.NewPacked(j.call, j.constant, j.K, j.N, j.B.Transposed)
}
