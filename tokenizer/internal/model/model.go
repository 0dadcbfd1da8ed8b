// Package model is the "model" of a tokenizer.json, which cuts a word into tokens.
package model

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/tokenizer/internal/spec"
)

const (
	// None is the id of a token that the vocabulary lacks.
	None = -1
	// MaxID leaves room in an int32 for the added tokens.
	MaxID = 1 << 30
	// MaxToken is the most bytes in a token that is searched for, which bounds the work at each place in a text.
	MaxToken = 4096
	// pollEvery is how many steps of a long word pass between looks at the context.
	pollEvery = 1 << 14
)

// A Model is a vocabulary, and a way to cover words with it.
type Model struct {
	IDs map[string]int32
	// Count is the number of tokens, from which added tokens are numbered.
	Count   int
	Unknown int32

	listed []string         // the tokens by id, if the file lists them so
	tokens map[int32]string // or else

	cache *cache // nil where cutting costs no more than looking up
	cut   func(ctx context.Context, w *Workspace, word string) error
}

// A Piece is a token, and the bytes of a word that it covers.
type Piece struct {
	ID         int32
	Start, End int
}

// A Workspace is memory that one goroutine uses again for each word.
type Workspace struct {
	pieces  []Piece
	symbols []symbol
	queue   mergeQueue
	paths   []path
}

// Read reads a model.
func Read(data json.RawMessage) (*Model, error) {
	c, err := spec.Read(data)
	if err != nil {
		return nil, err
	}
	m := &Model{Unknown: None}
	switch c.Type {
	case "WordPiece":
		err = m.readWordPiece(c)
	case "BPE":
		m.cache, err = newCache(), m.readBPE(c)
	case "Unigram":
		m.cache, err = newCache(), m.readUnigram(c)
	case "WordLevel":
		err = m.readWordLevel(c)
	default:
		err = c.Unknown()
	}
	return m, c.Explain(err)
}

// Cut returns the tokens of a word that is not empty. They are valid until w is next used.
func (m *Model) Cut(ctx context.Context, w *Workspace, word string) ([]Piece, error) {
	w.pieces = w.pieces[:0]
	slot := m.cache.slot(word)
	if slot != nil && w.recall(slot, word) {
		return w.pieces, nil
	}
	if err := m.cut(ctx, w, word); err != nil {
		return nil, err
	}
	for _, piece := range w.pieces {
		if piece.ID == None {
			return nil, fmt.Errorf("%w: its vocabulary has no unknown token, which %s needs", modelfile.ErrInvalid, modelfile.Quote(word))
		}
	}
	if slot != nil {
		w.remember(slot, word)
	}
	return w.pieces, nil
}

// Token returns the token that has an id.
func (m *Model) Token(id int32) (token string, ok bool) {
	if 0 <= id && int(id) < len(m.listed) {
		return m.listed[id], true
	}
	token, ok = m.tokens[id]
	return token, ok
}

func (m *Model) id(token string) int32 {
	if id, ok := m.IDs[token]; ok {
		return id
	}
	return None
}

// readVocabulary reads the form that all but Unigram have.
func (m *Model) readVocabulary(c spec.Component) error {
	if err := c.Field("vocab", &m.IDs); err != nil {
		return err
	}
	m.tokens = make(map[int32]string, len(m.IDs))
	for token, id := range m.IDs {
		if id < 0 || id > MaxID {
			return fmt.Errorf("a token has the id %d; want 0 to %d", id, MaxID)
		}
		m.tokens[id] = max(m.tokens[id], token) // the same one each time, if two share an id
	}
	m.Count = len(m.IDs)
	var unknown *string
	err := c.Optional("unk_token", &unknown)
	if unknown != nil {
		m.Unknown = m.id(*unknown)
	}
	return err
}

func (m *Model) readWordLevel(c spec.Component) error {
	m.cut = func(_ context.Context, w *Workspace, word string) error {
		id, ok := m.IDs[word]
		if !ok {
			id = m.Unknown
		}
		w.pieces = append(w.pieces, Piece{id, 0, len(word)})
		return nil
	}
	return m.readVocabulary(c)
}

// byteTokens has the id of each byte's token, such as <0x0A>. It is nil without byte_fallback.
type byteTokens []int32

func (m *Model) readByteTokens(c spec.Component) (ids byteTokens, err error) {
	var fallback bool
	if err = c.Optional("byte_fallback", &fallback); fallback {
		for b := range 256 {
			ids = append(ids, m.id(fmt.Sprintf("<0x%02X>", b)))
		}
	}
	return ids, err
}

func (ids byteTokens) canSpell(text string) bool {
	for _, b := range []byte(text) {
		if ids == nil || ids[b] == None {
			return false
		}
	}
	return true
}
