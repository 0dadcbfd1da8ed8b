package cases

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// Case is one call of an op, which InferMeta has accepted.
type Case struct {
	Op *meta.Op
	// Text is the case's line, with every dtype written out. Parse reads it back.
	Text  string
	In    []kernelapi.Tensor // as a kernel gets them
	Given attr.Map           // the attributes as a caller gives them
	Fails bool               // the kernel must return an error
	// Constants has the indices of the inputs that are marked as a Program's constants.
	Constants []int
	// Recorded says that it comes from a host, so nobody has seen to it that the op takes its values.
	Recorded bool

	// The rest comes from InferMeta.
	Attrs      meta.Attrs
	Out        []meta.Tensor
	KeyDType   attr.DataType
	KeyLayout  attr.Layout
	Work       int
	Extensions []string // those of the op's that the case uses

	domains []domain // of each input; nil where it has given values
}

// New returns the case of op with these inputs and attributes.
func New(op *meta.Op, in []kernelapi.Tensor, given attr.Map) (*Case, error) {
	if last := len(op.Inputs) - 1; len(in) > last+1 && (last < 0 || !op.Inputs[last].List) {
		return nil, op.Blame("", fmt.Errorf("got %d inputs; the op takes %s", len(in), op.Signature()))
	}
	c := &Case{Op: op, Given: given, In: make([]kernelapi.Tensor, max(len(in), len(op.Inputs)))}
	copy(c.In, in)

	var call meta.Call
	call.Reset(op, meta.Config{Runtime: true})
	call.In = make([]*meta.Tensor, len(c.In))
	for i := range c.In {
		if t := &c.In[i]; t.Present() {
			if err := t.Check(call.Config); err != nil {
				return nil, op.Blame(op.InputAt(i).Name, err)
			}
			call.In[i] = &t.Tensor
		}
	}
	for name, value := range given {
		if err := call.SetAttr(name, value); err != nil {
			return nil, err
		}
	}
	if err := call.Infer(); err != nil {
		return nil, err
	}
	for i, t := range call.In {
		if t != nil && op.InputAt(i).Promote && t.DType != call.Promoted {
			return nil, op.Blame(op.InputAt(i).Name, errors.New("a kernel gets these inputs in one dtype"))
		}
	}
	c.Attrs, c.Out, c.KeyDType, c.KeyLayout, c.Work = call.Attrs, call.Out, call.KeyDType, call.KeyLayout, call.Work()
	for i, extension := range op.Extensions {
		if call.Extensions()>>i&1 != 0 {
			c.Extensions = append(c.Extensions, extension.Name)
		}
	}
	return c, nil
}

// Reaches reports whether the case is one for a kernel of this dtype and layout.
func (c *Case) Reaches(dtype attr.DataType, layout attr.Layout) bool {
	return c.KeyDType == dtype && (layout == attr.AnyLayout || layout == c.KeyLayout)
}

// Suits reports whether a kernel that handles these extensions may be given the case.
func (c *Case) Suits(extensions []string) bool {
	return !slices.ContainsFunc(c.Extensions, func(name string) bool { return !slices.Contains(extensions, name) })
}

// SuitsKernel reports whether a host could offer the case to the kernel, which must know each extension that it uses
// and each attribute that it changes from the default.
func (c *Case) SuitsKernel(k *engine.Kernel) bool {
	for _, a := range c.Op.Attrs {
		if given, ok := c.Given[a.Name]; ok && !k.Knows(a.Name) && !given.Equal(a.Default) {
			return false
		}
	}
	return c.Suits(k.Extensions)
}

// Call returns the case as a kernel gets it, but with no memory for its outputs.
func (c *Case) Call() *kernelapi.Call {
	call := &kernelapi.Call{Op: c.Op.Name, In: slices.Clone(c.In), Attrs: c.Attrs}
	for i := range call.In {
		if c.Op.InputAt(i).MetaOnly && !c.Op.InPlace {
			call.In[i].Data = nil
		}
	}
	for _, out := range c.Out {
		call.Out = append(call.Out, kernelapi.Tensor{Tensor: out})
	}
	return call
}

// Kernel returns the one of kernels that a host would choose for the case, or
// why there is none.
func (c *Case) Kernel(kernels []kernelapi.Kernel) (*kernelapi.Kernel, error) {
	err := fmt.Errorf("there is no %s kernel for %v", c.Op.Name, c.KeyDType)
	for _, layout := range []attr.Layout{c.KeyLayout, attr.AnyLayout} {
		for i := range kernels {
			k := &kernels[i]
			if k.Op != c.Op.Name || k.DType != c.KeyDType || k.Layout != layout || !c.Suits(k.Extensions) {
				continue
			}
			if k.Accept == nil {
				return k, nil
			}
			if err = k.Accept(c.Call()); err == nil {
				return k, nil
			}
		}
	}
	return nil, err
}

// Size is the number of bytes in t.
func Size(t *meta.Tensor) int { return t.Len() * t.DType.Size() }

// Args gives a filled case as arguments of opsctl run, quoted for a shell. It
// returns false if an input is too large to write out, and so is only described.
func (c *Case) Args() (args string, exact bool) {
	const mostValues = 40
	var words []string
	exact = true
	for i, t := range c.In {
		if !t.Present() {
			continue
		}
		literal := attr.Literal{Type: t.DType, Dims: t.Dims, Data: t.Data}
		if t.Len() > mostValues {
			literal.Data, exact = nil, false
		}
		words = append(words, c.Op.InputAt(i).Name+"="+printable.ShellWord(literal.String()+layoutSuffix(t.Layout)))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Given)) {
		words = append(words, name+"="+printable.ShellWord(c.Given[name].String()))
	}
	return strings.Join(words, " "), exact
}

func layoutSuffix(layout attr.Layout) string {
	if layout == attr.NCHW || layout == attr.AnyLayout {
		return ""
	}
	return "@" + layout.String()
}
