// Package embedder runs text encoders, such as BERT, from the folders that
// sentence-transformers and transformers save, or from their ONNX exports.
//
//	model, err := embedder.Load(ctx, rt, os.DirFS("all-MiniLM-L6-v2"))
//	defer model.Close()
//	vectors, err := model.Encode(ctx, []string{"A cat sleeps.", "Stocks fell."})
//
// A [Model] makes sentence embeddings. A [Classifier] labels texts, or scores
// them against a query. A [Tagger] finds spans, such as names. Each is safe for
// concurrent use, and gathers the short texts of concurrent callers into batches.
// docs/text.md lists the models and the settings that are supported.
package embedder

import (
	"context"
	"io/fs"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/modelfile"
)

// Errors of loading wrap one of these, an error of the file system, or an error of the Runtime.
var (
	// ErrInvalid means that the model's files are damaged or contradict each other.
	ErrInvalid = modelfile.ErrInvalid
	// ErrUnsupported means that the model needs something that this package lacks, or is not made for the task.
	ErrUnsupported = modelfile.ErrUnsupported
)

// Model is a tokenizer, an encoder and its pooling. It is safe for concurrent use.
type Model struct{ engine *engine }

// Load reads the model at the root of fsys into rt's memory. It takes
// model.safetensors if it implements the architecture, and otherwise model.onnx
// or onnx/model.onnx. It reads the weights last, so settings that it cannot
// follow are refused before that.
func Load(ctx context.Context, rt *opkit.Runtime, fsys fs.FS) (*Model, error) {
	return LoadWith(ctx, rt, fsys)
}

// LoadWith is Load with options.
func LoadWith(ctx context.Context, rt *opkit.Runtime, fsys fs.FS, options ...Option) (*Model, error) {
	e, err := loadEngine(ctx, rt, fsys, embedding, options)
	if err != nil {
		return nil, err
	}
	return &Model{e}, nil
}

func (m *Model) loaded() *engine {
	if m == nil {
		return nil
	}
	return m.engine
}

// Close waits for the batches that are running, and frees the weights. Calls that need another batch fail.
func (m *Model) Close() { m.loaded().close() }

// Dim is the length of an embedding.
func (m *Model) Dim() int {
	if m.loaded() == nil {
		return 0
	}
	return m.engine.network.width
}

// MaxTokens is the most tokens that the model reads of one text.
func (m *Model) MaxTokens() int {
	if m.loaded() == nil {
		return 0
	}
	return m.engine.maxTokens
}

// Tokenize returns the ids that the model sees for text, with special tokens such
// as [CLS] and [SEP]. The end of a text that has more than MaxTokens is dropped.
func (m *Model) Tokenize(text string) []int32 {
	if m.loaded() == nil {
		return nil
	}
	s, _ := m.engine.tokenize(context.Background(), text) // which never ends
	return s.ids
}

// Encode returns the embedding of each text, normalised if the model says so.
// Give it many texts at once if you have them: it groups them by length, and runs
// the groups concurrently.
func (m *Model) Encode(ctx context.Context, texts []string) ([][]float32, error) {
	e := m.loaded()
	return e.runTexts(ctx, texts, e.tokenize)
}

// EncodeTokens is Encode for texts that have been tokenized.
func (m *Model) EncodeTokens(ctx context.Context, texts [][]int32) ([][]float32, error) {
	return m.loaded().run(ctx, sequencesOf(texts))
}

// Profile runs texts as one batch, and returns the plan with the time of each op.
// The plan of an ONNX export leaves out the pooling.
func (m *Model) Profile(ctx context.Context, texts [][]int32) (opkit.Plan, error) {
	batch := sequencesOf(texts)
	if err := m.loaded().check(ctx, batch); err != nil {
		return opkit.Plan{}, err
	}
	return m.engine.network.profile(ctx, batch)
}

func sequencesOf(texts [][]int32) []sequence {
	sequences := make([]sequence, len(texts))
	for i, ids := range texts {
		sequences[i].ids = ids
	}
	return sequences
}
