package formula

import "github.com/opkit/opkit/attr"

// axes are those of the output, innermost first, merged wherever every tensor allows. There is at least one.
type axes struct {
	rank    int
	dims    [attr.MaxRank]int
	extents [attr.MaxRank + 1]int // the elements inside each axis
	// rowAxis is the one along which a stretch of the output is cut into rows, or 0 if it is a single row.
	rowAxis int
}

// merge sets the axes, and the tensors' strides along them.
func (a *axes) merge(tensors []tensor) {
	var inside [maxTensors]int
	for i := range tensors {
		inside[i], tensors[i].strides[0] = tensors[i].size, tensors[i].size
	}
	out := tensors[output].dims
	a.rank, a.dims[0] = 0, 1
	for back := 1; back <= len(out); back++ {
		dim, continues := out[len(out)-back], a.rank > 0
		if dim == 1 {
			continue
		}
		for i := range tensors {
			t, stride := &tensors[i], 0
			if back <= len(t.dims) && t.dims[len(t.dims)-back] != 1 {
				stride, inside[i] = inside[i], inside[i]*dim
			}
			continues = continues && stride == t.strides[a.rank-1]*a.dims[a.rank-1]
			t.strides[a.rank] = stride
		}
		if continues {
			a.dims[a.rank-1] *= dim
		} else {
			a.dims[a.rank] = dim
			a.rank++
		}
	}
	a.rank, a.extents[0] = max(a.rank, 1), 1
	for axis, dim := range a.dims[:a.rank] {
		a.extents[axis+1] = a.extents[axis] * dim
	}
	// Where the planes are tiny, a longer axis further out gives larger blocks.
	const tinyPlane, longestStride = 32, 256
	a.rowAxis = min(a.rank-1, 1)
	for axis := 2; axis < a.rank && a.extents[2] < tinyPlane && a.extents[axis] <= longestStride; axis++ {
		if a.dims[axis] > a.dims[a.rowAxis] {
			a.rowAxis = axis
		}
	}
}

// A source is an x0 that lies apart from the output.
type source struct {
	data       []byte
	at, stride int // of the output's rectangle
	ownStride  int
	inPlace    bool // the results go there too
}

// stretch computes n consecutive elements, in rows along an axis.
func (w *worker) stretch(at, n, axis int) {
	if n == 0 {
		return
	}
	row, unit := w.p.dims[0], w.p.extents[axis]
	if axis == 0 {
		w.rectangle(at, 1, n, n)
		return
	}
	head, finer := min(n, (unit-at%unit)%unit), min(axis-1, 1)
	count := (n - head) / unit
	w.stretch(at, head, finer)
	for within := 0; within < unit; within += row {
		w.rectangle(at+head+within, count, row, unit)
	}
	w.stretch(at+head+count*unit, n-head-count*unit, finer)
}

// rectangle cuts one into blocks, within which each tensor has a fixed stride.
func (w *worker) rectangle(at, rows, columns, stride int) {
	p, axis := w.p, 0
	for axis+1 < p.rank && p.extents[axis+1] <= stride {
		axis++
	}
	by := stride / p.extents[axis]
	for n := 0; rows > 0; at, rows = at+n*stride, rows-n {
		var index [attr.MaxRank]int
		rest := at
		for i := range p.rank - 1 {
			index[i], rest = rest%p.dims[i], rest/p.dims[i]
		}
		index[p.rank-1], n = rest, 1
		if index[0]+columns > p.dims[0] {
			w.stretch(at, columns, p.rowAxis)
			continue
		}
		if rows > 1 && by*p.extents[axis] == stride {
			room := p.dims[axis] - 1 - index[axis]
			if axis == 0 {
				room -= columns - 1
			}
			n = min(rows, room/by+1)
		}
		for i := range p.tensors {
			if w.x0.data != nil && (i == int(firstInput) || i == int(output) && w.x0.inPlace) {
				w.views[i] = w.x0.view(at, stride)
				continue
			}
			t, offset := &p.tensors[i], 0
			for axis := range p.rank {
				offset += index[axis] * t.strides[axis]
			}
			w.views[i] = view{t.data[offset:], t.size, by * t.strides[axis], t.strides[0] == 0}
		}
		w.block(n, columns)
	}
}

// view returns the block of x0 that starts at an element of the output.
func (s *source) view(at, stride int) view {
	const size = 4
	if at -= s.at; stride == s.stride {
		stride = s.ownStride
	}
	return view{data: s.data[(at/s.stride*s.ownStride+at%s.stride)*size:], size: size, rowStride: stride * size}
}
