// Package wordpiece is BERT's tokenizer. Its ids equal those of the reference,
// Hugging Face's transformers library.
package wordpiece

import (
	"context"
	"unicode"
	"unicode/utf8"
)

// chunkSize is about how many bytes of a text are normalised at a time.
const chunkSize = 1024

// Tokenizer turns text into token ids. It is safe for concurrent use.
type Tokenizer struct {
	normalizer normalizer
	// Added tokens are taken whole, either before the text is normalised or after.
	raw, normalized matcher

	starts, continuations map[string]int32 // the pieces of words
	longestWord           int              // in characters
	unknown, first, last  int32
	size, chunkSize       int
}

// Size is one more than the highest id that the files list. A special token that
// they only name has an id beyond it, for which a model may have no embedding.
func (t *Tokenizer) Size() int { return t.size }

// Encode returns the ids of text between those of [CLS] and [SEP]. It returns at
// most limit ids, which must be 2 or more, and reads little more of the text than
// those need. It fails only if ctx ends.
func (t *Tokenizer) Encode(ctx context.Context, text string, limit int) ([]int32, error) {
	e := encoder{Tokenizer: t, ids: []int32{t.first}}
	for text != "" && len(e.ids) < limit {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		before, id, after := t.raw.cut(text, nextBoundary(text, t.chunkSize))
		e.addNormalized(t.normalizer.apply(before), id != notAdded || after == "")
		if text = after; id != notAdded {
			e.ids = append(e.ids, id)
		}
	}
	return append(e.ids[:min(len(e.ids), limit-1)], t.last), nil
}

// An encoder takes a text in chunks, and holds back what the next chunk may continue.
type encoder struct {
	*Tokenizer
	ids       []int32
	unmatched string // may start an added token
	word      string // comes before unmatched
}

// addNormalized takes a chunk. It is complete if the next one does not continue it.
func (e *encoder) addNormalized(text string, complete bool) {
	e.unmatched += text
	for {
		end := len(e.unmatched)
		if !complete {
			end = runeStart(e.unmatched, max(0, end-e.normalized.longest))
		}
		before, id, after := e.normalized.cut(e.unmatched, end)
		e.addWords(before, complete || id != notAdded)
		if e.unmatched = after; id == notAdded {
			return
		}
		e.ids = append(e.ids, id)
	}
}

// addWords cuts text at spaces and around punctuation.
func (e *encoder) addWords(text string, complete bool) {
	text = e.word + text
	start := 0
	for i, r := range text {
		space := unicode.IsSpace(r)
		if !space && !isPunctuation(r) {
			continue
		}
		e.ids, start = e.appendPieces(e.ids, text[start:i]), i+utf8.RuneLen(r)
		if !space {
			e.ids = e.appendPieces(e.ids, text[i:start])
		}
	}
	switch e.word = text[start:]; {
	case complete:
		e.ids, e.word = e.appendPieces(e.ids, e.word), ""
	case len(e.word)/utf8.UTFMax > e.longestWord: // it is unknown, however it goes on
		e.word = e.word[:runeStart(e.word, (e.longestWord+1)*utf8.UTFMax)]
	}
}

// appendPieces covers word with the longest pieces that fit, from the left. A
// word that cannot be covered is one unknown token.
func (t *Tokenizer) appendPieces(ids []int32, word string) []int32 {
	if word != "" && utf8.RuneCountInString(word) > t.longestWord {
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
