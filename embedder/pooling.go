package embedder

import (
	"math"
	"slices"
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
