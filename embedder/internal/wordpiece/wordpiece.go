// Package wordpiece is BERT's tokenizer. Its ids equal those of the reference,
// Hugging Face's tokenizers library.
package wordpiece

import (
	"iter"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Tokenizer turns text into token ids. It is safe for concurrent use.
type Tokenizer struct {
	normalizer normalizer
	// Added tokens are taken whole, either before the text is normalised or after.
	raw, normalized addedTokens

	starts, continuations map[string]int32 // the pieces of words
	longestWord           int              // in characters
	unknown, first, last  int32
	size                  int
}

// Size is one more than the highest id.
func (t *Tokenizer) Size() int { return t.size }

// Encode returns the ids of text between those of [CLS] and [SEP]. It drops the
// end of the text to return at most limit ids, which must be 2 or more.
func (t *Tokenizer) Encode(text string, limit int) []int32 {
	ids := []int32{t.first}
	for word, id := range t.words(text) {
		if id == notAdded {
			ids = t.appendPieces(ids, word)
		} else {
			ids = append(ids, id)
		}
		if len(ids) >= limit {
			break
		}
	}
	return append(ids[:min(len(ids), limit-1)], t.last)
}

// words yields each added token with its id, and each normalised word with notAdded.
func (t *Tokenizer) words(text string) iter.Seq2[string, int32] {
	return func(yield func(string, int32) bool) {
		t.raw.split(text, yield, func(text string) bool {
			return t.normalized.split(t.normalizer.apply(text), yield, func(text string) bool {
				return splitWords(text, func(word string) bool { return yield(word, notAdded) })
			})
		})
	}
}

// splitWords cuts text at spaces and around punctuation, until yield returns false.
func splitWords(text string, yield func(word string) bool) bool {
	start := 0
	for i, r := range text {
		space := unicode.IsSpace(r)
		if !space && !isPunctuation(r) {
			continue
		}
		end := i + utf8.RuneLen(r)
		if start < i && !yield(text[start:i]) || !space && !yield(text[i:end]) {
			return false
		}
		start = end
	}
	return start == len(text) || yield(text[start:])
}

// appendPieces covers word with the longest pieces that fit, from the left. A
// word that cannot be covered is one unknown token.
func (t *Tokenizer) appendPieces(ids []int32, word string) []int32 {
	if utf8.RuneCountInString(word) > t.longestWord {
		return append(ids, t.unknown)
	}
	before := len(ids)
	for pieces := t.starts; word != ""; pieces = t.continuations {
		id, length := longestPrefix(pieces, word)
		if length == 0 {
			return append(ids[:before], t.unknown)
		}
		ids, word = append(ids, id), word[length:]
	}
	return ids
}

func longestPrefix(pieces map[string]int32, word string) (id int32, length int) {
	for length = len(word); length > 0; length-- {
		if id, ok := pieces[word[:length]]; ok {
			return id, length
		}
	}
	return 0, 0
}

const notAdded = -1

type addedTokens struct {
	ids     map[string]int32
	pattern *regexp.Regexp // nil if there are none
}

func newAddedTokens(ids map[string]int32) (addedTokens, error) {
	var quoted []string
	for token := range ids {
		if token != "" {
			quoted = append(quoted, regexp.QuoteMeta(token))
		}
	}
	if len(quoted) == 0 {
		return addedTokens{}, nil
	}
	pattern, err := regexp.Compile(strings.Join(quoted, "|"))
	if err != nil {
		return addedTokens{}, err
	}
	pattern.Longest()
	return addedTokens{ids, pattern}, nil
}

// split hands the added tokens in text to token and what lies between them to
// other, until one of them returns false.
func (a addedTokens) split(text string, token func(string, int32) bool, other func(string) bool) bool {
	for a.pattern != nil {
		at := a.pattern.FindStringIndex(text)
		if at == nil {
			break
		}
		if found := text[at[0]:at[1]]; !other(text[:at[0]]) || !token(found, a.ids[found]) {
			return false
		}
		text = text[at[1]:]
	}
	return other(text)
}
