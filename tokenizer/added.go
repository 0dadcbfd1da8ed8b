package tokenizer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/opkit/opkit/tokenizer/internal/aligned"
	"github.com/opkit/opkit/tokenizer/internal/chars"
	"github.com/opkit/opkit/tokenizer/internal/model"
	"github.com/opkit/opkit/tokenizer/internal/normalizer"
	"github.com/opkit/opkit/tokenizer/internal/trie"
)

// An addedToken is taken whole wherever it occurs in a text.
type addedToken struct {
	Content        string
	Special        bool
	Normalized     bool // it is looked for in the normalised text
	SingleWord     bool `json:"single_word"`
	LStrip, RStrip bool // it takes the white space on that side with it

	spelling string // Content, normalised if it is looked for so
}

type addedTokens struct {
	ids             map[string]int32
	byID            map[int32]addedToken
	special         map[string]bool
	raw, normalized *trie.Trie // nil if there are none
	longest         int        // in bytes
}

// readAdded gives each token its id in the model, or else the next one after
// those. Like the reference, it takes only their order from the file.
func readAdded(tokens []addedToken, m *model.Model, n *normalizer.Normalizer) (addedTokens, error) {
	a := addedTokens{ids: map[string]int32{}, byID: map[int32]addedToken{}, special: map[string]bool{}}
	next := int32(m.Count)
	for _, token := range tokens {
		if token.spelling = token.Content; token.Content == "" {
			continue
		}
		if len(token.Content) > model.MaxToken {
			return a, fmt.Errorf("one has more than %d bytes", model.MaxToken)
		}
		if token.Normalized {
			text, err := n.Apply(context.Background(), aligned.New(token.Content))
			if err != nil {
				return a, err
			}
			token.spelling = text.S
		}
		id, ok := a.ids[token.Content]
		if !ok {
			id, ok = m.IDs[token.Content]
		}
		if !ok {
			id, next = next, next+1
		}
		a.ids[token.Content], a.byID[id], a.longest = id, token, max(a.longest, len(token.spelling))
		if token.Special {
			a.special[token.Content] = true
		}
	}
	a.raw, a.normalized = a.index(false), a.index(true)
	return a, nil
}

func (a *addedTokens) index(normalized bool) *trie.Trie {
	ids := map[string]int32{}
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(a.byID))) { // of two that are spelled alike, the first wins
		if token := a.byID[id]; token.Normalized == normalized {
			ids[token.spelling] = id
		}
	}
	if len(ids) == 0 {
		return nil
	}
	return trie.New(ids)
}

// split finds the tokens of index in text, the leftmost and then the longest first. It
// gives those to found and what lies between them to between, leaving out what is empty.
func (a *addedTokens) split(text aligned.Text, index *trie.Trie, skipSpecial bool, between func(aligned.Text), found func(aligned.Text, int32)) {
	s, done := text.S, 0
	for at := 0; index != nil && at < len(s); {
		length, id := index.Longest(s[at:])
		start, end := at, at+length
		if at += max(length, 1); length == 0 {
			continue
		}
		token := a.byID[id]
		if skipSpecial && a.special[token.Content] || token.SingleWord && touchesWord(s[:start], s[end:]) {
			continue
		}
		if token.LStrip {
			start = done + len(strings.TrimRightFunc(s[done:max(done, start)], unicode.IsSpace))
		}
		if token.RStrip {
			end = len(s) - len(strings.TrimLeftFunc(s[max(done, end):], unicode.IsSpace))
		}
		if done < start {
			between(text.Slice(done, start))
		}
		if start < end {
			found(text.Slice(start, end), id)
		}
		done = end
	}
	if done == 0 && s != "" {
		between(text)
	} else if done < len(s) {
		between(text.Slice(done, len(s)))
	}
}

func touchesWord(before, after string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	first, _ := utf8.DecodeRuneInString(after)
	return chars.Word.Has(last) || chars.Word.Has(first)
}
