package embedder

import (
	"context"
	"io/fs"
	"slices"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/tokenizer"
)

// Tagger is an encoder with a head for token classification, such as a model of
// named entities. It is safe for concurrent use.
type Tagger struct{ engine *engine }

// A Span is the bytes text[Start:End], with their label.
type Span struct {
	Label string  `json:"label"` // without its B- or I-
	Score float32 `json:"score"` // the mean of its tokens' probabilities
	Start int     `json:"start"`
	End   int     `json:"end"`
}

// LoadTagger is Load for a Tagger. A model with no such head gives ErrUnsupported.
func LoadTagger(ctx context.Context, rt *opkit.Runtime, fsys fs.FS, options ...Option) (*Tagger, error) {
	e, err := loadEngine(ctx, rt, fsys, tagging, options)
	if err != nil {
		return nil, err
	}
	overlap := (e.maxTokens - e.tokenizer.SpecialTokenCount(false)) / 4
	e.tokenizer = e.tokenizer.WithTruncation(tokenizer.Truncation{MaxLength: e.maxTokens, KeepOverflow: true, Stride: overlap})
	return &Tagger{e}, nil
}

func (t *Tagger) loaded() *engine {
	if t == nil {
		return nil
	}
	return t.engine
}

// Close waits for the batches that are running, and frees the weights. Calls that need another batch fail.
func (t *Tagger) Close() { t.loaded().close() }

// Tag returns the spans of each text in order, or an empty slice for a text with none.
// It groups tokens as transformers' "simple" strategy does: neighbours with one
// label join, a B- label starts a new span, and spans labelled O are left out.
//
// All of a text is read. One that is too long for the model is run in windows that
// overlap by a quarter, and a token takes its label from the one that gives it more context.
func (t *Tagger) Tag(ctx context.Context, texts []string) ([][]Span, error) {
	e := t.loaded()
	if err := e.check(ctx, nil); err != nil {
		return nil, err
	}
	windows := make([][]window, len(texts))
	err := forEach(ctx, len(texts), e.queue.threads, func(ctx context.Context, i int) (err error) {
		windows[i], err = t.cutWindows(ctx, i, texts[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	var sequences []sequence
	for _, w := range slices.Concat(windows...) {
		sequences = append(sequences, w.sequence)
	}
	logits, err := e.queue.run(ctx, sequences)
	if err != nil {
		return nil, err
	}
	spans := make([][]Span, len(texts))
	for i := range texts {
		var tokens []Span
		for _, w := range windows[i] {
			tokens, logits = w.appendTokens(tokens, logits[0], e.labels), logits[1:]
		}
		spans[i] = groupTokens(tokens)
	}
	return spans, nil
}

// A window is a part of a text that the model reads at once.
type window struct {
	sequence
	offsets []tokenizer.Span
	owned   []int // the tokens that take their labels from this window
}

func (t *Tagger) cutWindows(ctx context.Context, index int, text string) (windows []window, err error) {
	first, err := t.engine.tokenizer.Encode(ctx, text)
	if err != nil {
		return nil, err
	}
	overlap := t.engine.tokenizer.Truncation().Stride
	for i, encoding := range slices.Insert(first.Overflow, 0, first) {
		w := window{sequence: sequence{encoding.IDs, encoding.TypeIDs}, offsets: encoding.Offsets}
		for token, special := range encoding.SpecialTokensMask {
			if special == 0 {
				w.owned = append(w.owned, token)
			}
		}
		if len(w.owned) == 0 {
			continue
		}
		if i < len(first.Overflow) {
			w.owned = w.owned[:len(w.owned)-(overlap-overlap/2)]
		}
		if i > 0 {
			w.owned = w.owned[overlap/2:]
		}
		if err := t.engine.checkTokens(index, w.ids); err != nil {
			return nil, err
		}
		windows = append(windows, w)
	}
	return windows, nil
}

// appendTokens adds a Span for each token that the window owns, with its likeliest label.
func (w window) appendTokens(tokens []Span, logits []float32, labels []string) []Span {
	for _, token := range w.owned {
		probabilities, best := softmax(logits[token*len(labels):][:len(labels)]), 0
		for id, probability := range probabilities {
			if probability > probabilities[best] {
				best = id
			}
		}
		tokens = append(tokens, Span{labels[best], probabilities[best], w.offsets[token].Start, w.offsets[token].End})
	}
	return tokens
}

func groupTokens(tokens []Span) []Span {
	spans := []Span{}
	for len(tokens) > 0 {
		first, count, sum := tokens[0], 1, float64(tokens[0].Score)
		for ; count < len(tokens) && continues(first.Label, tokens[count].Label); count++ {
			sum += float64(tokens[count].Score)
		}
		label := first.Label[strings.IndexByte(first.Label, '-')+1:] // whatever the prefix, as in transformers
		if label != "O" {
			spans = append(spans, Span{label, float32(sum / float64(count)), first.Start, max(tokens[count-1].End, first.Start)})
		}
		tokens = tokens[count:]
	}
	return spans
}

// continues reports whether a token with the label next belongs to the span that began with first.
func continues(first, next string) bool {
	entity, begins := strings.CutPrefix(first, "B-")
	if !begins {
		entity = strings.TrimPrefix(first, "I-")
	}
	return !strings.HasPrefix(next, "B-") && strings.TrimPrefix(next, "I-") == entity
}
