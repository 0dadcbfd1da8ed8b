// Package tokenizer turns text into token ids and back, as a Hugging Face
// tokenizer.json describes.
//
//	t, err := tokenizer.LoadFile("roberta-base/tokenizer.json")
//	...
//	encoding, err := t.Encode(ctx, "Hello, world")
//	...
//	fmt.Println(encoding.IDs, t.Decode(encoding.IDs))
//
// It implements WordPiece, BPE, Unigram and WordLevel, and gives the ids of the
// reference, Python's tokenizers library. It needs no opkit Runtime.
// docs/tokenizer.md lists the components that are supported.
package tokenizer

import (
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/tokenizer/internal/decoder"
	"github.com/opkit/opkit/tokenizer/internal/model"
	"github.com/opkit/opkit/tokenizer/internal/normalizer"
	"github.com/opkit/opkit/tokenizer/internal/pretokenizer"
)

// Errors to test for with errors.Is. A missing file matches fs.ErrNotExist.
var (
	// ErrInvalid is a file that is damaged, contradicts itself, or passes a limit.
	ErrInvalid = modelfile.ErrInvalid
	// ErrUnsupported is a file with a component or a setting that is not implemented. The message names it.
	ErrUnsupported = modelfile.ErrUnsupported
)

// A Tokenizer comes from Load. It never changes, and is safe for concurrent use. The methods whose
// names start with With return a cheap copy that shares the vocabulary.
type Tokenizer struct {
	// The stages, in the order in which a text meets them.
	added         addedTokens
	normalizer    normalizer.Normalizer
	preTokenizer  pretokenizer.PreTokenizer
	model         *model.Model
	postProcessor postProcessor
	decoder       decoder.Decoder
	size          int

	truncation    Truncation
	padding       Padding
	noSpecial     bool
	specialAsText bool
}

var empty = &Tokenizer{model: &model.Model{Unknown: model.None}}

// orEmpty keeps a caller who overlooked Load's error from a panic.
func (t *Tokenizer) orEmpty() *Tokenizer {
	if t == nil || t.model == nil {
		return empty
	}
	return t
}

// Truncation returns how t shortens encodings. At first that is what the file says.
func (t *Tokenizer) Truncation() Truncation { return t.orEmpty().truncation }

// Padding returns how t pads encodings. At first that is what the file says.
func (t *Tokenizer) Padding() Padding { return t.orEmpty().padding }

// WithTruncation returns a tokenizer that shortens encodings as given.
func (t *Tokenizer) WithTruncation(truncation Truncation) *Tokenizer {
	changed := *t.orEmpty()
	changed.truncation = truncation
	return &changed
}

// WithPadding returns a tokenizer that pads encodings as given.
func (t *Tokenizer) WithPadding(padding Padding) *Tokenizer {
	changed := *t.orEmpty()
	changed.padding = padding
	return &changed
}

// WithoutSpecialTokens returns a tokenizer that puts no tokens such as [CLS] and
// [SEP] around a text. It is the reference's add_special_tokens=False.
func (t *Tokenizer) WithoutSpecialTokens() *Tokenizer {
	changed := *t.orEmpty()
	changed.noSpecial = true
	return &changed
}

// WithSpecialTokensAsText returns a tokenizer for which a "[SEP]" inside a text is
// ordinary characters. It is transformers' split_special_tokens=True.
func (t *Tokenizer) WithSpecialTokensAsText() *Tokenizer {
	changed := *t.orEmpty()
	changed.specialAsText = true
	return &changed
}
