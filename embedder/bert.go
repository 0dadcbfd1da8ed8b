package embedder

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/embedder/internal/weights"
	"github.com/opkit/opkit/meta"
)

// The Program's inputs.
const (
	inputTokens    = "tokens"    // [texts, length]
	inputPositions = "positions" // [length]
	inputMask      = "mask"      // [texts, length]: 0 at a token, and -Inf at padding
	inputShares    = "shares"    // [texts, poolings, length]: see pooling.weigh
)

// bert writes an encoder, with its pooling, as a Program.
type bert struct {
	*opkit.Builder
	*config
	weights *weights.Reader
	prefix  string // of every weight's name, in a model that was saved with a head
}

func buildProgram(ctx context.Context, rt *opkit.Runtime, c *config, p *pipeline) (*opkit.Program, error) {
	file, err := weights.Open(ctx, rt, p.encoder)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	b := bert{Builder: rt.NewBuilder(), config: c, weights: file}
	if file.Has(c.Type + ".embeddings.word_embeddings.weight") {
		b.prefix = c.Type + "."
	}
	mask := b.Input(inputMask, attr.Float32, meta.Unknown, meta.Unknown)
	x := b.embed()
	for i := 0; i < c.Layers && file.Err() == nil; i++ {
		x = b.layer(x, mask, fmt.Sprintf("%s.%d.", c.names.layer, i))
	}
	x = b.pool(x, mask, p.poolings)
	if p.normalize {
		x = b.unitLength(x, c.Width*len(p.poolings))
	}
	return file.Build(b.Builder, x)
}

func (b *bert) weight(name string, dims ...int) opkit.Value {
	return b.weights.Constant(b.Builder, b.prefix+name, dims...)
}

func (b *bert) embed() opkit.Value {
	tokens := b.Input(inputTokens, attr.Int32, meta.Unknown, meta.Unknown)
	positions := b.Input(inputPositions, attr.Int32, meta.Unknown)
	places := b.Embedding(positions, b.weight("embeddings.position_embeddings.weight", b.Positions, b.Width))
	if b.Segments > 0 { // a text by itself is all in the first segment
		segments := b.weight("embeddings.token_type_embeddings.weight", b.Segments, b.Width)
		places = b.Add(places, b.Embedding(b.ZerosLike(positions), segments))
	}
	words := b.Embedding(tokens, b.weight("embeddings.word_embeddings.weight", b.Vocabulary, b.Width))
	return b.norm(b.Add(words, places), "embeddings.LayerNorm")
}

func (b *bert) layer(x, mask opkit.Value, at string) opkit.Value {
	heads := func(name string) opkit.Value {
		return b.Reshape(b.dense(x, at+name, b.Width, b.Width), []int{0, 0, b.Heads, b.Width / b.Heads})
	}
	seen := b.Attention(heads(b.names.query), heads(b.names.key), heads(b.names.value), b.Reshape(mask, []int{0, 1, 1, -1}))
	seen = b.dense(b.Reshape(seen, []int{0, 0, b.Width}), at+b.names.mix, b.Width, b.Width)
	x = b.norm(b.Add(x, seen), at+b.names.mixNorm)

	inner := activation(b.Activation)(b.Builder, b.dense(x, at+b.names.expand, b.Width, b.InnerWidth))
	return b.norm(b.Add(x, b.dense(inner, at+b.names.contract, b.InnerWidth, b.Width)), at+b.names.outNorm)
}

func (b *bert) dense(x opkit.Value, name string, in, out int) opkit.Value {
	return b.Linear(x, b.weight(name+".weight", out, in), b.weight(name+".bias", out), opkit.Attr("transpose_weight", true))
}

func (b *bert) norm(x opkit.Value, name string) opkit.Value {
	scale, bias := name+".weight", name+".bias"
	if b.weights.Has(b.prefix + name + ".gamma") { // as in the first checkpoints
		scale, bias = name+".gamma", name+".beta"
	}
	return b.LayerNorm(x, b.weight(scale, b.Width), b.weight(bias, b.Width),
		opkit.Attr("epsilon", b.Epsilon), opkit.Attr("begin_norm_axis", -1))
}

// activation returns nil for a name that it does not know.
func activation(name string) func(*opkit.Builder, opkit.Value, ...opkit.Arg) opkit.Value {
	switch name {
	case "gelu":
		return (*opkit.Builder).Gelu
	case "gelu_new", "gelu_pytorch_tanh":
		return func(b *opkit.Builder, x opkit.Value, _ ...opkit.Arg) opkit.Value {
			return b.Gelu(x, opkit.Attr("approximate", true))
		}
	case "relu":
		return (*opkit.Builder).Relu
	case "silu", "swish":
		return (*opkit.Builder).Silu
	}
	return nil
}

// pool gives [texts, poolings·width].
func (b *bert) pool(x, mask opkit.Value, modes []pooling) opkit.Value {
	shares := b.Input(inputShares, attr.Float32, meta.Unknown, len(modes), meta.Unknown)
	sums := b.MatMul(shares, x)
	if slices.Contains(modes, poolMax) { // its shares are zeros, which leaves a gap
		largest := b.Max(b.Add(x, b.Reshape(mask, []int{0, 0, 1})), opkit.Attr("axis", []int{1}), opkit.Attr("keepdim", true))
		gaps := make([]float32, len(modes))
		for j := range modes {
			if modes[j] == poolMax {
				gaps[j] = 1
			}
		}
		sums = b.Add(sums, b.Multiply(largest, b.AssignValue([]int{len(modes), 1}, gaps)))
	}
	return b.Reshape(sums, []int{0, len(modes) * b.Width})
}

// unitLength divides each row by its length, which is √width times its root mean square.
func (b *bert) unitLength(x opkit.Value, width int) opkit.Value {
	const shortest = 1e-12 // keeps a row of zeros as it is
	scale := b.Full([]int{width}, 1/math.Sqrt(float64(width)))
	return b.RMSNorm(x, scale, opkit.Attr("epsilon", shortest*shortest/float64(width)))
}
