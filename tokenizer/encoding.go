package tokenizer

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
