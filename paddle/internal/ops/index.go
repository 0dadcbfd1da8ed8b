package ops

import (
	"math"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/paddle/internal/lower"
)

func indexingOps() lower.Family {
	return lower.Family{
		"slice (input starts ends)":                          slice,
		"strided_slice (x starts ends strides)":              same,
		"gather (x index axis)":                              formula(gather),
		"index_sample (arr indices)":                         as("take_along_axis", opkit.Attr("axis", 1)),
		"nonzero":                                            formula(func(b *builder, _ *node, x value) value { return compose.NonZero(b, x) }),
		"masked_select (x mask)":                             formula(maskedSelect),
		"put_along_axis (arr indices values)":                putAlongAxis,
		"scatter (x index updates)":                          formula(scatter),
		"scatter_nd_add (x index updates)":                   as("scatter_nd", opkit.Attr("reduce", "add")),
		"index_put (x indices value)":                        formula(indexPut),
		"set_value (x starts ends steps)":                    formula(setValue),
		"set_value_with_tensor (x values starts ends steps)": formula(setValue),
	}
}

// endsOf mends x[i] where i turns out to be -1, which Paddle writes as the range from i to i + 1.
func endsOf(b *builder, n *node, decreased []int) opkit.Arg {
	ends := n.Numbers("ends")
	if _, known := ends.Known(); known || len(decreased) == 0 {
		return opkit.Attr("ends", ends)
	}
	var isIndex []bool
	for _, axis := range n.Ints("axes") {
		isIndex = append(isIndex, slices.Contains(decreased, axis))
	}
	ends = compose.AsDType(b, ends, attr.Int64)
	isLast := b.LogicalAnd(compose.Array(b, isIndex), b.Equal(ends, compose.Ints(b, 0)))
	return opkit.Attr("ends", b.Where(isLast, compose.Ints(b, math.MaxInt), ends))
}

func slice(b *builder, n *node) {
	n.Ignore("infer_flags")
	decreased := n.Ints("decrease_axis")
	n.Return(b.Slice(n.In("input"), n.Ints("axes"), nil, nil, n.Attr("starts", "starts"), endsOf(b, n, decreased), opkit.Attr("decrease_axis", decreased)))
}

// gather reads an index of [n, 1] as [n].
func gather(b *builder, n *node, _ value) value {
	if n.Rank("index") == 2 {
		n.Replace("index", b.Squeeze(n.In("index"), []int{1}))
	}
	return n.Call("gather")[0]
}

func maskedSelect(b *builder, n *node, x value) value {
	both := broadcast(b, []value{x, n.In("mask")})
	return b.GatherND(b.Flatten(both[0], 0, -1), compose.NonZero(b, b.Flatten(both[1], 0, -1)))
}

func putAlongAxis(_ *builder, n *node) {
	ways := map[string]string{"assign": "assign", "add": "add", "mul": "mul", "multiply": "mul", "amax": "amax", "amin": "amin"}
	n.Return(n.Call("put_along_axis", opkit.Attr("reduce", lower.Choose(n, "reduce", ways)))...)
}

// scatter without overwrite sums the updates of a row, and leaves out what the row held.
func scatter(b *builder, n *node, x value) value {
	rows, updates := b.Reshape(n.In("index"), []int{-1, 1}), n.In("updates")
	if n.Rank("updates") < n.Rank("x") {
		updates = b.Unsqueeze(updates, []int{0})
	}
	if n.Bool("overwrite") {
		return b.ScatterND(x, rows, updates)
	}
	return b.ScatterND(b.ScatterND(x, rows, b.ZerosLike(updates)), rows, updates, opkit.Attr("reduce", "add"))
}

func indexPut(b *builder, n *node, x value) value {
	indices, update, adds := n.List("indices"), compose.AsDType(b, n.In("value"), x.Meta().DType), n.Bool("accumulate")
	mask, size := indices[0].Meta(), update.Meta()
	if len(indices) == 1 && mask.DType == attr.Bool && size.Len() == 1 && !adds { // no size then depends on the data
		return b.Where(compose.WithTrailingAxes(b, indices[0], n.Rank("x")-mask.Rank()), compose.AsSingle(b, update), x)
	}
	var coordinates []value
	for _, index := range indices {
		if m := index.Meta(); m.DType == attr.Bool {
			places := compose.NonZero(b, index)
			for axis := range m.Rank() {
				coordinates = append(coordinates, b.Gather(places, compose.Scalar(b, attr.Int64, axis), opkit.Attr("axis", 1)))
			}
		} else {
			coordinates = append(coordinates, compose.AsDType(b, index, attr.Int64))
		}
	}
	places, way := stacked(b, broadcast(b, coordinates), -1), "assign"
	if adds {
		way = "add"
	}
	return b.ScatterND(x, places, expandedLike(b, update, b.GatherND(x, places)), opkit.Attr("reduce", way))
}

// setValue slices the numbers of the elements of x, to find which are set.
func setValue(b *builder, n *node, x value) value {
	var update value
	if n.Name() == "set_value" {
		update = listedValues(b, n, x.Meta().DType)
	} else {
		update = n.In("values")
	}
	sliced, decreased := n.Ints("axes"), n.Ints("decrease_axes")
	shape := b.Shape(x)
	places := compose.ReshapeExactly(b, compose.CountUpTo(b, b.Prod(shape)), shape)
	if len(sliced) > 0 {
		places = b.StridedSlice(places, sliced, nil, nil, nil, n.Attr("starts", "starts"), endsOf(b, n, decreased), n.Attr("strides", "steps"))
	}
	n.Ignore("starts", "ends", "steps")
	if len(decreased) > 0 {
		places = b.Squeeze(places, decreased)
	}
	for earlier, axis := range n.Ints("none_axes") { // each comes before that axis of x
		kept := slices.DeleteFunc(compose.AxesBetween(0, min(axis, n.Rank("x"))), func(a int) bool { return slices.Contains(decreased, a) })
		places = b.Unsqueeze(places, []int{earlier + len(kept)})
	}
	both := broadcast(b, []value{places, update})
	return compose.ReshapeExactly(b, b.PutAlongAxis(b.Flatten(x, 0, -1), b.Flatten(both[0], 0, -1), b.Flatten(both[1], 0, -1), 0), shape)
}
