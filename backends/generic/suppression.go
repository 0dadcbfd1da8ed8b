package generic

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

func suppressionKernels() []kernelapi.Kernel {
	const op = "non_max_suppression"
	return []kernelapi.Kernel{
		{Op: op, DType: attr.Float16, Run: suppressOverlaps[float32]}, {Op: op, DType: attr.BFloat16, Run: suppressOverlaps[float32]},
		{Op: op, DType: attr.Float32, Run: suppressOverlaps[float32]}, {Op: op, DType: attr.Float64, Run: suppressOverlaps[float64]},
	}
}

type rectangle[T float] struct{ left, top, right, bottom, area T }

func rectanglesOf[T float](c *kernelapi.Call, boxes []T) []rectangle[T] {
	rectangles, centered := scratch.Make[rectangle[T]](len(boxes)/4), c.Attrs.Bool("centered")
	c.Parallel(len(rectangles), pieceWork/4, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			x0, y0, x1, y1 := boxes[4*i], boxes[4*i+1], boxes[4*i+2], boxes[4*i+3]
			r := rectangle[T]{left: min(x0, x1), top: min(y0, y1), right: max(x0, x1), bottom: max(y0, y1)}
			if centered {
				r = rectangle[T]{left: x0 - T(x1/2), top: y0 - T(y1/2), right: x0 + T(x1/2), bottom: y0 + T(y1/2)}
			}
			r.area = (r.right - r.left) * (r.bottom - r.top)
			rectangles[i] = r
		}
	})
	return rectangles
}

func (r *rectangle[T]) overlaps(other *rectangle[T], threshold T) bool {
	width, height := min(r.right, other.right)-max(r.left, other.left), min(r.bottom, other.bottom)-max(r.top, other.top)
	shared := T(width * height)
	return width > 0 && height > 0 && shared/(r.area+other.area-shared) > threshold
}

// A boxContest picks the boxes of one class in one image.
type boxContest[T float] struct {
	rectangles []rectangle[T]
	waiting    []sortEntry // the best first
	picked     []int
}

// advance judges waiting boxes until it has done a piece of work.
func (b *boxContest[T]) advance(most int, threshold T) {
	for work := 0; len(b.waiting) > 0 && work < 4*pieceWork; work += len(b.picked) {
		index := b.waiting[0].index
		b.waiting = b.waiting[1:]
		if slices.ContainsFunc(b.picked, func(i int) bool { return b.rectangles[index].overlaps(&b.rectangles[i], threshold) }) {
			continue
		}
		if b.picked = append(b.picked, index); len(b.picked) == most {
			b.waiting = nil
		}
	}
}

func boxContests[T float](c *kernelapi.Call) []boxContest[T] {
	dtype, dims := attr.DataTypeOf[T](), c.In[1].Dims
	rectangles := rectanglesOf(c, kernelapi.Values[T](castTo(c, c.In[0], dtype)))
	widened := castTo(c, c.In[1], dtype)
	scores, keyOf, lowest := kernelapi.Values[T](widened), sortKeys(widened), T(c.Attrs.Scalar("score_threshold").Float())
	classes, boxes := dims[1], dims[2]
	contests, entries := scratch.Make[boxContest[T]](dims[0]*classes), scratch.Make[sortEntry](len(scores))
	c.Parallel(len(contests), grainFor(4*boxes), func(lo, hi int) {
		for i := lo; i < hi; i++ {
			waiting := entries[i*boxes:][:0]
			for box, score := range scores[i*boxes:][:boxes] {
				if score > lowest {
					waiting = append(waiting, sortEntry{^keyOf(i*boxes + box), box})
				}
			}
			if len(waiting) <= sortPiece {
				slices.SortFunc(waiting, byKeyThenIndex)
			}
			contests[i] = boxContest[T]{rectangles: rectangles[i/classes*boxes:], waiting: waiting}
		}
	})
	for i := range contests {
		if b := &contests[i]; len(b.waiting) > sortPiece {
			copy(b.waiting, sortRows(c, b.waiting, len(b.waiting), sortPiece, byKeyThenIndex))
		}
	}
	return contests
}

// suppressOverlaps advances all contests in rounds, since one alone can take quadratic time.
func suppressOverlaps[T float](c *kernelapi.Call) error {
	out, found := kernelapi.Values[int64](c.Out[0]), kernelapi.Values[int64](c.Out[1])
	if found[0] = 0; len(out) == 0 {
		return nil
	}
	contests, classes, boxes := boxContests[T](c), c.In[1].Dims[1], c.In[1].Dims[2]
	most, threshold := len(out)/3/len(contests), T(c.Attrs.Scalar("iou_threshold").Float())
	for open := true; open; {
		c.Parallel(len(contests), grainFor(min(boxes, pieceWork)*most), func(lo, hi int) {
			for i := lo; i < hi; i++ {
				contests[i].advance(most, threshold)
			}
		})
		if open = slices.ContainsFunc(contests, func(b boxContest[T]) bool { return len(b.waiting) > 0 }); open {
			stopIfCancelled(c)
		}
	}
	clearOnAllThreads(c, c.Out[0].Data)
	for i, b := range contests {
		for _, box := range b.picked {
			copy(out[3*found[0]:], []int64{int64(i / classes), int64(i % classes), int64(box)})
			found[0]++
		}
	}
	return nil
}
