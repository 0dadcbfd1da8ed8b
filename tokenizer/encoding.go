package tokenizer

import (
	"cmp"

	"github.com/opkit/opkit/tokenizer/internal/spec"
)

// An Encoding is the tokens of a text or a pair. Each slice but Overflow has one element for each token.
type Encoding struct {
	IDs []int32
	// TypeIDs are a model's token_type_ids.
	TypeIDs []int32
	// AttentionMask is 0 for padding and 1 for the rest.
	AttentionMask []int32
	// SpecialTokensMask is 1 for padding and for the tokens that were put around
	// the texts. It is 0 for all that came from a text, even a "[MASK]" in it.
	SpecialTokensMask []int32
	// Offsets say where each token is in its text. They are empty for a token that came from none.
	Offsets []Span
	// WordIDs number the words of each text from 0. They are -1 for a token that came from none.
	WordIDs []int32
	// SequenceIDs are 0 for the first text, 1 for the second, and -1 for neither.
	SequenceIDs []int32
	// Overflow is further windows over what was cut off, if Truncation.KeepOverflow is set.
	Overflow []Encoding
}

// A Span is the bytes text[Start:End]. It never divides a character, so tokens
// that share one have spans that overlap.
type Span struct{ Start, End int }

// A Pair is two texts that a model reads together, such as a query and a passage.
type Pair struct{ First, Second string }

// A Side is the end of an encoding that is cut or padded.
type Side int

// The sides.
const (
	Right Side = iota
	Left
)

// newEncoding has room for size tokens. Its slices share one allocation, but not their capacity.
func newEncoding(size int) Encoding {
	memory := make([]int32, 6*size)
	part := func(i int) []int32 { return memory[i*size : i*size : (i+1)*size] }
	return Encoding{
		IDs: part(0), TypeIDs: part(1), AttentionMask: part(2), SpecialTokensMask: part(3),
		WordIDs: part(4), SequenceIDs: part(5), Offsets: make([]Span, 0, size),
	}
}

func (e *Encoding) add(id, typeID, attention, special int32, span Span, word, sequence int32) {
	e.IDs = append(e.IDs, id)
	e.TypeIDs = append(e.TypeIDs, typeID)
	e.AttentionMask = append(e.AttentionMask, attention)
	e.SpecialTokensMask = append(e.SpecialTokensMask, special)
	e.Offsets = append(e.Offsets, span)
	e.WordIDs = append(e.WordIDs, word)
	e.SequenceIDs = append(e.SequenceIDs, sequence)
}

func (e *Encoding) addSpecial(id, typeID, attention int32) {
	e.add(id, typeID, attention, 1, Span{}, -1, noText)
}

func readSide(direction string) (Side, error) {
	side, err := spec.Choice("direction", cmp.Or(direction, "Right"), "Right", "Left")
	return Side(side), err
}
