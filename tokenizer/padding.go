package tokenizer

// Padding says how to lengthen encodings. The zero value adds nothing.
type Padding struct {
	// Length is the fewest tokens that an encoding has.
	Length int
	// ToLongest makes the encodings of a batch as long as the longest of them.
	ToLongest bool
	// MultipleOf, unless it is 0, rounds up the length that is padded to.
	MultipleOf int
	// Side is the end that is padded.
	Side Side
	// ID and TypeID are those of the padding token.
	ID, TypeID int32
}
