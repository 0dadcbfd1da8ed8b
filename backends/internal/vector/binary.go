package vector

import (
	"sync"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

// A binaryLoop sets dst from x and y, one of which may be a single element.
type binaryLoop[T lane] func(dst, x, y []T, stream bool)

// A rowsLoop is a binaryLoop over many rows.
type rowsLoop[T lane] func(dst, x, y []T, width, xStep, yStep int, xRepeats, yRepeats bool)

// binary drives a binaryLoop over inputs that broadcast.
type binary[T lane] struct {
	loop    binaryLoop[T]
	rows    rowsLoop[T]
	cache   cache
	grain   int
	gathers sync.Pool // of *[2]gather[T]
}

func newBinary[T lane](cache cache, loop binaryLoop[T], rows rowsLoop[T]) *binary[T] {
	b := &binary[T]{loop: loop, rows: rows, cache: cache, grain: pieceBytes / attr.DataTypeOf[T]().Size()}
	b.gathers.New = func() any { return new([2]gather[T]) }
	return b
}

func (b *binary[T]) kernels(ops ...string) (kernels []kernelapi.Kernel) {
	for _, op := range ops {
		run, minWork := b.run, arithmeticMinWork
		if op == "rowwise_add" {
			run, minWork = b.runRowwise, rowwiseMinWork
		}
		kernels = append(kernels, kernelapi.Kernel{Op: op, DType: attr.DataTypeOf[T](), Run: run, MinWork: minWork})
	}
	return kernels
}

func (b *binary[T]) run(c *kernelapi.Call) error {
	x, y, out := kernelapi.Values[T](c.In[0]), kernelapi.Values[T](c.In[1]), kernelapi.Values[T](c.Out[0])
	if len(out) <= b.grain && len(x) == len(out) && len(y) == len(out) {
		b.loop(out, x, y, false)
	} else {
		b.broadcast(c, c.Out[0].Dims, c.In[0].Dims, c.In[1].Dims)
	}
	return nil
}

// runRowwise combines each row of the first input with the second.
func (b *binary[T]) runRowwise(c *kernelapi.Call) error {
	matrix := []int{c.In[0].Dims[0], c.In[1].Len()}
	b.broadcast(c, matrix, matrix, matrix[1:])
	return nil
}

// broadcast runs the call as if its tensors had the given dims.
func (b *binary[T]) broadcast(c *kernelapi.Call, outDims, xDims, yDims []int) {
	job := binaryJob[T]{binary: b, out: kernelapi.Values[T](c.Out[0]), block: 1}
	if len(job.out) == 0 {
		return
	}
	job.in = [2][]T{kernelapi.Values[T](c.In[0]), kernelapi.Values[T](c.In[1])}
	job.walk.Init(outDims, xDims, yDims)
	job.stream = len(job.out) > b.grain && b.cache.streams(c)
	job.groupShortRows()
	if len(job.out) <= b.grain {
		job.do(0, len(job.out)/job.block)
		return
	}
	shared := job // only this copy goes to the heap
	c.Parallel(len(job.out)/job.block, job.pieceLen(c.Threads())/job.block, shared.do)
}

// pieceLen is longer where there are pieces to spare, since taking one waits for
// the writes of the last. Those that stream take long enough as they are.
func (j *binaryJob[T]) pieceLen(threads int) int {
	const piecesPerThread, mostGrains = 32, 4
	if j.stream {
		return j.grain
	}
	return j.grain * min(max(len(j.out)/j.grain/piecesPerThread/threads, 1), mostGrains)
}

// A binaryJob is one call. It walks the output in blocks, which are single
// elements unless the rows are short.
type binaryJob[T lane] struct {
	*binary[T]
	out      []T
	in       [2][]T
	stream   bool
	gathered bool
	walk     kernelapi.Broadcast
	block    int // elements in a block
	inner    int // axes that a block spans
}

// groupShortRows makes blocks of the innermost axes if a call for each row
// would cost too much. Mostly a block is one row, for the rows loop. Inputs are
// gathered instead where that loop would get few rows, or one gather serves all.
func (j *binaryJob[T]) groupShortRows() {
	const tinyPlane, longestBlock = 32, gatherLen / 4
	w, short := &j.walk, j.grain/2
	if j.stream {
		short = 1024 // the rows loop does not stream
	}
	if w.Rank == 1 || w.Dims[0] >= short {
		return
	}
	gatheredOnce := w.Rank == 2 && !w.Repeats(0) && !w.Repeats(1) && len(j.out) > 4*gatherLen
	j.gathered = w.Dims[0]*w.Dims[1] < tinyPlane || gatheredOnce && w.Dims[0] <= longestBlock
	j.block, j.inner = w.Dims[0], 1
	for j.gathered && j.inner < w.Rank-1 && j.block*w.Dims[j.inner] <= longestBlock {
		j.block *= w.Dims[j.inner]
		j.inner++
	}
}

func (j *binaryJob[T]) do(lo, hi int) {
	switch {
	case j.gathered:
		j.doGathered(lo, hi)
	case j.inner > 0:
		w, outer := &j.walk, j.outer()
		outer.Rows(lo, hi, func(at, n int, in [kernelapi.MaxOperands]int) {
			j.rows(j.out[at*j.block:][:n*j.block], j.in[0][in[0]:], j.in[1][in[1]:],
				j.block, w.Strides[1][0], w.Strides[1][1], w.Repeats(0), w.Repeats(1))
		})
	default:
		j.walk.Rows(lo, hi, func(at, n int, in [kernelapi.MaxOperands]int) {
			j.store(j.out[at:at+n], j.row(0, in[0], n), j.row(1, in[1], n))
		})
	}
}

// outer returns the walk over blocks.
func (j *binaryJob[T]) outer() kernelapi.Broadcast {
	outer := kernelapi.Broadcast{Rank: j.walk.Rank - j.inner}
	copy(outer.Dims[:], j.walk.Dims[j.inner:])
	copy(outer.Strides[:], j.walk.Strides[j.inner:])
	return outer
}

func (j *binaryJob[T]) row(input, at, n int) []T {
	if j.walk.Repeats(input) {
		n = 1
	}
	return j.in[input][at : at+n]
}

func (j *binaryJob[T]) doGathered(lo, hi int) {
	gathers := j.gathers.Get().(*[2]gather[T])
	defer j.gathers.Put(gathers)
	outer := j.outer()
	step := min(gatherLen/j.block, outer.Dims[0])
	for i := range gathers {
		gathers[i].plan(&j.walk, i, j.inner, step)
	}
	outer.Rows(lo, hi, func(at, n int, in [kernelapi.MaxOperands]int) {
		for done := 0; done < n; done += step {
			out := j.out[(at+done)*j.block:][:min(step, n-done)*j.block]
			x := gathers[0].read(j.in[0], in[0]+done*outer.Strides[0][0], len(out))
			y := gathers[1].read(j.in[1], in[1]+done*outer.Strides[0][1], len(out))
			j.store(out, x, y)
		}
	})
}

func (j *binaryJob[T]) store(out, x, y []T) {
	// Streaming pays only where few lines are left part-written.
	const shortestStream = 256
	if !j.stream || len(out) < shortestStream {
		j.loop(out, x, y, false)
		return
	}
	head := beforeLine(out)
	j.loop(out[:head], x, y, false)
	if len(x) > 1 {
		x = x[head:]
	}
	if len(y) > 1 {
		y = y[head:]
	}
	j.loop(out[head:], x, y, true)
}
