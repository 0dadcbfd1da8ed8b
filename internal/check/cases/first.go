package cases

import (
	"sync"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// sharedLines spares a caller who goes through every op from gathering all the lines for each.
var sharedLines = sync.OnceValue(allLines)

// First returns the first of op's cases that a kernel takes and should succeed on, filled, or nil if there is none.
// It parses no further than that.
func First(op *meta.Op, dtype attr.DataType, layout attr.Layout, takes func(*Case) bool) *Case {
	for _, line := range sharedLines()[op.Name] {
		for _, text := range expand(line) {
			if c, err := Parse(op, dtype, text); err == nil && !c.Fails && c.Reaches(dtype, layout) && takes(c) {
				return c.Fill(1)
			}
		}
	}
	return nil
}

// UsedExtensions names those of its op's extensions that the case uses.
func (c *Case) UsedExtensions() (names []string) {
	call := meta.Call{Op: c.Op, In: make([]*meta.Tensor, len(c.In)), Attrs: c.Attrs, Out: c.Out, KeyDType: c.KeyDType, KeyLayout: c.KeyLayout}
	for i := range c.In {
		if c.In[i].Present() {
			call.In[i] = &c.In[i].Tensor
		}
	}
	used := call.Extensions()
	for i, extension := range c.Op.Extensions {
		if used&(1<<i) != 0 {
			names = append(names, extension.Name)
		}
	}
	return names
}
