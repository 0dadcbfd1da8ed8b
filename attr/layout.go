package attr

import (
	"fmt"
	"strings"
)

// Layout says what a tensor's axes mean. It is a label: elements always lie
// in row-major order of the dims.
type Layout uint8

// The layouts. Their numbers are part of the wire protocol.
const (
	// AnyLayout is phi's ALL_LAYOUT and UNDEFINED. A kernel with it takes every
	// layout; an attribute with it leaves the choice to the op.
	AnyLayout Layout = iota
	NHWC
	NCHW
	NCDHW
	NDHWC
)

var layoutNames = [...]string{"ALL_LAYOUT", "NHWC", "NCHW", "NCDHW", "NDHWC"}

// ParseLayout reads a name such as "NHWC".
func ParseLayout(text string) (Layout, error) {
	wanted := strings.ToUpper(strings.TrimSpace(text))
	switch wanted {
	case "ANY", "ALL", "UNDEFINED", "ANYLAYOUT", "UNDEFINED(ANYLAYOUT)":
		return AnyLayout, nil
	}
	for l, name := range layoutNames {
		if name == wanted {
			return Layout(l), nil
		}
	}
	return AnyLayout, invalidf("unknown layout %s; want one of %s", quote(text), strings.Join(layoutNames[:], ", "))
}

// Valid reports whether l is one of the declared layouts.
func (l Layout) Valid() bool { return int(l) < len(layoutNames) }

func (l Layout) String() string {
	if !l.Valid() {
		return fmt.Sprintf("Layout(%d)", l)
	}
	return layoutNames[l]
}

// MarshalText gives the name.
func (l Layout) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads what ParseLayout does.
func (l *Layout) UnmarshalText(text []byte) (err error) {
	*l, err = ParseLayout(string(text))
	return err
}
