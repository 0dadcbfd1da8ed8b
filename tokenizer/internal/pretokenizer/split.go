package pretokenizer

import (
	"github.com/opkit/opkit/tokenizer/internal/aligned"
	"github.com/opkit/opkit/tokenizer/internal/pattern"
	"github.com/opkit/opkit/tokenizer/internal/spec"
)

// A behavior says what becomes of the delimiters that a text is split at.
type behavior int

const (
	isolated behavior = iota
	removed
	mergedWithPrevious
	mergedWithNext
	contiguous
)

func readBehavior(c spec.Component) (behavior, error) {
	name := "Isolated"
	if err := c.Optional("behavior", &name); err != nil {
		return 0, err
	}
	i, err := spec.Choice("behavior", name, "Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous")
	return behavior(i), err
}

// joins reports whether two neighbouring parts are one word, given which of them are delimiters.
func (b behavior) joins(left, right bool) bool {
	return b == mergedWithPrevious && !left && right || b == mergedWithNext && left && !right || b == contiguous && left == right
}

// split takes the matches as delimiters or, with invert, what lies between them.
func split(find pattern.Finder, b behavior, invert bool) step {
	return func(next Sink) Sink {
		s := &splitter{behavior: b, invert: invert, next: next}
		found := s.found
		return func(text aligned.Text) {
			s.text, s.start, s.end = text, 0, 0
			find(text.S, found)
			s.skipTo(len(text.S))
			s.flush()
		}
	}
}

type splitter struct {
	behavior behavior
	invert   bool
	next     Sink

	text       aligned.Text
	start, end int  // of the word so far
	delimiter  bool // whether its last part is one
}

func (s *splitter) found(start, end int) {
	s.skipTo(start)
	s.add(end, !s.invert)
}

func (s *splitter) skipTo(end int) {
	if s.end < end {
		s.add(end, s.invert)
	}
}

func (s *splitter) add(end int, delimiter bool) {
	if !s.behavior.joins(s.delimiter, delimiter) {
		s.flush()
	}
	s.end, s.delimiter = end, delimiter
}

func (s *splitter) flush() {
	if s.start < s.end && (s.behavior != removed || !s.delimiter) {
		s.next(s.text.Slice(s.start, s.end))
	}
	s.start = s.end
}
