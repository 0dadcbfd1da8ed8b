package main

import (
	"context"
	"errors"
	"math"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
)

const (
	tokens = 64
	heads  = 4
	width  = 256
	hidden = 4 * width
)

// buildLayer returns one layer of a transformer's encoder, with random weights.
func buildLayer(ctx context.Context, rt *opkit.Runtime) (*opkit.Program, error) {
	b := rt.NewBuilder()
	var failures error
	random := func(dims ...int) opkit.Value {
		t, err := rt.Gaussian(ctx, dims, opkit.Attr("std", 1/math.Sqrt(float64(dims[0]))))
		failures = errors.Join(failures, err)
		return b.Constant(t)
	}
	linear := func(x opkit.Value, in, out int) opkit.Value { return b.Linear(x, random(in, out), random(out)) }
	norm := func(x opkit.Value) opkit.Value { return b.LayerNorm(x, opkit.Value{}, opkit.Value{}) }

	x := b.Input("x", attr.Float32, tokens, width)
	byHead := func() opkit.Value { return b.Reshape(linear(x, width, width), []int{1, tokens, heads, width / heads}) }
	attended := b.Reshape(b.Attention(byHead(), byHead(), byHead(), opkit.Value{}), []int{tokens, width})
	x = norm(b.Add(x, linear(attended, width, width)))
	x = norm(b.Add(x, linear(b.Gelu(linear(x, width, hidden)), hidden, width)))
	if failures != nil {
		return nil, failures
	}
	return b.Build(ctx, x)
}
