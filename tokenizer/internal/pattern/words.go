package pattern

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/opkit/opkit/tokenizer/internal/chars"
)

// This file spells out the expressions that most BPE vocabularies split with, which is many times faster than regexp.

const (
	gpt2Expression   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	llama3Expression = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	qwenExpression   = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

// GPT2 finds the words of the ByteLevel pre-tokenizer.
var GPT2 = words(gpt2Word)

var spelledOut = map[string]Finder{
	gpt2Expression:   GPT2,
	llama3Expression: words(func(text string) int { return llama3Word(text, 3) }),
	qwenExpression:   words(func(text string) int { return llama3Word(text, 1) }),
}

// words cuts a whole text into matches, given the length of the first.
func words(first func(text string) int) Finder {
	return func(text string, found func(start, end int)) {
		for start, end := 0, 0; start < len(text); start = end {
			end += first(text[start:])
			found(start, end)
		}
	}
}

type kind int

const (
	nothing kind = iota
	letter
	number
	space
	other
)

func kindAt(text string, i int) (kind, int) {
	switch r, size := utf8.DecodeRuneInString(text[i:]); {
	case size == 0:
		return nothing, 0
	case chars.Letter.Has(r):
		return letter, size
	case unicode.IsSpace(r):
		return space, size
	case chars.Number.Has(r):
		return number, size
	default:
		return other, size
	}
}

// runEnd returns the end of the characters of one kind from text[i] on, of which it takes at most limit.
func runEnd(text string, i int, want kind, limit int) int {
	for range limit {
		k, size := kindAt(text, i)
		if k != want {
			break
		}
		i += size
	}
	return i
}

// contraction returns the length of an ending such as 'll, or 0.
func contraction(text string, anyCase bool) int {
	if text[0] != '\'' {
		return 0
	}
	for _, ending := range []string{"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"} {
		if start := text[:min(len(text), len(ending))]; start == ending || anyCase && strings.EqualFold(start, ending) {
			return len(ending)
		}
	}
	if anyCase && strings.HasPrefix(text, "'ſ") {
		return len("'ſ")
	}
	return 0
}

// spaces is `\s+(?!\S)|\s+`, given the end of the white space: the last of it goes with the next word.
func spaces(text string, end int) int {
	if _, last := utf8.DecodeLastRuneInString(text[:end]); end < len(text) && end > last {
		return end - last
	}
	return end
}

func gpt2Word(text string) int {
	if length := contraction(text, false); length > 0 {
		return length
	}
	start := 0
	if text[0] == ' ' {
		start = 1
	}
	if k, size := kindAt(text, start); k != space && k != nothing {
		return runEnd(text, start+size, k, len(text))
	}
	return spaces(text, runEnd(text, 0, space, len(text)))
}

func llama3Word(text string, digits int) int {
	if length := contraction(text, true); length > 0 {
		return length
	}
	first, size := kindAt(text, 0)
	second, _ := kindAt(text, size)
	switch {
	case first == number:
		return runEnd(text, 0, number, digits)
	case first == letter, second == letter && text[0] != '\r' && text[0] != '\n':
		return runEnd(text, size, letter, len(text))
	case first == other, second == other && text[0] == ' ':
		return len(text) - len(strings.TrimLeft(text[runEnd(text, size, other, len(text)):], "\r\n"))
	}
	end := runEnd(text, 0, space, len(text))
	if i := strings.LastIndexAny(text[:end], "\r\n"); i >= 0 {
		return i + 1
	}
	return spaces(text, end)
}
