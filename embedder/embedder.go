// Package embedder turns texts into sentence embeddings, with a BERT model in
// the form that sentence-transformers or transformers saves.
//
//	model, err := embedder.Load(ctx, rt, os.DirFS("all-MiniLM-L6-v2"))
//	defer model.Close()
//	vectors, err := model.Encode(ctx, []string{"A cat sleeps.", "Stocks fell."})
package embedder

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/embedder/internal/tokenizerfiles"
	"github.com/opkit/opkit/internal/format/modelfile"
)

// Errors of Load wrap one of these, an error of the file system, or an error of the Runtime.
var (
	// ErrInvalid means that the model's files are damaged or contradict each other.
	ErrInvalid = modelfile.ErrInvalid
	// ErrUnsupported means that the model needs something that this package lacks.
	ErrUnsupported = modelfile.ErrUnsupported
)

// Model is a tokenizer, an encoder and its pooling. It is safe for concurrent use.
type Model struct {
	rt        *opkit.Runtime
	program   *opkit.Program
	tokenizer *tokenizerfiles.Tokenizer
	poolings  []pooling
	prompt    string

	dim, maxTokens, vocabulary int
}

// Load reads the model at the root of fsys into rt's memory. It reads the
// weights last, so a model that it cannot run is refused before that.
func Load(ctx context.Context, rt *opkit.Runtime, fsys fs.FS) (*Model, error) {
	if ctx == nil || rt == nil || fsys == nil {
		return nil, fmt.Errorf("%w: Load needs a context, a Runtime and a file system, and one is nil", opkit.ErrInvalid)
	}
	p, err := readPipeline(fsys)
	if err != nil {
		return nil, err
	}
	c, err := readConfig(p.encoder)
	if err != nil {
		return nil, err
	}
	tokenizer, err := tokenizerfiles.Load(p.encoder, tokenizerfiles.Options{Class: c.Tokenizer, Lowercase: p.Lowercase})
	if err != nil {
		return nil, err
	}
	m := &Model{
		rt: rt, tokenizer: tokenizer, poolings: p.poolings, prompt: p.prompt,
		dim: c.Width * len(p.poolings), vocabulary: c.Vocabulary,
		maxTokens: min(cmp.Or(p.MaxTokens, tokenizer.MaxLength, c.Positions), c.Positions),
	}
	if m.maxTokens < 2 {
		return nil, fmt.Errorf("%w: it limits a text to %d tokens; want at least 2", ErrInvalid, m.maxTokens)
	}
	if tokenizer.Listed > c.Vocabulary {
		return nil, modelfile.Invalidf(configFile, "vocab_size is %d, but the tokenizer has %d ids", c.Vocabulary, tokenizer.Listed)
	}
	if m.program, err = buildProgram(ctx, rt, c, p); err != nil {
		return nil, err
	}
	return m, nil
}

// Close waits for the batches that are running, and frees the weights.
func (m *Model) Close() {
	if m != nil {
		m.program.Close()
	}
}

// Dim is the length of an embedding.
func (m *Model) Dim() int {
	if m == nil {
		return 0
	}
	return m.dim
}

// MaxTokens is the most tokens that the model reads of one text.
func (m *Model) MaxTokens() int {
	if m == nil {
		return 0
	}
	return m.maxTokens
}

// Tokenize returns the ids that the model sees for text, from [CLS] to [SEP].
// The end of a text that has more than MaxTokens is dropped.
func (m *Model) Tokenize(text string) []int32 {
	if m == nil || m.tokenizer == nil {
		return nil
	}
	ids, _ := m.tokenize(context.Background(), text) // which never ends
	return ids
}

func (m *Model) tokenize(ctx context.Context, text string) ([]int32, error) {
	truncation := m.tokenizer.Truncation()
	truncation.MaxLength = m.maxTokens
	encoding, err := m.tokenizer.WithTruncation(truncation).Encode(ctx, m.prompt+text)
	return encoding.IDs, err
}

// Encode returns the embedding of each text, normalised if the model says so.
// Give it many texts at once: it groups them by length, and runs the groups
// concurrently.
func (m *Model) Encode(ctx context.Context, texts []string) ([][]float32, error) {
	if err := m.check(ctx, nil); err != nil {
		return nil, err
	}
	tokens := make([][]int32, len(texts))
	err := forEach(ctx, len(texts), m.rt.Threads(), func(ctx context.Context, i int) (err error) {
		tokens[i], err = m.tokenize(ctx, texts[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	return m.EncodeTokens(ctx, tokens)
}

// EncodeTokens is Encode for texts that have been tokenized.
func (m *Model) EncodeTokens(ctx context.Context, texts [][]int32) ([][]float32, error) {
	if err := m.check(ctx, texts); err != nil {
		return nil, err
	}
	vectors, batches := make([][]float32, len(texts)), groupByLength(texts)
	err := forEach(ctx, len(batches), m.rt.Threads(), func(ctx context.Context, i int) error {
		return m.run(ctx, texts, batches[i], vectors)
	})
	if err != nil {
		return nil, err
	}
	return vectors, nil
}

// Profile runs texts as one batch, and returns the plan with the time of each op.
func (m *Model) Profile(ctx context.Context, texts [][]int32) (plan opkit.Plan, err error) {
	if err := m.check(ctx, texts); err != nil {
		return plan, err
	}
	err = m.withInputs(texts, func(inputs []opkit.Arg) error {
		plan, err = m.program.Profile(ctx, inputs...)
		return err
	})
	return plan, err
}

func (m *Model) check(ctx context.Context, texts [][]int32) error {
	switch {
	case m == nil || m.program == nil:
		return fmt.Errorf("%w: the Model is nil or zero; want one from Load", opkit.ErrInvalid)
	case ctx == nil:
		return fmt.Errorf("%w: the context is nil", opkit.ErrInvalid)
	}
	for i, ids := range texts {
		if len(ids) == 0 || len(ids) > m.maxTokens {
			return fmt.Errorf("%w: text %d has %d tokens; want 1 to %d", opkit.ErrInvalid, i, len(ids), m.maxTokens)
		}
		for _, id := range ids {
			if id < 0 || int(id) >= m.vocabulary {
				return fmt.Errorf("%w: text %d has the token %d; want 0 to %d", opkit.ErrInvalid, i, id, m.vocabulary-1)
			}
		}
	}
	return nil
}
