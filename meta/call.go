package meta

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opkit/opkit/attr"
)

// Config says when InferMeta is being run.
type Config struct {
	// Runtime is true when a kernel is about to run. When it is false a graph is
	// being built: dims may be Unknown, and so are sizes that come from tensors.
	Runtime bool
}

// Call is one use of an op, as InferMeta sees it. To fill one in, call Reset,
// set In, call SetAttr for each attribute given, and then Infer. A Call can be
// reused, and then allocates nothing.
type Call struct {
	Config
	Op *Op
	// In follows Op.Inputs, with nil for an absent one and a list spread out at
	// the end. Infer must not change them.
	In    []*Tensor
	Attrs Attrs // follows Op.Attrs
	Out   []Tensor
	// Context, unless nil, is the caller's. Only an Infer that waits, as for a plugin, needs it.
	Context context.Context

	// KeyDType and KeyLayout choose the kernel. They are set after Op.Infer.
	KeyDType  attr.DataType
	KeyLayout attr.Layout
	// Promoted is the common dtype of the inputs marked Promote, set before Op.Infer.
	Promoted attr.DataType

	formula Formula // memory to reuse
}

// Reset starts a call of op, with no inputs and the default attributes.
func (c *Call) Reset(op *Op, config Config) {
	c.Config, c.Op, c.In, c.Attrs = config, op, c.In[:0], c.Attrs[:0]
	for range op.Inputs {
		c.In = append(c.In, nil)
	}
	for i := range op.Attrs {
		c.Attrs = append(c.Attrs, NamedAttr{op.Attrs[i].Name, op.Attrs[i].Default})
	}
}

// SetAttr converts value to the kind that the op declares, reading it if it is a tensor.
func (c *Call) SetAttr(name string, value attr.Attribute) error {
	i := c.Op.AttrIndex(name)
	if i < 0 {
		return c.Op.Blame("", Invalidf("", "there is no attribute %q; the op takes %s", name, c.Op.Signature()))
	}
	if c.Runtime && lacksData(value) {
		return c.Op.Blame(name, Invalidf("", "%w; a call needs its values", attr.ErrNoData))
	}
	spec := &c.Op.Attrs[i]
	value, err := value.To(spec.Kind)
	if err != nil {
		return c.Op.Blame(name, err)
	}
	if len(spec.Choices) > 0 {
		choice := slices.IndexFunc(spec.Choices, func(s string) bool { return strings.EqualFold(s, value.String()) })
		if choice < 0 {
			return c.Op.Blame(name, Invalidf("", "got %q; want one of %s", value, strings.Join(spec.Choices, ", ")))
		}
		value = attr.Of(spec.Choices[choice])
	}
	c.Attrs[i].Value = value
	return nil
}

// lacksData reports whether value is a tensor that is only described, which would read as -1.
func lacksData(value attr.Attribute) bool {
	if value.Kind() != attr.KindTensorRef {
		return false
	}
	t, _ := value.Tensor()
	_, err := attr.Snapshot(t)
	return errors.Is(err, attr.ErrNoData)
}

// SetOutputCount lets Infer say how many tensors a list output has.
func (c *Call) SetOutputCount(n int) {
	c.Out = slices.Grow(c.Out[:0], n)[:n]
}

// Infer checks the arguments, describes the outputs and finds the kernel key.
// The inputs must each pass Tensor.Check.
func (c *Call) Infer() error {
	if err := c.infer(); err != nil {
		return c.Op.Blame("", err)
	}
	return nil
}

func (c *Call) infer() error {
	op := c.Op
	if err := c.checkArguments(); err != nil {
		return err
	}
	c.SetOutputCount(len(op.Outputs))
	// Checking the key first, where it is known, gives the plainer message.
	if op.DTypeFrom == "" && len(c.In) > 0 && c.In[0] != nil {
		if err := c.setKeyDType(); err != nil {
			return err
		}
	}
	if err := op.Infer(c); err != nil {
		return err
	}
	for i := range c.Out {
		if c.Out[i].Layout == attr.AnyLayout {
			c.Out[i].Layout = attr.NCHW
		}
		if err := c.Out[i].Check(c.Config); err != nil {
			return err
		}
	}
	if value := c.keyAttr(op.LayoutFrom); value != nil {
		c.KeyLayout, _ = attr.As[attr.Layout](*value)
	} else {
		t, _ := c.keyTensor(op.LayoutFrom)
		c.KeyLayout = t.Layout
	}
	return c.setKeyDType()
}

func (c *Call) checkArguments() error {
	c.Promoted = attr.Undefined
	for i, t := range c.In {
		switch spec := c.Op.InputAt(i); {
		case t == nil && (!spec.Optional || i >= len(c.Op.Inputs)):
			return Invalidf(spec.Name, "this input is missing; the op takes %s", c.Op.Signature())
		case t == nil || !spec.Promote || t.DType == c.Promoted:
		case c.Promoted == attr.Undefined:
			c.Promoted = t.DType
		default:
			common := commonDType(c.Promoted, t.DType)
			if common == attr.Undefined {
				return Invalidf(spec.Name, "%v does not mix with %v; cast one of them (only floats with floats, and complex numbers, are promoted)", t.DType, c.Promoted)
			}
			c.Promoted = common
		}
	}
	for i := range c.Attrs {
		if c.Attrs[i].Value.Kind() == attr.KindNone {
			return Invalidf(c.Attrs[i].Name, "this attribute is missing; the op takes %s", c.Op.Signature())
		}
	}
	return nil
}

func (c *Call) setKeyDType() error {
	op := c.Op
	if value := c.keyAttr(op.DTypeFrom); value != nil {
		c.KeyDType, _ = attr.As[attr.DataType](*value)
	} else if t, promoted := c.keyTensor(op.DTypeFrom); promoted {
		c.KeyDType = c.Promoted
	} else {
		c.KeyDType = t.DType
	}
	if op.DTypes != 0 && !op.DTypes.Has(c.KeyDType) {
		return &ArgError{Err: unsupported(fmt.Sprintf("not defined for dtype %v; want one of %v", c.KeyDType, op.DTypes))}
	}
	return nil
}

// unsupported lets an importer tell a dtype that opkit lacks from a damaged file.
type unsupported string

func (u unsupported) Error() string { return string(u) }

func (unsupported) Is(target error) bool { return target == errors.ErrUnsupported }

func (c *Call) keyAttr(name string) *attr.Attribute {
	if name == "" {
		return nil
	}
	return c.Attrs.Lookup(name)
}

func (c *Call) keyTensor(name string) (t *Tensor, promoted bool) {
	in, out := 0, 0
	if name != "" {
		in = c.Op.InputIndex(name)
		out = max(0, slices.IndexFunc(c.Op.Outputs, func(o Output) bool { return o.Name == name }))
	}
	switch {
	case in >= 0 && in < len(c.In) && c.In[in] != nil:
		return c.In[in], c.Op.Inputs[in].Promote
	case out < len(c.Out):
		return &c.Out[out], false
	}
	return &Tensor{}, false
}

// Work estimates the steps that the call takes. It is valid after Infer, at run time.
func (c *Call) Work() int {
	if c.Op.Work != nil {
		return c.Op.Work(c)
	}
	work := 0
	for i, t := range c.In {
		if t != nil && !c.Op.InputAt(i).MetaOnly {
			work = max(work, t.Len())
		}
	}
	for i := range c.Out {
		work = max(work, c.Out[i].Len())
	}
	return work
}
