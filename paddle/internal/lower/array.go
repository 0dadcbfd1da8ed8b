package lower

import (
	"math"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/paddle/internal/pir"
)

// arrays has the ops on what a Python list becomes when a loop changes it.
func arrays() Family {
	return Family{
		"create_array ()":                            createArray,
		"array_length (array)":                       func(b *opkit.Builder, n *Node) { n.Return(n.array().length(b)) },
		"array_read slice_array_dense (array index)": readArray,
		"array_write (array x index)":                writeArray,
		"array_to_tensor (array)":                    joinArray,
	}
}

// array holds any number of tensors of any shapes in three, so that a loop can carry it.
type array struct {
	elements opkit.Value // of all the items, in a row
	sizes    opkit.Value // [items]
	shapes   opkit.Value // [items, attr.MaxRank], filled up with ones
}

const arrayParts = 3

func (n *Node) array() array {
	parts := n.parts("array", pir.Array)
	return array{parts[0], parts[1], parts[2]}
}

func (n *Node) returnArray(a array) { n.results = []value{{a.elements, a.sizes, a.shapes}} }

func (a array) length(b *opkit.Builder) opkit.Value { return compose.DimsAt(b, a.sizes, 0) }

// place reads the index as a vector of one. A negative one counts from the end.
func (a array) place(b *opkit.Builder, n *Node) opkit.Value {
	i := b.Reshape(compose.AsDType(b, n.In("index"), attr.Int64), []int{1})
	return b.Where(b.LessThan(i, compose.Ints(b, 0)), b.Add(i, a.length(b)), i)
}

// span gives where item i starts and ends among the elements. It fails a run if i is more than one past the last.
func (a array) span(b *opkit.Builder, i opkit.Value) (start, end opkit.Value) {
	sizes := b.Concat([]opkit.Value{a.sizes, compose.Ints(b, 0)})
	end = b.Gather(b.CumSum(sizes, 0), i)
	return b.Subtract(end, b.Gather(sizes, i)), end
}

func between(b *opkit.Builder, x, start, end opkit.Value) opkit.Value {
	return b.Slice(x, []int{0}, nil, nil, opkit.Attr("starts", start), opkit.Attr("ends", end))
}

func createArray(b *opkit.Builder, n *Node) {
	n.Ignore("dtype") // it is often left undefined; the result's type has it
	n.returnArray(array{compose.Empty(b, n.Result(0).DType, 0), compose.Empty(b, attr.Int64, 0), compose.Empty(b, attr.Int64, 0, attr.MaxRank)})
}

func readArray(b *opkit.Builder, n *Node) {
	a := n.array()
	i := a.place(b, n)
	start, end := a.span(b, i)
	shape := b.Gather(b.Reshape(b.Gather(a.shapes, i), []int{attr.MaxRank}), compose.Ints(b, compose.AxesBetween(0, len(n.Result(0).Dims))...))
	n.Return(compose.ReshapeExactly(b, between(b, a.elements, start, end), shape))
}

func writeArray(b *opkit.Builder, n *Node) {
	a, x := n.array(), n.In("x")
	i := a.place(b, n)
	start, end := a.span(b, i)
	next := b.Add(i, compose.Ints(b, 1))
	replaced := func(all, start, end, with opkit.Value) opkit.Value {
		return b.Concat([]opkit.Value{between(b, all, compose.Ints(b, 0), start), with, between(b, all, end, compose.Ints(b, math.MaxInt))})
	}
	elements := b.Flatten(x, 0, -1)
	shape := b.Pad(b.Shape(x), []int{0, attr.MaxRank - n.Rank("x")}, opkit.Attr("pad_value", 1))
	n.returnArray(array{
		replaced(a.elements, start, end, elements),
		replaced(a.sizes, i, next, b.Shape(elements)),
		replaced(a.shapes, i, next, b.Unsqueeze(shape, []int{0})),
	})
}

func joinArray(b *opkit.Builder, n *Node) {
	a, stacks, result, label := n.array(), n.Bool("use_stack"), n.Result(0), n.label
	rank := len(result.Dims)
	axis := n.Axis(n.Int("axis"), rank)
	joined := b.Defer([]opkit.Value{a.elements}, []opkit.Value{a.shapes}, []meta.Tensor{compose.Ranked(result.DType, rank)},
		func(b *opkit.Builder, elements, shapes []opkit.Value) []opkit.Value {
			table, _ := shapes[0].Known()
			var items []opkit.Value
			for row, start := 0, 0; row < table.Dims[0]; row++ {
				dims := make([]int, attr.MaxRank)
				for i := range dims {
					dims[i], _ = attr.ScalarAt(attr.Int64, table.Data, row*attr.MaxRank+i).Int()
				}
				if stacks {
					dims = slices.Insert(dims, axis, 1)
				}
				end := start + meta.Product(dims)
				item := b.Slice(elements[0], []int{0}, []int{start}, []int{end})
				items, start = append(items, b.Reshape(item, dims[:rank], opkit.Attr("allow_zero", true))), end
			}
			if len(items) == 0 {
				b.Fail(meta.Invalidf("", "%s: the array is empty", label))
			}
			return []opkit.Value{b.Concat(items, opkit.Attr("axis", axis))}
		})
	n.Return(joined...)
}
