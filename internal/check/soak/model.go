package soak

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// Model gives the sizes of a transformer encoder.
type Model struct{ Layers, Tokens, Heads, HeadWidth int }

// MiniLM has the sizes of all-MiniLM-L6-v2, on a paragraph.
var MiniLM = Model{Layers: 6, Tokens: 128, Heads: 12, HeadWidth: 32}

// NewModelLoad prepares runs of a Program with seeded weights. A run that misses the deadline fails.
func NewModelLoad(ctx context.Context, rt *opkit.Runtime, model Model, deadline time.Duration, pin string, seed uint64) (*Load, error) {
	e := encoder{Model: model, rt: rt, b: rt.NewBuilder(), random: rand.New(rand.NewPCG(seed, 0))}
	x := e.b.Input("x", attr.Float32, 1, model.Tokens, e.width())
	for range model.Layers {
		x = e.layer(x)
	}
	input := opkit.Input("x", e.tensor(1, 1, model.Tokens, e.width()))
	program, err := e.b.Build(ctx, x)
	if err = errors.Join(e.err, err); err != nil {
		return nil, err
	}
	run := func(ctx context.Context, more ...opkit.Arg) ([]*opkit.Tensor, error) {
		return program.Run(ctx, append(more, input)...)
	}
	return newLoad(ctx, rt, []job{{name: "a model", run: run, agrees: nearlyEqual}}, pin, deadline)
}

// encoder writes a Model.
type encoder struct {
	Model
	rt     *opkit.Runtime
	b      *opkit.Builder
	random *rand.Rand
	err    error
}

func (e *encoder) width() int { return e.Heads * e.HeadWidth }

func (e *encoder) layer(x opkit.Value) opkit.Value {
	b, width := e.b, e.width()
	heads := func() opkit.Value {
		return b.Reshape(e.linear(x, width, width), []int{1, e.Tokens, e.Heads, e.HeadWidth})
	}
	attended := b.Reshape(b.Attention(heads(), heads(), heads(), opkit.Value{}), []int{1, e.Tokens, width})
	x = e.normalise(b.Add(x, e.linear(attended, width, width)))
	return e.normalise(b.Add(x, e.linear(b.Gelu(e.linear(x, width, 4*width)), 4*width, width)))
}

func (e *encoder) linear(x opkit.Value, in, out int) opkit.Value {
	spread := 1 / math.Sqrt(float64(in))
	return e.b.Linear(x, e.b.Constant(e.tensor(spread, in, out)), e.b.Constant(e.tensor(spread, out)))
}

func (e *encoder) normalise(x opkit.Value) opkit.Value {
	return e.b.LayerNorm(x, opkit.Value{}, opkit.Value{}, opkit.Attr("begin_norm_axis", -1))
}

func (e *encoder) tensor(spread float64, dims ...int) *opkit.Tensor {
	values := make([]float32, meta.Product(dims))
	for i := range values {
		values[i] = float32(spread * e.random.NormFloat64())
	}
	t, err := opkit.FromSlice(e.rt, values, dims...)
	if err != nil {
		e.err = err
	}
	return t
}

// nearlyEqual compares normalised float32 values, which backends round differently.
func nearlyEqual(got, want []byte) bool {
	const tolerance = 1e-3
	at := func(data []byte, i int) float64 {
		return float64(math.Float32frombits(binary.NativeEndian.Uint32(data[i:])))
	}
	near := len(got) == len(want)
	for i := 0; near && i < len(want); i += 4 {
		near = math.Abs(at(got, i)-at(want, i)) <= tolerance
	}
	return near
}
