package model

import (
	"cmp"
	"context"
	"strings"
	"unicode/utf8"

	"github.com/opkit/opkit/tokenizer/internal/spec"
	"github.com/opkit/opkit/tokenizer/internal/trie"
)

type wordPiece struct {
	starts, continuations *trie.Trie
	longestWord           int // in characters
	unknown               int32
}

func (m *Model) readWordPiece(c spec.Component) error {
	prefix, longestWord := "##", 100
	err := cmp.Or(m.readVocabulary(c), c.Optional("continuing_subword_prefix", &prefix), c.Optional("max_input_chars_per_word", &longestWord))
	if err != nil {
		return err
	}
	continuations := map[string]int32{}
	for token, id := range m.IDs {
		if rest, ok := strings.CutPrefix(token, prefix); ok {
			continuations[rest] = id
		}
	}
	m.cut = wordPiece{trie.New(m.IDs), trie.New(continuations), longestWord, m.Unknown}.cut
	return nil
}

// cut covers word with the longest pieces that fit, from the left. A word that cannot be covered is one unknown token.
func (p wordPiece) cut(_ context.Context, w *Workspace, word string) error {
	covered := len(word) <= p.longestWord || utf8.RuneCountInString(word) <= p.longestWord
	for at, pieces := 0, p.starts; covered && at < len(word); pieces = p.continuations {
		length, id := pieces.Longest(word[at:])
		w.pieces = append(w.pieces, Piece{id, at, at + length})
		at, covered = at+length, length > 0
	}
	if !covered {
		w.pieces = append(w.pieces[:0], Piece{p.unknown, 0, len(word)})
	}
	return nil
}
