package model

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/tokenizer/internal/spec"
)

type bpe struct {
	*Model
	merges         map[[2]int32]merge
	prefix, suffix string
	bytes          byteTokens
	// shortChars has the ids of the characters that byte-level vocabularies use.
	shortChars [0x180]int32

	hasUnknown, fuseUnknown, ignoreMerges bool
}

type merge struct{ rank, id int32 }

// A symbol is a token in a linked list. Its size is 0 once it has been merged into the one before.
type symbol struct {
	id, size       int32
	previous, next int32
}

func (m *Model) readBPE(c spec.Component) error {
	var dropout float64
	b := &bpe{Model: m, hasUnknown: c.Has("unk_token")}
	err := cmp.Or(m.readVocabulary(c), c.Optional("dropout", &dropout),
		c.Optional("continuing_subword_prefix", &b.prefix), c.Optional("end_of_word_suffix", &b.suffix),
		c.Optional("fuse_unk", &b.fuseUnknown), c.Optional("ignore_merges", &b.ignoreMerges))
	if err != nil {
		return err
	}
	if dropout != 0 {
		return spec.Lackingf("dropout, which makes the ids random,")
	}
	if len(b.prefix)+len(b.suffix) > MaxToken {
		return fmt.Errorf("its prefix and suffix have more than %d bytes", MaxToken)
	}
	for r := range b.shortChars {
		b.shortChars[r] = m.id(string(rune(r)))
	}
	m.cut = b.cut
	b.bytes, err = m.readByteTokens(c)
	return cmp.Or(err, b.readMerges(c))
}

// readPairs takes merges as pairs, or as strings with a space between the two tokens.
func readPairs(c spec.Component) (pairs [][]string, err error) {
	var raw json.RawMessage
	if err := c.Field("merges", &raw); err != nil {
		return nil, err
	}
	if strings.HasPrefix(strings.TrimSpace(string(raw[1:])), "[") {
		err = c.Field("merges", &pairs)
		return pairs, err
	}
	var lines []string
	err = c.Field("merges", &lines)
	for _, line := range lines {
		if !strings.HasPrefix(line, "#version") {
			pairs = append(pairs, strings.Split(line, " "))
		}
	}
	return pairs, err
}

func (b *bpe) readMerges(c spec.Component) error {
	pairs, err := readPairs(c)
	if err != nil {
		return err
	}
	b.merges = make(map[[2]int32]merge, len(pairs))
	for rank, pair := range pairs {
		if len(pair) != 2 || len(pair[1]) < len(b.prefix) {
			return fmt.Errorf("merge %d is not a pair of tokens", rank+1)
		}
		var ids [3]int32
		for i, token := range [...]string{pair[0], pair[1], pair[0] + pair[1][len(b.prefix):]} {
			if ids[i] = b.id(token); ids[i] == None {
				return fmt.Errorf("merge %d needs %s, which the vocabulary lacks", rank+1, modelfile.Quote(token))
			}
		}
		b.merges[[2]int32(ids[:2])] = merge{int32(rank), ids[2]}
	}
	return nil
}

func (b *bpe) cut(ctx context.Context, w *Workspace, word string) error {
	if b.ignoreMerges {
		if id, ok := b.IDs[word]; ok {
			w.pieces = append(w.pieces, Piece{id, 0, len(word)})
			return nil
		}
	}
	b.spell(w, word)
	if err := b.mergeAll(ctx, w); err != nil {
		return err
	}
	at := 0
	for _, s := range w.symbols {
		if s.size > 0 { // a prefix that is spelled in bytes takes at beyond the word
			w.pieces = append(w.pieces, Piece{s.id, min(at, len(word)-1), min(at+int(s.size), len(word))})
			at += int(s.size)
		}
	}
	return nil
}

// spell makes a symbol of each character. As in the reference, one that the vocabulary lacks is dropped if no
// unknown token is named, and an unknown token waits for the next character that is found.
func (b *bpe) spell(w *Workspace, word string) {
	w.symbols = slices.Grow(w.symbols[:0], utf8.RuneCountInString(word))
	add := func(id int32, size int) {
		if i := int32(len(w.symbols)); size > 0 {
			w.symbols = append(w.symbols, symbol{id, int32(size), i - 1, i + 1})
		}
	}
	unknown := 0
	for i, r := range word {
		size := utf8.RuneLen(r)
		token := word[i : i+size]
		if i > 0 && b.prefix != "" {
			token = b.prefix + token
		}
		if i+size == len(word) && b.suffix != "" {
			token += b.suffix
		}
		var id int32
		if len(token) == size && int(r) < len(b.shortChars) {
			id = b.shortChars[r]
		} else {
			id = b.id(token)
		}
		switch {
		case id != None:
			add(b.Unknown, unknown)
			add(id, size)
			unknown = 0
		case b.bytes.canSpell(token):
			for _, c := range []byte(token) {
				add(b.bytes[c], 1)
			}
		case b.hasUnknown && b.fuseUnknown:
			unknown += size
		case b.hasUnknown:
			add(b.Unknown, unknown)
			unknown = size
		}
	}
	add(b.Unknown, unknown)
}

// mergeAll makes the merge of lowest rank, the leftmost first, until none is left.
func (b *bpe) mergeAll(ctx context.Context, w *Workspace) error {
	symbols, end := w.symbols, int32(len(w.symbols))
	mergeAt := func(i int32) (m merge, ok bool) {
		if i >= 0 && symbols[i].size > 0 && symbols[i].next < end {
			m, ok = b.merges[[2]int32{symbols[i].id, symbols[symbols[i].next].id}]
		}
		return m, ok
	}
	offer := func(i int32) {
		if m, ok := mergeAt(i); ok {
			w.queue.push(candidate{uint64(m.rank)<<32 | uint64(i), m.id})
		}
	}
	w.queue = w.queue[:0]
	for i := range end {
		offer(i)
	}
	for step := 1; len(w.queue) > 0; step++ {
		if step%pollEvery == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		best := w.queue.pop()
		i := int32(uint32(best.order))
		if m, ok := mergeAt(i); !ok || m.id != best.id {
			continue // its symbols have changed since it was offered
		}
		left, right := &symbols[i], &symbols[symbols[i].next]
		left.id, left.size, left.next, right.size = best.id, left.size+right.size, right.next, 0
		if left.next < end {
			symbols[left.next].previous = i
		}
		offer(left.previous)
		offer(i)
	}
	return nil
}
