package generic

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pace"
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

// bestFirst lists the scores that are above lowest. The first of them is element start to keyOf.
func bestFirst[T float](m *pace.Meter, scores []T, lowest T, keyOf func(int) uint64, start int) []sortEntry {
	var entries []sortEntry
	for box, score := range scores {
		if m.Count(1); score > lowest {
			entries = append(entries, sortEntry{^keyOf(start + box), box})
		}
	}
	pace.SortFunc(m, entries, byKeyThenIndex)
	return entries
}

// pickApart takes the candidates in turn, but for those that overlap one that it has.
func pickApart[T float](m *pace.Meter, rectangles []rectangle[T], candidates []sortEntry, most int, threshold T) (picked []int) {
	for _, candidate := range candidates {
		m.Count(len(picked))
		r := &rectangles[candidate.index]
		if slices.ContainsFunc(picked, func(i int) bool { return r.overlaps(&rectangles[i], threshold) }) {
			continue
		}
		if picked = append(picked, candidate.index); len(picked) == most {
			break
		}
	}
	return picked
}

func suppressOverlaps[T float](c *kernelapi.Call) error {
	out, found := kernelapi.Values[int64](c.Out[0]), kernelapi.Values[int64](c.Out[1])
	if found[0] = 0; len(out) == 0 {
		return nil
	}
	dtype, classes, boxes := attr.DataTypeOf[T](), c.In[1].Dims[1], c.In[1].Dims[2]
	rectangles, widened := rectanglesOf(c, kernelapi.Values[T](castTo(c, c.In[0], dtype))), castTo(c, c.In[1], dtype)
	scores, keyOf := kernelapi.Values[T](widened), sortKeys(widened)
	lowest, threshold := T(c.Attrs.Scalar("score_threshold").Float()), T(c.Attrs.Scalar("iou_threshold").Float())
	picked := scratch.Make[[]int](len(scores) / boxes) // for each class of each image
	most := len(out) / 3 / len(picked)
	c.Parallel(len(picked), grainFor(4*boxes), func(lo, hi int) {
		meter := pace.Meter{Call: c}
		for i := lo; i < hi; i++ {
			candidates := bestFirst(&meter, scores[i*boxes:][:boxes], lowest, keyOf, i*boxes)
			picked[i] = pickApart(&meter, rectangles[i/classes*boxes:], candidates, most, threshold)
		}
	})
	clearOnAllThreads(c, c.Out[0].Data)
	for i, indices := range picked {
		for _, box := range indices {
			copy(out[3*found[0]:], []int64{int64(i / classes), int64(i % classes), int64(box)})
			found[0]++
		}
	}
	return nil
}
