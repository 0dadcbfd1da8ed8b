package tokenizer

import (
	"context"
	"fmt"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/opkit/opkit/tokenizer/internal/aligned"
	"github.com/opkit/opkit/tokenizer/internal/model"
)

const (
	// maxText is the most bytes that are read of one text.
	maxText = 64 << 20
	// all is the limit for reading a whole text.
	all = math.MaxInt
	// pollEvery is how many words pass between looks at the context.
	pollEvery = 256
)

// A token is a token of one text, before truncation and post-processing.
type token struct {
	id, word, start, end int32
	// The spaces at its two ends, in characters. They are counted only if offsets are trimmed.
	leading, trailing int32
}

// A reader turns texts into tokens, on one goroutine.
type reader struct {
	*Tokenizer
	ctx       context.Context
	workspace model.Workspace
	cutWords  func(aligned.Text)

	text   string
	tokens []token
	words  int32
	err    error
	// Once there are limit tokens, later words are only counted, as witnesses that the cut at the end of text is far away.
	limit, witnesses int
}

func (t *Tokenizer) newReader(ctx context.Context) *reader {
	r := &reader{Tokenizer: t, ctx: ctx}
	r.cutWords = t.preTokenizer.Into(r.addWord)
	return r
}

// read returns the first limit tokens of text. It tries ever longer starts of a long
// text, until one has those tokens so far from its end that the rest cannot change them.
func (r *reader) read(text string, limit int) ([]token, error) {
	const bytesPerToken, slack, growth = 8, 1024, 4
	size := len(text)
	if limit < len(text)/bytesPerToken && !r.normalizer.LooksFar && !r.preTokenizer.LooksFar {
		size = limit*bytesPerToken + slack
	}
	for ; size < min(len(text)/2, maxText); size *= growth {
		if r.readAll(text[:size], limit); r.err != nil || r.settled() {
			return r.tokens, r.err
		}
	}
	if len(text) > maxText {
		return nil, fmt.Errorf("tokenizer: the text has %d bytes, and at most %d MiB can be read", len(text), maxText>>20)
	}
	r.readAll(text, limit)
	return r.tokens, r.err
}

// settled reports whether the tokens are out of reach of the text's end. That can change an added token that
// it cuts through, the white space before that, and a word or two more.
func (r *reader) settled() bool { return r.witnesses > r.added.longest+4 }

func (r *reader) stopped() bool { return r.err != nil || r.settled() }

func (r *reader) readAll(text string, limit int) {
	r.text, r.limit, r.words, r.witnesses = text, limit, 0, 0
	r.tokens = make([]token, 0, min(len(text)/3+4, limit))
	if r.err = r.ctx.Err(); r.err == nil {
		r.added.split(aligned.New(text), r.added.raw, r.specialAsText, r.addRaw, r.addWhole)
	}
}

func (r *reader) addRaw(text aligned.Text) {
	if r.stopped() {
		return
	}
	if text, r.err = r.normalizer.Apply(r.ctx, text); r.err == nil {
		r.added.split(text, r.added.normalized, r.specialAsText, r.cutWords, r.addWhole)
	}
}

// wants starts the next word, and reports whether its tokens are needed.
func (r *reader) wants(word aligned.Text) bool {
	if r.stopped() {
		return false
	}
	if r.words++; r.words%pollEvery == 0 {
		r.err = r.ctx.Err()
	}
	if len(r.tokens) < r.limit {
		return r.err == nil
	}
	start, end := word.Original(0, len(word.S))
	if int(end) < len(r.text)-r.added.longest-utf8.UTFMax && strings.ContainsFunc(r.text[start:end], neverBecomesSpace) {
		r.witnesses++
	}
	return false
}

func neverBecomesSpace(r rune) bool {
	return unicode.In(r, unicode.L, unicode.N, unicode.P, unicode.S) && r != '▁' && r != utf8.RuneError
}

// addWhole takes an added token.
func (r *reader) addWhole(word aligned.Text, id int32) {
	if r.wants(word) {
		r.addToken(word, model.Piece{ID: id, End: len(word.S)}, word.S)
	}
}

func (r *reader) addWord(word aligned.Text) {
	if !r.wants(word) {
		return
	}
	var pieces []model.Piece
	pieces, r.err = r.model.Cut(r.ctx, &r.workspace, word.S)
	for _, piece := range pieces[:min(len(pieces), r.limit-len(r.tokens))] {
		var spelling string
		if r.postProcessor.trims != nil {
			spelling, _ = r.model.Token(piece.ID)
		}
		r.addToken(word, piece, spelling)
	}
}

func (r *reader) addToken(word aligned.Text, piece model.Piece, spelling string) {
	t := token{id: piece.ID, word: r.words - 1}
	t.start, t.end = word.Original(piece.Start, piece.End)
	if r.postProcessor.trims != nil {
		t.leading, t.trailing = countSpaces(spelling)
	}
	r.tokens = append(r.tokens, t)
}
