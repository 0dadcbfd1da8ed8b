package ops

import (
	"math"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
)

// mostGramForms limits the pairs of a length and a skip, each of which takes some nodes.
const mostGramForms = 256

// gramPool is the n-grams of one length that are counted.
type gramPool struct {
	length  int
	tokens  []int // n-gram after n-gram
	columns []int // of each n-gram, in the output
}

func tfIdfVectorizer(b *builder, n *node) {
	if n.Has("pool_strings") {
		n.Refuse("strings are not supported")
	}
	n.Require("mode", "min_gram_length", "max_gram_length", "max_skip_count", "ngram_counts", "ngram_indexes", "pool_int64s")
	mode, skips, weights := n.Choice("mode", "TF", "IDF", "TFIDF"), n.Int("max_skip_count", 0), n.Floats("weights")
	pools, width := gramPools(n)
	switch {
	case skips < 0:
		n.Invalid("max_skip_count is %d; want 0 or more", skips)
	case skips >= mostGramForms/max(len(pools), 1):
		n.Refuse("more than %d pairs of a length and a skip are not supported", mostGramForms)
	case n.Rank(0) != 1 && n.Rank(0) != 2:
		n.Invalid("the input has rank %d; want 1 or 2", n.Rank(0))
	}
	rows := compose.AsDType(b, n.In(0), attr.Int64)
	if n.Rank(0) == 1 {
		rows = b.Unsqueeze(rows, []int{0})
	}
	// One more column counts what is in no pool.
	counts := b.Full(nil, 0, opkit.Attr("shape", b.Concat([]value{compose.DimsAt(b, rows, 0), compose.Ints(b, width+1)})))
	for _, pool := range pools {
		columns := pool.lookUp(b, gramsOf(b, rows, pool.length, skips), width)
		counts = b.PutAlongAxis(counts, columns, b.OnesLike(columns, opkit.Attr("dtype", attr.Float32)), 1, opkit.Attr("reduce", "add"))
	}
	counts = b.Slice(counts, []int{1}, []int{0}, []int{width})
	if mode == "IDF" {
		counts = b.Clip(counts, 0, 1)
	}
	if mode != "TF" && len(weights) > 0 {
		counts = b.Multiply(counts, weightsByColumn(b, n, weights, width))
	}
	if n.Rank(0) == 1 {
		counts = b.Squeeze(counts, []int{0})
	}
	n.Return(counts)
}

// weightsByColumn rearranges the weights, which are in the order of the pool's n-grams.
func weightsByColumn(b *builder, n *node, weights []float64, width int) value {
	columns, first := n.Ints("ngram_indexes"), map[int]float64{}
	if len(weights) != len(columns) {
		n.Invalid("it has %d weights for %d n-grams", len(weights), len(columns))
	}
	for i, column := range columns {
		if weight, seen := first[column]; seen && weight != weights[i] {
			n.Refuse("n-grams that share a column but not a weight are not supported")
		}
		first[column] = weights[i]
	}
	return b.PutAlongAxis(b.Full([]int{width}, 0), compose.Ints(b, columns...), b.Cast(compose.Array(b, weights), attr.Float32), 0)
}

// gramPools returns the pools of the lengths that the node counts, and the width of its output.
func gramPools(n *node) (pools []gramPool, width int) {
	shortest, longest := n.Int("min_gram_length", 0), n.Int("max_gram_length", 0)
	tokens, columns := n.Ints("pool_int64s"), n.Ints("ngram_indexes")
	if len(columns) == 0 || slices.Min(columns) < 0 || slices.Max(columns) >= math.MaxInt32 {
		n.Invalid("want ngram_indexes from 0 to %d, and at least one", math.MaxInt32-1)
	}
	width = slices.Max(columns) + 1
	bounds := append(n.Ints("ngram_counts"), len(tokens))
	if bounds[0] < 0 || !slices.IsSorted(bounds) {
		n.Invalid("want ngram_counts that rise within the pool")
	}
	for length := 1; length < len(bounds); length++ {
		part := tokens[bounds[length-1]:bounds[length]]
		count := len(part) / length
		if len(part)%length != 0 || count > len(columns) {
			n.Invalid("the pool's %d-grams do not fit ngram_counts and ngram_indexes", length)
		}
		if count > 0 && shortest <= length && length <= longest {
			pools = append(pools, gramPool{length, part, columns[:count]})
		}
		columns = columns[count:]
	}
	return pools, width
}

// gramsOf lists the n-grams of each row, as [rows, n-grams, length].
func gramsOf(b *builder, rows value, length, skips int) value {
	if length == 1 {
		return b.Unsqueeze(rows, []int{2})
	}
	var places []value
	for stride := 1; stride <= skips+1; stride++ {
		firsts := compose.CountUpTo(b, b.Subtract(compose.DimsAt(b, rows, 1), compose.Ints(b, (length-1)*stride)))
		places = append(places, b.Add(b.Unsqueeze(firsts, []int{1}), b.Arange(0, length*stride, opkit.Attr("step", stride))))
	}
	return b.Gather(rows, b.Concat(places), opkit.Attr("axis", 1))
}

// lookUp gives the column of each of grams, or otherwise. With the pool listed in
// front of them, a gram is in it if that is where it first appears.
func (p gramPool) lookUp(b *builder, grams value, otherwise int) value {
	size := len(p.columns)
	all := b.Concat([]value{b.Reshape(compose.Ints(b, p.tokens...), []int{size, p.length}), b.Flatten(grams, 0, 1)})
	_, firsts, inverse, _, _ := b.Unique(all, opkit.Attr("axis", []int{0}))
	first := b.Gather(firsts, b.Slice(inverse, []int{0}, []int{size}, []int{math.MaxInt}))
	columns := b.Gather(compose.Ints(b, append(slices.Clone(p.columns), otherwise)...), b.Clip(first, 0, size))
	return compose.ReshapeExactly(b, columns, compose.DimsAt(b, grams, 0, 1))
}
