package normalizer

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"

	"github.com/opkit/opkit/tokenizer/internal/aligned"
)

// A form is one of Unicode's normal forms. Package norm supplies only the tables, since it cannot say where
// each character came from, breaks up long runs of marks, and knows characters that the reference does not.
type form struct{ whole, decomposed norm.Form }

var (
	nfc, nfkc = form{norm.NFC, norm.NFD}, form{norm.NFKC, norm.NFKD}
	nfd, nfkd = form{norm.NFD, norm.NFD}, form{norm.NFKD, norm.NFKD}
)

// unicode9 is the characters that the reference normalises.
var unicode9 = rangetable.Assigned("9.0.0")

// A char is an Edit with its canonical combining class.
type char struct {
	aligned.Edit
	class uint8
}

func (f form) apply(text aligned.Text) aligned.Text {
	if f.whole.QuickSpanString(text.S) == len(text.S) {
		return text
	}
	list := f.decompose(text.S)
	sortMarks(list)
	if f.whole != f.decomposed {
		list = compose(list)
	}
	edits := make([]aligned.Edit, len(list))
	for i, c := range list {
		edits[i] = c.Edit
	}
	return text.Apply(edits)
}

func (f form) decompose(text string) []char {
	list := make([]char, 0, utf8.RuneCountInString(text))
	var parts []byte
	for i, r := range text {
		if r < utf8.RuneSelf || !unicode.Is(unicode9, r) {
			list = append(list, char{Edit: aligned.Edit{Rune: r, Replaces: 1}})
			continue
		}
		parts = f.decomposed.AppendString(parts[:0], text[i:i+utf8.RuneLen(r)])
		first := len(list)
		for at, part := range string(parts) {
			list = append(list, char{aligned.Edit{Rune: part}, norm.NFD.Properties(parts[at:]).CCC()})
		}
		list[first].Replaces = 1
	}
	return list
}

func sortMarks(list []char) {
	for start := 0; start < len(list); start++ {
		end := start
		for end < len(list) && list[end].class != 0 {
			end++
		}
		if end-start > 1 {
			slices.SortStableFunc(list[start:end], func(a, b char) int { return int(a.class) - int(b.class) })
		}
		start = end
	}
}

func compose(list []char) []char {
	out, starter := list[:0], -1
	for _, c := range list {
		if last := len(out) - 1; starter >= 0 && (last == starter || out[last].class < c.class) {
			if r, ok := composePair(out[starter].Rune, c.Rune); ok {
				out[starter].Rune = r
				out[starter].Replaces += c.Replaces
				continue
			}
		}
		if c.class == 0 {
			starter = len(out)
		}
		out = append(out, c)
	}
	return out
}

func composePair(a, b rune) (rune, bool) {
	const firstMark = 0x300
	if b < firstMark || norm.NFC.PropertiesString(string(b)).BoundaryBefore() {
		return 0, false
	}
	both := norm.NFC.String(string(a) + string(b))
	r, size := utf8.DecodeRuneInString(both)
	return r, size == len(both) && unicode.Is(unicode9, r)
}
