package tokenizer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
)

// Encode returns the tokens of a text, truncated, with special tokens, and padded. Each byte that is
// not UTF-8 counts as U+FFFD. It fails if ctx ends, or the settings cannot be met.
func (t *Tokenizer) Encode(ctx context.Context, text string) (Encoding, error) {
	return only(t.encode(ctx, []Pair{{First: text}}, false))
}

// EncodePair is Encode for two texts that a model reads together.
func (t *Tokenizer) EncodePair(ctx context.Context, first, second string) (Encoding, error) {
	return only(t.encode(ctx, []Pair{{first, second}}, true))
}

// EncodeBatch is Encode for several texts, which are padded together. It works on the caller's goroutine.
func (t *Tokenizer) EncodeBatch(ctx context.Context, texts []string) ([]Encoding, error) {
	inputs := make([]Pair, len(texts))
	for i, text := range texts {
		inputs[i].First = text
	}
	return t.encode(ctx, inputs, false)
}

// EncodePairs is EncodeBatch for pairs.
func (t *Tokenizer) EncodePairs(ctx context.Context, pairs []Pair) ([]Encoding, error) {
	return t.encode(ctx, pairs, true)
}

// SpecialTokenCount is how many tokens Encode, or else EncodePair, puts around the text.
func (t *Tokenizer) SpecialTokenCount(pair bool) int {
	if t == nil || t.noSpecial {
		return 0
	}
	return t.postProcessor.template(pair).specialCount()
}

func only(encodings []Encoding, err error) (Encoding, error) {
	if err != nil {
		return Encoding{}, err
	}
	return encodings[0], nil
}

func (t *Tokenizer) encode(ctx context.Context, inputs []Pair, pair bool) ([]Encoding, error) {
	if t.orEmpty().model == empty.model || ctx == nil {
		return nil, errors.New("tokenizer: encoding needs a context, and a Tokenizer from Load")
	}
	if err := cmp.Or(t.truncation.check(), t.padding.check()); err != nil {
		return nil, fmt.Errorf("tokenizer: %w", err)
	}
	r, encodings := t.newReader(ctx), make([]Encoding, len(inputs))
	for i, input := range inputs {
		var err error
		if encodings[i], err = r.encode(input, pair); err != nil {
			if len(inputs) > 1 {
				err = fmt.Errorf("text %d: %w", i, err)
			}
			return nil, err
		}
	}
	t.padding.apply(encodings)
	return encodings, nil
}

func (r *reader) encode(input Pair, pair bool) (Encoding, error) {
	firsts, seconds, err := r.readWindows(input, pair)
	if err != nil {
		return Encoding{}, err
	}
	e := r.assemble(input, pair, firsts[0], seconds[0])
	for i := range firsts { // in the reference's order, which has the first window of the first text last
		first := (i + 1) % len(firsts)
		for second := range seconds {
			if first > 0 || second > 0 {
				e.Overflow = append(e.Overflow, r.assemble(input, pair, firsts[first], seconds[second]))
			}
		}
	}
	return e, nil
}

// assemble fills in the template.
func (t *Tokenizer) assemble(input Pair, pair bool, first, second []token) Encoding {
	texts, tokens := [2]string{input.First, input.Second}, [2][]token{first, second}
	e := newEncoding(len(first) + len(second) + t.SpecialTokenCount(pair))
	for _, s := range t.postProcessor.template(pair) {
		if s.text == noText {
			if !t.noSpecial {
				e.addSpecial(s.id, s.typeID, 1)
			}
			continue
		}
		for i, token := range tokens[s.text] {
			span := Span{int(token.start), int(token.end)}
			for _, trim := range t.postProcessor.trims {
				span = trim.apply(span, token, texts[s.text], i == 0)
			}
			e.add(token.id, s.typeID, 1, 0, span, token.word, s.text)
		}
	}
	return e
}
