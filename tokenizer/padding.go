package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
)

const maxPadding = 1 << 20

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

type savedPadding struct {
	Strategy   json.RawMessage
	Direction  string
	MultipleOf int   `json:"pad_to_multiple_of"`
	ID         int32 `json:"pad_id"`
	TypeID     int32 `json:"pad_type_id"`
}

func (s *savedPadding) read() (Padding, error) {
	if s == nil {
		return Padding{}, nil
	}
	side, err := readSide(s.Direction)
	p := Padding{ToLongest: string(s.Strategy) == `"BatchLongest"`, MultipleOf: s.MultipleOf, Side: side, ID: s.ID, TypeID: s.TypeID}
	if !p.ToLongest {
		var strategy struct{ Fixed *int }
		if json.Unmarshal(s.Strategy, &strategy) != nil || strategy.Fixed == nil {
			return p, errors.New(`its strategy is neither "BatchLongest" nor {"Fixed": length}`)
		}
		p.Length = *strategy.Fixed
	}
	return p, cmp.Or(err, p.check())
}

func (p Padding) check() error {
	if min(p.Length, p.MultipleOf, int(p.ID), int(p.TypeID)) < 0 || max(p.Length, p.MultipleOf) > maxPadding || p.Side != Left && p.Side != Right {
		return fmt.Errorf("the padding %+v has a field out of range; lengths are from 0 to %d", p, maxPadding)
	}
	return nil
}

func (p Padding) apply(batch []Encoding) {
	length := p.Length
	if p.ToLongest {
		for _, e := range batch {
			length = max(length, len(e.IDs))
		}
	}
	if p.MultipleOf > 0 {
		length = (length + p.MultipleOf - 1) / p.MultipleOf * p.MultipleOf
	}
	p.padTo(length, batch)
}

func (p Padding) padTo(length int, batch []Encoding) {
	for i, e := range batch {
		if p.padTo(length, e.Overflow); len(e.IDs) >= length {
			continue
		}
		padded, start := newEncoding(length), 0
		if p.Side == Left {
			start = length - len(e.IDs)
		}
		for j := -start; j < length-start; j++ {
			if 0 <= j && j < len(e.IDs) {
				padded.add(e.IDs[j], e.TypeIDs[j], e.AttentionMask[j], e.SpecialTokensMask[j], e.Offsets[j], e.WordIDs[j], e.SequenceIDs[j])
			} else {
				padded.addSpecial(p.ID, p.TypeID, 0)
			}
		}
		padded.Overflow = e.Overflow
		batch[i] = padded
	}
}
