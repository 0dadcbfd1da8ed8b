package ops

import (
	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/onnx/internal/lower"
)

func indexingOps() lower.Table {
	return lower.Table{
		"Gather": func(b *builder, n *node) {
			axis := n.Int("axis", 0)
			n.Return(b.Gather(n.In(0), n.In(1), opkit.Attr("axis", axis)))
		},
		"GatherElements": func(b *builder, n *node) {
			axis := n.Int("axis", 0)
			n.Return(b.TakeAlongAxis(n.In(0), n.In(1), axis))
		},
		"GatherND": func(b *builder, n *node) {
			batch := n.Int("batch_dims", 0)
			n.Return(b.GatherND(n.In(0), n.In(1), opkit.Attr("batch_dims", batch)))
		},
		"Scatter": scatterElements, "ScatterElements": scatterElements,
		"ScatterND":     func(b *builder, n *node) { scatterReducing(b, n, b.ScatterND) },
		"TensorScatter": tensorScatter, "ReverseSequence": reverseSequence,
	}
}

func scatterElements(b *builder, n *node) {
	axis := n.Int("axis", 0)
	scatterReducing(b, n, func(x, indices, updates value, args ...opkit.Arg) value {
		return b.PutAlongAxis(x, indices, updates, axis, args...)
	})
}

var scatterReductions = map[string]string{"none": "assign", "add": "add", "mul": "mul", "max": "amax", "min": "amin", "mean": "add"}

func scatterReducing(b *builder, n *node, scatter func(x, indices, updates value, args ...opkit.Arg) value) {
	reduction := n.Choice("reduction", "none", "add", "mul", "max", "min", "mean")
	x, indices, updates, reduce := n.In(0), n.In(1), n.In(2), opkit.Attr("reduce", scatterReductions[reduction])
	if reduction != "mean" {
		n.Return(scatter(x, indices, updates, reduce))
		return
	}
	wide, divide := attr.Float64, b.Divide
	if dtype := n.DType(0); dtype.IsSigned() {
		wide, divide = attr.Int64, b.FloorDivide
	} else if dtype.IsInteger() {
		wide = attr.Uint64
	} else if !dtype.IsFloat() {
		n.Invalid("the mean is not defined for %v", dtype)
	}
	x, updates = compose.AsDType(b, x, wide), compose.AsDType(b, updates, wide)
	sums, counts := scatter(x, indices, updates, reduce), scatter(b.OnesLike(x), indices, b.OnesLike(updates), reduce)
	n.Return(compose.AsDType(b, divide(sums, counts), n.DType(0)))
}

func tensorScatter(b *builder, n *node) {
	axis, circular := n.Int("axis", -2), n.Choice("mode", "linear", "circular") == "circular"
	cache, update, rank := n.In(0), n.In(1), n.Rank(0)
	if axis = n.Axis(axis, rank); axis == 0 {
		n.Invalid("axis 0 is the batch, and cannot be the sequence")
	} else if n.Rank(1) != rank {
		n.Invalid("the update has rank %d, and the cache %d", n.Rank(1), rank)
	}
	places := alongAxis(b, compose.CountUpTo(b, compose.DimsAt(b, update, axis)), axis, rank)
	if n.Given(2) {
		places = b.Add(places, alongAxis(b, n.In(2), 0, rank))
	}
	if circular {
		places = b.Remainder(places, compose.DimsAt(b, cache, axis))
	}
	n.Return(b.PutAlongAxis(cache, b.Expand(places, nil, opkit.Attr("shape", b.Shape(update))), update, axis))
}

func reverseSequence(b *builder, n *node) {
	batch, time := n.Int("batch_axis", 1), n.Int("time_axis", 0)
	if min(batch, time) != 0 || max(batch, time) != 1 {
		n.Invalid("batch_axis is %d and time_axis is %d; want one 0 and one 1", batch, time)
	} else if n.Rank(0) < 2 {
		n.Invalid("the input has rank %d; want 2 or more", n.Rank(0))
	}
	batchFirst := func(x value) value {
		if batch == 0 {
			return x
		}
		return b.Transpose(x, append([]int{1, 0}, compose.AxesBetween(2, n.Rank(0))...))
	}
	steps, lengths := alongAxis(b, compose.CountUpTo(b, compose.DimsAt(b, n.In(0), time)), 1, 3), alongAxis(b, n.In(1), 0, 3)
	mirrored := b.Subtract(b.Subtract(lengths, compose.Ints(b, 1)), steps)
	sources := b.Where(b.LessThan(steps, lengths), mirrored, steps)
	n.Return(batchFirst(b.GatherND(batchFirst(n.In(0)), sources, opkit.Attr("batch_dims", 1))))
}
