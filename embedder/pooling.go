package embedder

import (
	"math"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// pooling is a way to make one vector from those of a text's tokens.
type pooling string

const (
	poolFirst    pooling = "cls"
	poolMax      pooling = "max"
	poolMean     pooling = "mean"
	poolRootMean pooling = "mean_sqrt_len_tokens"
	poolRising   pooling = "weightedmean"
	poolLast     pooling = "lasttoken"
)

// flaggedPoolings lists the modes whose flags are set, in the order in which their results are joined.
func flaggedPoolings(isSet func(flag string) bool) (modes []pooling) {
	for _, p := range []struct {
		flag string
		mode pooling
	}{
		{"cls_token", poolFirst}, {"max_tokens", poolMax}, {"mean_tokens", poolMean},
		{"mean_sqrt_len_tokens", poolRootMean}, {"weightedmean_tokens", poolRising}, {"lasttoken", poolLast},
	} {
		if isSet(p.flag) {
			modes = append(modes, p.mode)
		}
	}
	return modes
}

func (p pooling) known() bool {
	return slices.Contains(flaggedPoolings(func(string) bool { return true }), p)
}

// weigh gives each token of a text its share, in a slice of zeros. Every mode
// but the maximum is such a weighted sum.
func (p pooling) weigh(shares []float32) {
	n := float64(len(shares))
	for i := range shares {
		switch {
		case p == poolMean:
			shares[i] = float32(1 / n)
		case p == poolRootMean:
			shares[i] = float32(1 / math.Sqrt(n))
		case p == poolRising:
			shares[i] = float32(float64(i+1) / (n * (n + 1) / 2))
		case p == poolFirst && i == 0, p == poolLast && i == len(shares)-1:
			shares[i] = 1
		}
	}
}

// pool gives [texts, poolings·width].
func pool(b *opkit.Builder, x, bias opkit.Value, width int, modes []pooling) opkit.Value {
	shares := b.Input(inputShares, attr.Float32, meta.Unknown, len(modes), meta.Unknown)
	sums := b.MatMul(shares, x)
	if slices.Contains(modes, poolMax) { // its shares are zeros, which leaves a gap
		largest := b.Max(b.Add(x, b.Reshape(bias, []int{0, 0, 1})), opkit.Attr("axis", []int{1}), opkit.Attr("keepdim", true))
		gaps := make([]float32, len(modes))
		for j := range modes {
			if modes[j] == poolMax {
				gaps[j] = 1
			}
		}
		sums = b.Add(sums, b.Multiply(largest, b.AssignValue([]int{len(modes), 1}, gaps)))
	}
	return b.Reshape(sums, []int{0, len(modes) * width})
}

// unitLength divides each row by its length, which is √width times its root mean square.
func unitLength(b *opkit.Builder, x opkit.Value, width int) opkit.Value {
	const shortest = 1e-12 // keeps a row of zeros as it is
	scale := b.Full([]int{width}, 1/math.Sqrt(float64(width)))
	return b.RMSNorm(x, scale, opkit.Attr("epsilon", shortest*shortest/float64(width)))
}
