package tokenizer

import (
	"context"
	"io/fs"
)

// Load reads the named tokenizer.json.
func Load(fsys fs.FS, name string) (*Tokenizer, error) { return nil, ErrUnsupported }

// LoadFile is Load for a path.
func LoadFile(path string) (*Tokenizer, error) { return nil, ErrUnsupported }

// LoadBytes is Load for a file's contents. It does not keep data.
func LoadBytes(data []byte) (*Tokenizer, error) { return nil, ErrUnsupported }

// Encode returns the tokens of a text, truncated, with special tokens, and padded.
func (t *Tokenizer) Encode(ctx context.Context, text string) (Encoding, error) {
	return Encoding{}, ErrUnsupported
}

// EncodePair is Encode for two texts that a model reads together.
func (t *Tokenizer) EncodePair(ctx context.Context, first, second string) (Encoding, error) {
	return Encoding{}, ErrUnsupported
}

// EncodeBatch is Encode for several texts, which are padded together.
func (t *Tokenizer) EncodeBatch(ctx context.Context, texts []string) ([]Encoding, error) {
	return nil, ErrUnsupported
}

// EncodePairs is EncodeBatch for pairs.
func (t *Tokenizer) EncodePairs(ctx context.Context, pairs []Pair) ([]Encoding, error) {
	return nil, ErrUnsupported
}

// Decode returns the text of ids, without special tokens.
func (t *Tokenizer) Decode(ids []int32) string { return "" }

// DecodeWithSpecialTokens is Decode with nothing left out.
func (t *Tokenizer) DecodeWithSpecialTokens(ids []int32) string { return "" }

// ID looks up a token, spelled as in the vocabulary.
func (t *Tokenizer) ID(token string) (id int32, ok bool) { return 0, false }

// Token is the inverse of ID.
func (t *Tokenizer) Token(id int32) (token string, ok bool) { return "", false }

// Size is one more than the highest id.
func (t *Tokenizer) Size() int { return 0 }

// UnknownID returns the id that stands for text outside the vocabulary, if there is one.
func (t *Tokenizer) UnknownID() (id int32, ok bool) { return 0, false }

// SpecialTokenCount is how many tokens Encode, or else EncodePair, puts around the text.
func (t *Tokenizer) SpecialTokenCount(pair bool) int { return 0 }
