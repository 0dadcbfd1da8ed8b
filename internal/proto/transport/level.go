package transport

import (
	"fmt"
	"strings"

	"github.com/opkit/opkit/internal/proto/wire/pb"
)

// Level says how tensors and calls travel.
type Level uint8

// The levels, from the most portable to the fastest.
const (
	Auto    Level = 0 // the best that both sides have
	Inline        = Level(pb.Level_LEVEL_INLINE)
	Shared        = Level(pb.Level_LEVEL_SHARED)
	Mailbox       = Level(pb.Level_LEVEL_MAILBOX)
)

// ParseLevel reads a level's name. No text means Auto.
func ParseLevel(text string) (Level, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	for level := range Mailbox + 1 {
		if name == level.String() || name == "" {
			return level, nil
		}
	}
	return Auto, fmt.Errorf("unknown transport level %q; want inline, shared, mailbox or auto", text)
}

func (l Level) String() string {
	if l > Mailbox {
		return fmt.Sprintf("Level(%d)", l)
	}
	return [...]string{"auto", "inline", "shared", "mailbox"}[l]
}
