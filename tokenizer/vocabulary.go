package tokenizer

import "github.com/opkit/opkit/tokenizer/internal/model"

// ID looks up a token, spelled as in the vocabulary: "##ing", "Ġthe" or "▁the".
func (t *Tokenizer) ID(token string) (id int32, ok bool) {
	t = t.orEmpty()
	if id, ok = t.added.ids[token]; !ok {
		id, ok = t.model.IDs[token]
	}
	return id, ok
}

// Token is the inverse of ID, except that an added token that is normalised comes back in that form.
func (t *Tokenizer) Token(id int32) (token string, ok bool) {
	t = t.orEmpty()
	if added, ok := t.added.byID[id]; ok {
		return added.spelling, true
	}
	return t.model.Token(id)
}

// Size is one more than the highest id.
func (t *Tokenizer) Size() int { return t.orEmpty().size }

// UnknownID returns the id that stands for text outside the vocabulary, if there is one.
func (t *Tokenizer) UnknownID() (id int32, ok bool) {
	id = t.orEmpty().model.Unknown
	return id, id != model.None
}

// Decode returns the text of ids, without special tokens. It skips ids that no token
// has. Bytes that are not UTF-8, as when ids end inside a character, give U+FFFD.
func (t *Tokenizer) Decode(ids []int32) string { return t.orEmpty().decode(ids, false) }

// DecodeWithSpecialTokens is Decode with the special tokens left in.
func (t *Tokenizer) DecodeWithSpecialTokens(ids []int32) string { return t.orEmpty().decode(ids, true) }

func (t *Tokenizer) decode(ids []int32, special bool) string {
	tokens := make([]string, 0, len(ids))
	for _, id := range ids {
		if token, ok := t.Token(id); ok && (special || !t.added.special[token]) {
			tokens = append(tokens, token)
		}
	}
	return t.decoder.Join(tokens)
}
