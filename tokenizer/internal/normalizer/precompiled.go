package normalizer

import (
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/graphemes"

	"github.com/opkit/opkit/tokenizer/internal/aligned"
	"github.com/opkit/opkit/tokenizer/internal/spec"
)

// A charsMap is SentencePiece's table of replacements: a double-array trie, whose values are places in a list of strings.
type charsMap struct {
	units        []uint32
	replacements string // each ends in a zero byte
}

func readPrecompiled(c spec.Component) (step, error) {
	var data []byte
	if err := c.Field("precompiled_charsmap", &data); err != nil {
		return nil, err
	}
	damaged := errors.New("its precompiled_charsmap is damaged")
	if len(data) < 4 {
		return nil, damaged
	}
	count, data := binary.LittleEndian.Uint32(data)/4, data[4:]
	if count == 0 || int(count) > len(data)/4 || !utf8.Valid(data[4*count:]) {
		return nil, damaged
	}
	m := &charsMap{make([]uint32, count), string(data[4*count:])}
	for i := range m.units {
		m.units[i] = binary.LittleEndian.Uint32(data[4*i:])
	}
	for replacement := range strings.SplitSeq(m.replacements, "\x00") {
		if len(replacement) > maxContent {
			return nil, damaged
		}
	}
	return m.apply, nil
}

// lookUp returns the replacement for the shortest key that text starts with.
func (m *charsMap) lookUp(text string) (replacement string, ok bool) {
	const isValue, hasValue, wideOffset = 1 << 31, 1 << 8, 1 << 9
	offset := func(unit uint32) uint32 { return unit >> 10 << (unit & wideOffset >> 6) }
	at, size := offset(m.units[0]), uint32(len(m.units))
	for _, b := range []byte(text) {
		if at ^= uint32(b); b == 0 || at >= size || m.units[at]&(isValue|0xFF) != uint32(b) {
			break
		}
		unit := m.units[at]
		if at ^= offset(unit); unit&hasValue != 0 && at < size {
			replacement, _, _ = strings.Cut(m.replacements[min(int(m.units[at]&^isValue), len(m.replacements)):], "\x00")
			return replacement, true
		}
	}
	return "", false
}

// apply follows the reference where that differs from SentencePiece: a short grapheme
// cluster is replaced whole if any start of it is a key, and the rest go by characters.
func (m *charsMap) apply(text aligned.Text) aligned.Text {
	const longestCluster = 5
	var edits []aligned.Edit
	done := 0
	keepUntil := func(end int) {
		if edits == nil {
			edits = make([]aligned.Edit, 0, utf8.RuneCountInString(text.S))
		}
		for _, r := range text.S[done:end] {
			edits = append(edits, aligned.Edit{Rune: r, Replaces: 1})
		}
	}
	replace := func(start, end int) bool {
		replacement, ok := m.lookUp(text.S[start:end])
		if ok {
			keepUntil(start)
			edits, done = appendReplacement(edits, text.S[start:end], replacement), end
		}
		return ok
	}
	for clusters := graphemes.FromString(text.S); clusters.Next(); {
		cluster, start := clusters.Value(), clusters.Start()
		if len(cluster) <= longestCluster { // and if no start of it is a key, its first character is none
			if replace(start, clusters.End()) {
				continue
			}
		}
		for i, r := range cluster {
			if i > 0 || len(cluster) > longestCluster {
				replace(start+i, start+i+utf8.RuneLen(r))
			}
		}
	}
	if done == 0 {
		return text
	}
	keepUntil(len(text.S))
	return text.Apply(edits)
}

// appendReplacement pairs off the characters of old and its replacement. Old ones that are left over go to the
// last edit. At the start of a text there is none, so offsets then lag behind, as the reference's do.
func appendReplacement(edits []aligned.Edit, old, replacement string) []aligned.Edit {
	left := int32(utf8.RuneCountInString(old))
	for _, r := range replacement {
		edits = append(edits, aligned.Edit{Rune: r, Replaces: min(left, 1)})
		left = max(left-1, 0)
	}
	if len(edits) > 0 {
		edits[len(edits)-1].Replaces += left
	}
	return edits
}
