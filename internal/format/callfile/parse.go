package callfile

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

const (
	mostBytes = 16 << 20
	mostDepth = 32
)

// ErrOtherFormat is matched when a file does not start as one of calls does.
var ErrOtherFormat = fmt.Errorf("it is not a file of recorded calls, whose first line is %q", title+" "+version)

// Call is a line of a file, with those under it.
type Call struct {
	Line     int
	Count    uint64 // 0 for a part
	Op, Args string
	Parts    []Call
}

// String gives the op and its arguments.
func (c *Call) String() string { return strings.TrimSpace(c.Op + " " + c.Args) }

// Text gives the call with its parts, as Append takes it.
func (c *Call) Text() string {
	var parts []string
	for i := range c.Parts {
		parts = append(parts, c.Parts[i].Text())
	}
	return WithParts(c.String(), parts)
}

// All yields the calls, each followed by its parts.
func All(calls []Call) iter.Seq[*Call] {
	return func(yield func(*Call) bool) { walk(calls, yield) }
}

func walk(calls []Call, yield func(*Call) bool) bool {
	for i := range calls {
		if !yield(&calls[i]) || !walk(calls[i].Parts, yield) {
			return false
		}
	}
	return true
}

// ReadAll reads no more than Parse needs to accept or refuse a file.
func ReadAll(r io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(r, mostBytes+1)) }

// Parse reads a file's text. It leaves the arguments to whoever knows the ops.
func Parse(text []byte) ([]Call, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, ErrOtherFormat
	}
	var p parser
	for line := range strings.Lines(string(decoded)) {
		p.line++
		switch words := strings.Fields(line); {
		case len(words) == 0 || strings.HasPrefix(words[0], "#"):
		case len(words) == 3 && words[0]+" "+words[1] == title: // again, where files have been joined
			if p.started = true; words[2] != version {
				err = fmt.Errorf("the format has the version %.20q, and this release reads only version %s", words[2], version)
			}
		case !p.started:
			return nil, ErrOtherFormat
		case len(text) > mostBytes:
			return nil, fmt.Errorf("%w: a file of calls may have %d MiB", attr.ErrInvalid, mostBytes>>20)
		default:
			err = p.add(len(line)-len(strings.TrimLeft(line, " \t")), words)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", p.line, err)
		}
	}
	if !p.started {
		return nil, ErrOtherFormat
	}
	return p.calls, nil
}

type parser struct {
	line    int
	started bool
	calls   []Call
	indents []int // of the latest call, of its latest part, and so on
}

func (p *parser) add(indent int, words []string) (err error) {
	call := Call{Line: p.line}
	if isPart := indent > 0 && meta.CheckName(words[0]) == nil; !isPart {
		if call.Count, err = strconv.ParseUint(words[0], 10, 64); err != nil || len(words) == 1 {
			return fmt.Errorf("got %.60q; want a count, an op and its arguments", strings.Join(words, " "))
		}
		words, p.indents = words[1:], p.indents[:0]
	} else if len(p.indents) == 0 {
		return errors.New("it is indented as a part, but there is no call above it")
	}
	call.Op, call.Args = words[0], strings.Join(words[1:], " ")
	if err := meta.CheckName(call.Op); err != nil && call.Op != Others {
		return fmt.Errorf("the op: %w", err)
	}
	for len(p.indents) > 1 && p.indents[len(p.indents)-1] >= indent {
		p.indents = p.indents[:len(p.indents)-1]
	}
	if len(p.indents) == mostDepth {
		return fmt.Errorf("parts are nested more than %d deep", mostDepth)
	}
	siblings := &p.calls
	for range p.indents {
		siblings = &(*siblings)[len(*siblings)-1].Parts
	}
	*siblings, p.indents = append(*siblings, call), append(p.indents, indent)
	return nil
}
