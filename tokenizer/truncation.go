package tokenizer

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
