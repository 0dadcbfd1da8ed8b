package embedder

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"github.com/opkit/opkit"
)

// Classifier is an encoder with a head for sequence classification, such as a
// sentiment model or a reranker. It is safe for concurrent use.
type Classifier struct{ engine *engine }

// A Class is a label, and how likely it is for a text.
type Class struct {
	Label string  `json:"label"`
	Score float32 `json:"score"`
}

// LoadClassifier is Load for a Classifier. A model with no such head gives ErrUnsupported.
func LoadClassifier(ctx context.Context, rt *opkit.Runtime, fsys fs.FS, options ...Option) (*Classifier, error) {
	e, err := loadEngine(ctx, rt, fsys, classification, options)
	if err != nil {
		return nil, err
	}
	return &Classifier{e}, nil
}

func (c *Classifier) loaded() *engine {
	if c == nil {
		return nil
	}
	return c.engine
}

// Close waits for the batches that are running, and frees the weights. Calls that need another batch fail.
func (c *Classifier) Close() { c.loaded().close() }

// Classify returns all the classes of each text, the most likely first. The end
// of a text that is too long for the model is not read.
//
// As in transformers' pipeline, the scores are the softmax of the logits; or their
// sigmoids, if the model has one label or is multi-label; or, for regression, the logits.
func (c *Classifier) Classify(ctx context.Context, texts []string) ([][]Class, error) {
	e := c.loaded()
	rows, err := e.runTexts(ctx, texts, e.tokenize)
	if err != nil {
		return nil, err
	}
	all := make([][]Class, len(rows))
	for i, logits := range rows {
		classes := make([]Class, len(logits))
		for id, score := range classScores(logits, e.problem) {
			classes[id] = Class{e.labels[id], score}
		}
		slices.SortStableFunc(classes, func(x, y Class) int { return cmp.Compare(y.Score, x.Score) })
		all[i] = classes
	}
	return all, nil
}

// Score returns a reranker's logit for the query paired with each text: the higher,
// the more relevant. A pair that is too long for the model loses tokens from the
// end of its longer part. A model with several labels gives ErrUnsupported.
func (c *Classifier) Score(ctx context.Context, query string, texts []string) ([]float32, error) {
	e := c.loaded()
	if e != nil && len(e.labels) != 1 {
		return nil, fmt.Errorf("%w: it classifies into %d labels; to score pairs, want a reranker with one", ErrUnsupported, len(e.labels))
	}
	rows, err := e.runTexts(ctx, texts, func(ctx context.Context, text string) (sequence, error) {
		encoding, err := e.tokenizer.EncodePair(ctx, query, text)
		return sequence{encoding.IDs, encoding.TypeIDs}, err
	})
	if err != nil {
		return nil, err
	}
	scores := make([]float32, len(rows))
	for i, logits := range rows {
		scores[i] = logits[0]
	}
	return scores, nil
}

func classScores(logits []float32, problem string) []float32 {
	switch {
	case problem == "regression":
	case problem == "multi_label_classification" || len(logits) == 1:
		for i, logit := range logits {
			logits[i] = float32(1 / (1 + math.Exp(-float64(logit))))
		}
	default:
		return softmax(logits)
	}
	return logits
}

func softmax(logits []float32) []float32 {
	largest, sum := slices.Max(logits), 0.0
	probabilities := make([]float32, len(logits))
	for i, logit := range logits {
		probabilities[i] = float32(math.Exp(float64(logit - largest)))
		sum += float64(probabilities[i])
	}
	for i := range probabilities {
		probabilities[i] /= float32(sum)
	}
	return probabilities
}
