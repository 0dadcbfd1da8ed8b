package tokenizer

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/opkit/opkit/tokenizer/internal/spec"
)

// Truncation says how to shorten an encoding. The zero value leaves it whole.
type Truncation struct {
	// MaxLength is the most tokens, special ones included. 0 is no limit.
	MaxLength int
	Strategy  Strategy
	// Side is the end that is cut off.
	Side Side
	// KeepOverflow puts what is cut off in Encoding.Overflow, in windows that overlap by Stride tokens.
	KeepOverflow bool
	Stride       int
}

// A Strategy says which text of a pair is shortened.
type Strategy int

// The strategies. With OnlyFirst and OnlySecond, encoding fails if that text is too short to give up enough.
const (
	LongestFirst Strategy = iota
	OnlyFirst
	OnlySecond
)

// maxOverflow bounds the tokens in one encoding's Overflow, which for a pair can grow as the product of two lengths.
const maxOverflow = 1 << 26

type savedTruncation struct {
	MaxLength           int `json:"max_length"`
	Strategy, Direction string
	Stride              int
}

func (s *savedTruncation) read() (Truncation, error) {
	if s == nil {
		return Truncation{}, nil
	}
	if s.MaxLength == 0 {
		return Truncation{}, spec.Lackingf("a max_length of 0")
	}
	strategy, badStrategy := spec.Choice("strategy", cmp.Or(s.Strategy, "LongestFirst"), "LongestFirst", "OnlyFirst", "OnlySecond")
	side, badSide := readSide(s.Direction)
	t := Truncation{MaxLength: s.MaxLength, Strategy: Strategy(strategy), Side: side, Stride: s.Stride}
	return t, cmp.Or(badStrategy, badSide, t.check())
}

func (t Truncation) check() error {
	if t.MaxLength < 0 || t.Stride < 0 || t.Strategy < LongestFirst || t.Strategy > OnlySecond || t.Side != Left && t.Side != Right {
		return fmt.Errorf("the truncation %+v has a field out of range", t)
	}
	return nil
}

// readWindows returns the windows over each text. The first is what truncation keeps.
func (r *reader) readWindows(input Pair, pair bool) (firsts, seconds [][]token, err error) {
	t, room, limit := r.truncation, all, all
	if special := r.SpecialTokenCount(pair); t.MaxLength > 0 {
		if room = t.MaxLength - special; room < 0 {
			return nil, nil, fmt.Errorf("tokenizer: MaxLength is %d, but the special tokens alone are %d", t.MaxLength, special)
		}
	}
	if t.Side == Right && !t.KeepOverflow && room < all {
		limit = room + 1
	}
	var first, second []token
	for ; ; limit *= 4 {
		if first, err = r.read(input.First, limit); err == nil && pair {
			second, err = r.read(input.Second, limit)
		}
		if err != nil {
			return nil, nil, err
		}
		if min(len(first), len(second)) < limit || room%2 == 0 || t.Strategy != LongestFirst {
			break // or else it matters which is longer, since that gets the odd token
		}
	}
	keepFirst, keepSecond, err := t.share(room, len(first), len(second), pair)
	if err != nil {
		return nil, nil, err
	}
	firsts, badFirst := t.windows(first, keepFirst)
	seconds, badSecond := t.windows(second, keepSecond)
	if count := int64(len(firsts)) * int64(len(seconds)); count > 1 && count > maxOverflow/int64(max(t.MaxLength, r.padding.Length, r.padding.MultipleOf)) {
		return nil, nil, fmt.Errorf("tokenizer: the overflow would have more than %d tokens", maxOverflow)
	}
	return firsts, seconds, cmp.Or(badFirst, badSecond)
}

// share says how many tokens each text keeps.
func (t Truncation) share(room, first, second int, pair bool) (keepFirst, keepSecond int, err error) {
	switch {
	case first+second <= room:
		return first, second, nil
	case room == 0:
		return 0, 0, nil
	case t.Strategy == LongestFirst && first > second:
		second = min(second, room/2)
		return room - second, second, nil
	case t.Strategy == LongestFirst:
		first = min(first, room/2)
		return first, room - first, nil
	case t.Strategy == OnlyFirst && second < room:
		return room - second, second, nil
	case t.Strategy == OnlySecond && !pair:
		return 0, 0, errors.New("tokenizer: the text is too long, and OnlySecond shortens only pairs")
	case t.Strategy == OnlySecond && first < room:
		return first, room - first, nil
	}
	return 0, 0, fmt.Errorf("tokenizer: the text that may not be shortened leaves the other no room in %d tokens", t.MaxLength)
}

func (t Truncation) windows(tokens []token, size int) (windows [][]token, err error) {
	if t.KeepOverflow && size < len(tokens) && size <= t.Stride {
		return nil, fmt.Errorf("tokenizer: Stride is %d, but a window has room for only %d tokens of the text", t.Stride, size)
	}
	for start := 0; ; start += size - t.Stride {
		end := min(start+size, len(tokens))
		if t.Side == Right {
			windows = append(windows, tokens[start:end])
		} else {
			windows = append(windows, tokens[len(tokens)-end:len(tokens)-start])
		}
		if end == len(tokens) || !t.KeepOverflow {
			return windows, nil
		}
	}
}
