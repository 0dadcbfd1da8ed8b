// Package chars classifies characters as the reference does. Its parts take their
// tables from several editions of Unicode, none of which need be Go's.
package chars

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Each line is a name and its ranges, in hexadecimal. make_classes.py writes it.
//
//go:embed classes.txt
var classes string

// A Range is the characters from First to Last.
type Range struct{ First, Last rune }

// Ranges returns a class in order, or nil if there is none of that name. A single letter is a group of general categories.
func Ranges(name string) (ranges []Range) {
	for line := range strings.Lines(classes) {
		class, list, _ := strings.Cut(line, " ")
		if class != name && (len(class) != 2 || class[:1] != name) {
			continue
		}
		for field := range strings.FieldsSeq(list) {
			ends := strings.Split(field, "-")
			first, _ := strconv.ParseInt(ends[0], 16, 32)
			last, _ := strconv.ParseInt(ends[len(ends)-1], 16, 32)
			ranges = append(ranges, Range{rune(first), rune(last)})
		}
	}
	Sort(ranges)
	return ranges
}

// Sort orders ranges by their starts.
func Sort(ranges []Range) {
	slices.SortFunc(ranges, func(a, b Range) int { return int(a.First - b.First) })
}

// A Class is a set of characters. It is read when it is first used.
type Class struct {
	name   string
	once   sync.Once
	basic  []uint64 // a bit for each character of the Basic Multilingual Plane
	ranges []Range
}

// The classes that components ask about.
var (
	Letter      = &Class{name: "L"}
	Number      = &Class{name: "N"}
	Word        = &Class{name: "word"}    // of the Whitespace pre-tokenizer, and of single_word
	Numeric     = &Class{name: "numeric"} // of the Digits pre-tokenizer
	Punctuation = &Class{name: "punctuation"}
	Mark        = &Class{name: "mark"}
	BertNoise   = &Class{name: "bert-noise"}
	BertAccent  = &Class{name: "bert-accent"}
)

const basicPlane = 1 << 16

func (c *Class) read() {
	c.ranges, c.basic = Ranges(c.name), make([]uint64, basicPlane/64)
	for _, span := range c.ranges {
		for r := span.First; r <= min(span.Last, basicPlane-1); r++ {
			c.basic[r/64] |= 1 << (r % 64)
		}
	}
}

// Has reports whether r is in the class.
func (c *Class) Has(r rune) bool {
	c.once.Do(c.read)
	if r < basicPlane {
		return c.basic[r>>6]>>(r&63)&1 != 0
	}
	i, _ := slices.BinarySearchFunc(c.ranges, r, func(span Range, r rune) int { return int(span.Last - r) })
	return i < len(c.ranges) && c.ranges[i].First <= r
}

// IsIdeograph picks the characters that BERT takes as words by themselves. The gap before U+2B920 is the reference's.
func IsIdeograph(r rune) bool {
	within := func(first, last rune) bool { return first <= r && r <= last }
	return r >= 0x3400 && (r <= 0x4DBF || within(0x4E00, 0x9FFF) || within(0xF900, 0xFAFF) ||
		within(0x20000, 0x2A6DF) || within(0x2A700, 0x2B81F) || within(0x2B920, 0x2CEAF) || within(0x2F800, 0x2FA1F))
}

// ToLower is unicode.ToLower as of Unicode 17.
func ToLower(r rune) rune {
	switch {
	case r < utf8.RuneSelf:
	case r == 0xA7CB:
		return 0x264
	case r == 0xA7DC:
		return 0x19B
	case r == 0x1C89, r == 0xA7CC, r == 0xA7CE, r == 0xA7D2, r == 0xA7D4, r == 0xA7DA:
		return r + 1
	case 0x10D50 <= r && r <= 0x10D65:
		return r + 0x20
	case 0x16EA0 <= r && r <= 0x16EB8:
		return r + 0x1B
	}
	return unicode.ToLower(r)
}
