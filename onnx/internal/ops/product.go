package ops

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx/internal/lower"
)

func productOps() lower.Table {
	return lower.Table{
		"MatMul":        func(b *builder, n *node) { n.Return(compose.MatrixProduct(b, n.In(0), n.In(1), false, false)) },
		"Gemm":          func(b *builder, n *node) { n.Return(gemm(b, n)) },
		"GroupedMatMul": groupedMatMul,
		"Einsum":        einsum,
		"Det":           func(b *builder, n *node) { n.Return(b.Det(n.Any(0))) },

		"com.microsoft:FusedGemm":       func(b *builder, n *node) { n.Return(fusedActivation(b, n)(gemm(b, n))) },
		"com.microsoft:FusedMatMul":     fusedMatMul,
		"com.microsoft:TransposeMatMul": fusedMatMul,
	}
}

func gemm(b *builder, n *node) value {
	alpha, beta, transposeX, transposeY := n.Float("alpha", 1), n.Float("beta", 1), n.Bool("transA", false), n.Bool("transB", false)
	n.Ignore("broadcast")
	x, y, term := n.In(0), n.In(1), n.Optional(2)
	if n.Rank(1) != 2 {
		n.Invalid("input 1 has rank %d; want a matrix", n.Rank(1))
	}
	if !n.Given(2) || beta == 0 {
		return scaledBy(b, compose.MatrixProduct(b, x, y, transposeX, transposeY), alpha)
	}
	width := y.Meta().Dims[1]
	if transposeY {
		width = y.Meta().Dims[0]
	}
	isBias := width != meta.Unknown && (slices.Equal(term.Meta().Dims, []int{width}) || n.Rank(0) > 1 && slices.Equal(term.Meta().Dims, []int{1, width}))
	if isBias && alpha == 1 && !transposeX && n.DType(0).IsFloat() {
		if n.Rank(2) == 2 {
			term = b.Squeeze(term, []int{0})
		}
		return b.Linear(x, y, scaledBy(b, term, beta), opkit.Attr("transpose_weight", transposeY))
	}
	return b.Add(scaledBy(b, compose.MatrixProduct(b, x, y, transposeX, transposeY), alpha), scaledBy(b, term, beta))
}

func fusedMatMul(b *builder, n *node) {
	alpha, transposeX, transposeY := n.Float("alpha", 1), n.Bool("transA", false), n.Bool("transB", false)
	rowsFirst := []bool{n.Bool("transBatchA", false), n.Bool("transBatchB", false)}
	factors := []value{n.In(0), n.In(1)}
	for i, x := range factors {
		if rank := n.Rank(i); rowsFirst[i] && rank > 2 {
			factors[i] = b.Transpose(x, append(compose.AxesBetween(1, rank-1), 0, rank-1))
		}
	}
	n.Return(scaledBy(b, compose.MatrixProduct(b, factors[0], factors[1], transposeX, transposeY), alpha))
}

// groupedMatMul multiplies every row by every group's weights, and picks. Picking first would copy a matrix for each row.
func groupedMatMul(b *builder, n *node) {
	transpose := n.Bool("transB", false)
	x, weights, groups := n.In(0), n.In(1), n.In(2)
	if n.Rank(0) != 2 || n.Rank(1) != 3 || n.Rank(2) != 2 {
		n.Invalid("its inputs have ranks %d, %d and %d; want 2, 3 and 2", n.Rank(0), n.Rank(1), n.Rank(2))
	}
	all := compose.MatrixProduct(b, x, weights, false, transpose)
	if n.Given(3) {
		all = b.Add(all, b.Unsqueeze(n.In(3), []int{1}))
	}
	rows := compose.AxisLength(b, x, 0)
	picks := b.Add(b.Multiply(compose.AsDType(b, groups, attr.Int64), rows), compose.WithTrailingAxes(b, compose.CountUpTo(b, rows), 1))
	n.Return(b.Gather(b.Flatten(all, 0, 1), picks))
}

func einsum(b *builder, n *node) {
	n.Require("equation")
	inputs := n.All()
	e, err := compose.ParseEinsum(n.String("equation", ""), inputs)
	if err != nil {
		n.Invalid("%w", err)
	}
	n.Expect(compose.Ranked(n.DType(0), e.Rank()))
	for i := range inputs {
		if e.NeedsDims(i) {
			n.Dims(i)
		}
	}
	n.Return(e.Write(b))
}
