package embedder

import (
	"fmt"
	"io/fs"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/embedder/internal/weights"
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/meta"
)

// bert writes an encoder, with its pooling or its head, as one Program.
type bert struct {
	*opkit.Builder
	*bertConfig
	weights *weights.Reader
	prefix  string // of the names of the encoder's weights
}

func (l *loader) loadSafetensors(fsys fs.FS, name string) (*network, error) {
	c, err := readBertConfig(l.pipeline.encoder, l.config)
	if err != nil {
		return nil, err
	}
	if err := c.checkClass(l.task); err != nil {
		return nil, err
	}
	if size := l.tokenizer.Listed; size > l.config.Vocabulary {
		return nil, modelfile.Invalidf(configFile, "vocab_size is %d, but the tokenizer has %d ids", l.config.Vocabulary, size)
	}
	file, err := weights.Open(l.ctx, l.rt, fsys, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	b := bert{Builder: l.rt.NewBuilder(), bertConfig: c, weights: file}
	if file.Has(c.family.prefix + "embeddings.word_embeddings.weight") {
		b.prefix = c.family.prefix
	}
	n := l.newNetwork()
	if l.task == embedding {
		n.width, err = l.pipeline.widthAfter(c.Width)
	} else if n.width, err = b.countLogits(l.task); err == nil {
		err = l.nameLabels(n.width)
	}
	if err != nil {
		return nil, err
	}
	bias := b.Input(inputBias, attr.Float32, meta.Unknown, meta.Unknown)
	x := b.embed()
	for i := 0; i < c.Layers && file.Err() == nil; i++ {
		x = b.layer(x, bias, fmt.Sprintf("%s%s.%d.", b.prefix, c.family.layer, i))
	}
	switch l.task {
	case embedding:
		x = l.pipeline.finish(b.Builder, x, bias, c.Width)
	case classification:
		first := b.Reshape(b.Slice(x, []int{1}, []int{0}, []int{1}), []int{0, c.Width})
		x = activations[c.family.poolerActivation](b.Builder, b.dense(first, c.family.pooler, c.Width, c.Width))
		x = b.dense(x, c.family.classifier, c.Width, n.width)
	case tagging:
		x = b.dense(x, tokenClassifier, c.Width, n.width)
	}
	if n.encoder, err = file.Build(b.Builder, x); err != nil {
		return nil, err
	}
	return n, nil
}

// tokenClassifier is the one dense layer of every family's head for tagging.
const tokenClassifier = "classifier"

func (b *bert) countLogits(t task) (int, error) {
	name := b.family.classifier + ".weight"
	if t == tagging {
		name = tokenClassifier + ".weight"
	}
	if !b.weights.Has(name) {
		return 0, fmt.Errorf("%w: it has no head to %s: its weights lack %s", ErrUnsupported, t.verb(), name)
	}
	shape := b.weights.Shape(name, 2)
	if b.weights.Err() == nil && (shape[0] == 0 || shape[1] != b.Width) {
		return 0, fmt.Errorf("%w: %s has the shape %v; want [labels %d]", ErrInvalid, name, shape, b.Width)
	}
	return shape[0], b.weights.Err()
}

func (b *bert) weight(name string, dims ...int) opkit.Value {
	return b.weights.Constant(b.Builder, name, dims...)
}

func (b *bert) embed() opkit.Value {
	lookUp := func(ids opkit.Value, table string, rows int) opkit.Value {
		return b.Embedding(ids, b.weight(b.prefix+"embeddings."+table+"_embeddings.weight", rows, b.Width))
	}
	input := func(name string) opkit.Value { return b.Input(name, attr.Int64, meta.Unknown, meta.Unknown) }
	positions := input(inputPositions)
	places := lookUp(positions, "position", b.general.Positions)
	if b.Segments > 1 && !b.general.offsetsPositions() {
		places = b.Add(places, lookUp(input(inputSegments), "token_type", b.Segments))
	} else if b.Segments > 0 { // RoBERTa has both texts of a pair in the first segment
		places = b.Add(places, lookUp(b.ZerosLike(positions), "token_type", b.Segments))
	}
	words := lookUp(input(inputTokens), "word", b.general.Vocabulary)
	return b.norm(b.Add(words, places), b.prefix+"embeddings.LayerNorm")
}

func (b *bert) layer(x, bias opkit.Value, at string) opkit.Value {
	names := b.family.layerNames
	heads := func(name string) opkit.Value {
		return b.Reshape(b.dense(x, at+name, b.Width, b.Width), []int{0, 0, b.Heads, b.Width / b.Heads})
	}
	seen := b.Attention(heads(names.query), heads(names.key), heads(names.value), b.Reshape(bias, []int{0, 1, 1, -1}))
	seen = b.dense(b.Reshape(seen, []int{0, 0, b.Width}), at+names.mix, b.Width, b.Width)
	x = b.norm(b.Add(x, seen), at+names.mixNorm)

	inner := activations[b.Activation](b.Builder, b.dense(x, at+names.expand, b.Width, b.InnerWidth))
	return b.norm(b.Add(x, b.dense(inner, at+names.contract, b.InnerWidth, b.Width)), at+names.outNorm)
}

func (b *bert) dense(x opkit.Value, name string, in, out int) opkit.Value {
	return linear(b.Builder, x, b.weight(name+".weight", out, in), b.weight(name+".bias", out))
}

// linear takes its weight as PyTorch keeps it, [out, in].
func linear(b *opkit.Builder, x, weight, bias opkit.Value) opkit.Value {
	return b.Linear(x, weight, bias, opkit.Attr("transpose_weight", true))
}

func (b *bert) norm(x opkit.Value, name string) opkit.Value {
	scale, bias := name+".weight", name+".bias"
	if b.weights.Has(name + ".gamma") { // as in the first checkpoints
		scale, bias = name+".gamma", name+".beta"
	}
	return b.LayerNorm(x, b.weight(scale, b.Width), b.weight(bias, b.Width),
		opkit.Attr("epsilon", b.Epsilon), opkit.Attr("begin_norm_axis", -1))
}
