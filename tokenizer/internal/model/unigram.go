package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/opkit/opkit/tokenizer/internal/spec"
	"github.com/opkit/opkit/tokenizer/internal/trie"
)

// unknownPenalty is how far an unknown character scores below the rarest token.
const unknownPenalty = 10

type unigram struct {
	*Model
	tokens       *trie.Trie
	scores       []float64
	unknownScore float64
	bytes        byteTokens
}

// A path is the best way found to reach a place in a word: its score, and its last token.
type path struct {
	score    float64
	id, size int32
}

func (m *Model) readUnigram(c spec.Component) error {
	var raw json.RawMessage
	if err := cmp.Or(c.Field("vocab", &raw), c.Optional("unk_id", &m.Unknown)); err != nil {
		return err
	}
	var entries [][2]any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if err := decoder.Decode(&entries); err != nil {
		return fmt.Errorf(`"vocab": %w`, err)
	}
	if c.Has("unk_id") && (m.Unknown < 0 || int(m.Unknown) >= len(entries)) {
		return fmt.Errorf("unk_id is %d, but there are %d tokens", m.Unknown, len(entries))
	}
	m.IDs, m.Count, m.listed = make(map[string]int32, len(entries)), len(entries), make([]string, len(entries))
	u := &unigram{Model: m, scores: make([]float64, len(entries)), unknownScore: math.Inf(1)}
	for id, entry := range entries {
		token, isToken := entry[0].(string)
		score, isScore := entry[1].(json.Number)
		if !isToken || !isScore || len(token) > MaxToken {
			return fmt.Errorf("entry %d of the vocabulary is not a token of at most %d bytes and a score", id, MaxToken)
		}
		m.IDs[token], m.listed[id], u.scores[id] = int32(id), token, parseScore(score)
		u.unknownScore = min(u.unknownScore, u.scores[id]-unknownPenalty)
	}
	var err error
	u.bytes, err = m.readByteTokens(c)
	u.tokens, m.cut = trie.New(m.IDs), u.cut
	return err
}

// parseScore rounds twice, as the reference's JSON reader does: the digits, and then their quotient
// by a power of ten. The last bit decides between paths that would otherwise tie.
func parseScore(number json.Number) float64 {
	mantissa, power, _ := strings.Cut(strings.ToLower(string(number)), "e")
	mantissa, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits, err := strconv.ParseUint(whole+fraction, 10, 64)
	exponent, _ := strconv.Atoi(power)
	if exponent -= len(fraction); err != nil || exponent > 0 || exponent < -31 {
		score, _ := number.Float64()
		return score
	}
	score := float64(digits) / math.Pow10(-exponent)
	if negative {
		return -score
	}
	return score
}

// cut finds the tokens with the highest total score. Of paths that tie, the one whose last token is longest wins.
func (u *unigram) cut(ctx context.Context, w *Workspace, word string) error {
	w.paths = slices.Grow(w.paths[:0], len(word)+1)[:len(word)+1]
	paths, step := w.paths, 0
	clear(paths)
	for start, r := range word {
		if step++; step%pollEvery == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		extend := func(size int, id int32, score float64) {
			score += paths[start].score
			if best := &paths[start+size]; best.size == 0 || score > best.score {
				*best = path{score, id, int32(size)}
			}
		}
		known := false
		for size, id := range u.tokens.Prefixes(word[start:]) {
			extend(size, id, u.scores[id])
			known = known || size == utf8.RuneLen(r)
		}
		if !known {
			extend(utf8.RuneLen(r), u.Unknown, u.unknownScore)
		}
	}
	for end := len(word); end > 0; {
		id, start := paths[end].id, end-int(paths[end].size)
		for id == u.Unknown && start > 0 && paths[start].id == id {
			start -= int(paths[start].size)
		}
		u.addBackwards(w, Piece{id, start, end}, word[start:end])
		end = start
	}
	slices.Reverse(w.pieces)
	return nil
}

func (u *unigram) addBackwards(w *Workspace, piece Piece, text string) {
	if piece.ID == u.Unknown {
		if id, ok := u.IDs[text]; ok {
			piece.ID = id
		} else if u.bytes.canSpell(text) {
			for i := range len(text) {
				w.pieces = append(w.pieces, Piece{u.bytes[text[len(text)-1-i]], piece.Start, piece.End})
			}
			return
		}
	}
	w.pieces = append(w.pieces, piece)
}
