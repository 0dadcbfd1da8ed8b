package meta

import "slices"

// Extension is a capability that an op gained after its release: a new attribute,
// optional input or choice, or shapes that it used to refuse. A call that uses
// one goes only to kernels that list its name.
type Extension struct {
	Name, Doc string
	// Arguments are the new attributes and inputs. A call uses the extension if it
	// gives such an input, or leaves such an attribute off its default.
	Arguments []string
	// Uses, if set, also tells whether a call uses it. It is asked after Infer.
	Uses func(*Call) bool
}

// Extensions has a bit for each of the op's extensions that the call uses. It is valid after Infer.
func (c *Call) Extensions() (used uint64) {
	for i := range c.Op.Extensions {
		if e := &c.Op.Extensions[i]; slices.ContainsFunc(e.Arguments, c.gives) || e.Uses != nil && e.Uses(c) {
			used |= 1 << i
		}
	}
	return used
}

func (c *Call) gives(argument string) bool {
	if i := c.Op.InputIndex(argument); i >= 0 {
		return c.In[i] != nil
	}
	i := c.Op.AttrIndex(argument)
	return i >= 0 && !c.Attrs[i].Value.Equal(c.Op.Attrs[i].Default)
}
