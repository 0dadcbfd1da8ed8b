package embedder

import (
	"context"
	"fmt"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/tokenizer"
)

// A sequence is the tokens of one text, or of a pair.
type sequence struct {
	ids      []int32
	segments []int32 // the token types, or nil for zeros
}

// engine takes texts to a network's results, whatever the task. Its methods that
// can fail also refuse a nil engine, which is that of a nil or zero handle.
type engine struct {
	tokenizer *tokenizer.Tokenizer // truncates to maxTokens
	network   *network
	queue     *queue
	prompt    string   // goes before every text
	labels    []string // of a head
	problem   string   // the kind of classification

	maxTokens, vocabulary int
}

func (e *engine) close() {
	if e != nil {
		e.queue.close()
		e.network.close()
	}
}

func (e *engine) tokenize(ctx context.Context, text string) (sequence, error) {
	encoding, err := e.tokenizer.Encode(ctx, e.prompt+text)
	return sequence{encoding.IDs, encoding.TypeIDs}, err
}

func (e *engine) runTexts(ctx context.Context, texts []string, tokenize func(context.Context, string) (sequence, error)) ([][]float32, error) {
	if err := e.check(ctx, nil); err != nil {
		return nil, err
	}
	sequences := make([]sequence, len(texts))
	err := forEach(ctx, len(texts), e.queue.threads, func(ctx context.Context, i int) (err error) {
		sequences[i], err = tokenize(ctx, texts[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	return e.run(ctx, sequences)
}

// run returns the network's result for each sequence.
func (e *engine) run(ctx context.Context, sequences []sequence) ([][]float32, error) {
	if err := e.check(ctx, sequences); err != nil {
		return nil, err
	}
	return e.queue.run(ctx, sequences)
}

func (e *engine) check(ctx context.Context, sequences []sequence) error {
	switch {
	case e == nil:
		return fmt.Errorf("%w: the model is nil or zero; want one that was loaded", opkit.ErrInvalid)
	case ctx == nil:
		return fmt.Errorf("%w: the context is nil", opkit.ErrInvalid)
	}
	for i, s := range sequences {
		if err := e.checkTokens(i, s.ids); err != nil {
			return err
		}
	}
	return nil
}

func (e *engine) checkTokens(text int, ids []int32) error {
	if len(ids) == 0 || len(ids) > e.maxTokens {
		return fmt.Errorf("%w: text %d has %d tokens; want 1 to %d", opkit.ErrInvalid, text, len(ids), e.maxTokens)
	}
	for _, id := range ids {
		if id < 0 || int(id) >= e.vocabulary {
			return fmt.Errorf("%w: text %d has the token %d; want 0 to %d", opkit.ErrInvalid, text, id, e.vocabulary-1)
		}
	}
	return nil
}
