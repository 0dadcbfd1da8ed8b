// Package callfile reads and writes the calls that a host records:
//
//	opkit calls 1
//	12 linear x=float32[128,384] weight=const:float32[384,1536] bias=const:float32[1536]
//	  matmul x=float32[128,384] y=const:float32[384,1536]
//	  add x=float32[128,1536] y=const:float32[1536]
//	3 softmax x=float32[12,128,128]
//
// The first line has the version. A call is a count, an op and its arguments, and the parts
// of a fused one are indented under it. The counts of equal calls add up.
package callfile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

const (
	title   = "opkit calls"
	version = "1"

	// Header is the first line of a file.
	Header = title + " " + version + "\n"
	// Constant goes before an input that is a Program's constant.
	Constant = "const:"
	// Others takes the place of an op, to count the calls that there was no room for.
	Others = "..."
)

// Describe returns the text of a call, without a count. It never looks at a tensor's elements.
func Describe(op *meta.Op, c *kernelapi.Call) string {
	words := []string{op.Name}
	for i, t := range c.In {
		if t.Constant != 0 {
			words = append(words, op.InputAt(i).Name+"="+Constant+t.String())
		} else if t.Present() {
			words = append(words, op.InputAt(i).Name+"="+t.String())
		}
	}
	for i, a := range c.Attrs {
		// A seed or a place would set apart calls that are the same to a kernel.
		incidental := op.Random && a.Name == "seed" || a.Name == "backend" && a.Value.Kind() == attr.KindPlace
		if !incidental && !a.Value.Equal(op.Attrs[i].Default) {
			words = append(words, a.Name+"="+describeValue(a.Value))
		}
	}
	return strings.Join(words, " ")
}

// describeValue returns one word, which is quoted as in Go if it has to be.
func describeValue(value attr.Attribute) string {
	if t, _ := value.Tensor(); t != nil {
		return meta.Tensor{DType: t.DType(), Dims: t.Shape()}.String()
	}
	text := value.String()
	if strings.HasPrefix(text, `"`) || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return strings.ReplaceAll(strconv.QuoteToASCII(text), " ", `\x20`)
	}
	return text
}

// WithParts returns the text of a fused call, given its own and those of its parts.
func WithParts(call string, parts []string) string {
	for _, part := range parts {
		call += strings.ReplaceAll("\n"+part, "\n", "\n  ")
	}
	return call
}

// Append adds the lines of calls to a file's text, the most frequent first.
func Append(text []byte, counts map[string]uint64) []byte {
	byCount := func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), strings.Compare(a, b)) }
	for _, call := range slices.SortedFunc(maps.Keys(counts), byCount) {
		text = fmt.Appendln(text, counts[call], call)
	}
	return text
}
