package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/callfile"
	"github.com/opkit/opkit/meta"
)

const argumentsHelp = `Each argument is NAME=VALUE, for an input or an attribute; 'opsctl describe OP' lists them.
A list is [2,3] or 2,3, and a list input repeats its name. A tensor is one of

  a file         a.npy, b.npz:name, w.safetensors:name (the name is optional if there is one)
  a literal      '[[1,2],[3,4]]', which is float32 unless typed, as in 'int64:[1,2]' or int64:-8
  a description  'float32[128,384]', which run and bench fill with random values from --seed

A trailing @NHWC labels a tensor's layout. A Scalar or IntArray attribute also takes a tensor.
A leading const: has bench time an op's input as a Program's constant, which a backend packs only once.

` + modelHelp

// call is an op with its arguments from the command line.
type call struct {
	op     *meta.Op
	inputs []namedTensor
	attrs  attr.Map
	// tensorAttrs are the attributes given as files or descriptions.
	tensorAttrs []namedTensor
}

type namedTensor struct {
	name string
	tensorArg
	constant bool
}

// needsOp checks what can be checked of OP ARGS before any backend is started.
func needsOp(_ *cobra.Command, words []string) error {
	if len(words) == 0 {
		return usagef("name an op or a model; 'opsctl list' shows the ops")
	}
	for _, word := range words[1:] {
		if name, _, found := strings.Cut(word, "="); !found || name == "" && !isModel(words[0]) {
			return usagef("the argument %q is not of the form NAME=VALUE", word)
		}
	}
	return nil
}

// withCall opens a Runtime, and parses OP ARGS.
func (a *app) withCall(ctx context.Context, words []string, use func(*opkit.Runtime, *call) error) error {
	return a.withOps(ctx, words, a.parsing(ctx, words, use))
}

func (a *app) parsing(ctx context.Context, words []string, use func(*opkit.Runtime, *call) error) func(*opkit.Runtime) error {
	return func(rt *opkit.Runtime) error {
		defer a.exitIfStuck(ctx, rt)()
		c, err := parseCall(rt, words)
		if err != nil {
			return err
		}
		return use(rt, c)
	}
}

func parseCall(rt *opkit.Runtime, words []string) (*call, error) {
	op, err := rt.Op(words[0])
	if err != nil {
		return nil, err
	}
	return parseArguments(op, words[1:])
}

func parseArguments(op *meta.Op, words []string) (_ *call, err error) {
	c, seen := &call{op: op, attrs: attr.Map{}}, map[string]bool{}
	for _, word := range words {
		name, text, _ := strings.Cut(word, "=")
		input, attribute := op.InputIndex(name), op.AttrIndex(name)
		switch {
		case input < 0 && attribute < 0:
			return nil, fmt.Errorf("%s: there is no input or attribute %q; the op takes %s", op.Name, name, op.Signature())
		case seen[name] && (input < 0 || !op.Inputs[input].List):
			return nil, usagef("%s: %s is given twice", op.Name, name)
		case input >= 0:
			var t tensorArg
			text, constant := strings.CutPrefix(text, callfile.Constant)
			t, err = parseTensor(text)
			c.inputs = append(c.inputs, namedTensor{name, t, constant})
		default:
			err = c.parseAttr(&op.Attrs[attribute], text)
		}
		if err != nil {
			return nil, usagef("%s: %s: %w", op.Name, name, err)
		}
		seen[name] = true
	}
	return c, nil
}

func (c *call) parseAttr(spec *meta.Attr, text string) error {
	value, err := attr.Parse(spec.Kind, text)
	if err == nil {
		c.attrs[spec.Name] = value
		return nil
	}
	// A number that does not fit is well formed: the Runtime says what is wrong with it.
	if number, notNumber := attr.Parse(attr.KindScalars, text); notNumber == nil && attr.KindBool <= spec.Kind && spec.Kind <= attr.KindIntArray && spec.Kind != attr.KindScalar {
		if single, notSingle := attr.ParseScalar(text); notSingle == nil {
			number = attr.Of(single)
		}
		c.attrs[spec.Name] = number
		return nil
	}
	if spec.Kind != attr.KindScalar && spec.Kind != attr.KindIntArray && spec.Kind != attr.KindTensorRef {
		return err
	}
	t, notTensor := parseTensor(text)
	if notTensor != nil || t.path != "" && !t.looksLikeFile() {
		return err
	}
	c.tensorAttrs = append(c.tensorAttrs, namedTensor{name: spec.Name, tensorArg: t})
	return nil
}

// described gives the arguments for Infer and Explain, which read no input's data.
// An attribute that is a description is filled from random, or if that is nil, stays unknown.
func (c *call) described(rt *opkit.Runtime, random *rand.Rand) ([]opkit.Arg, error) {
	args := []opkit.Arg{opkit.Attrs(c.attrs)}
	for _, in := range c.inputs {
		m, err := in.describe()
		if err != nil {
			return nil, c.op.Blame(in.name, err)
		}
		args = append(args, opkit.InputMeta(in.name, m))
	}
	for _, a := range c.tensorAttrs {
		var ref attr.TensorRef = unknownTensor{a.meta}
		if !a.isDescription() || random != nil {
			var err error
			if ref, err = a.load(rt, random, 0); err != nil {
				return nil, c.op.Blame(a.name, err)
			}
		}
		args = append(args, opkit.Attr(a.name, ref))
	}
	return args, nil
}

// load puts the call's tensors in a Runtime.
func (c *call) load(rt *opkit.Runtime, seed uint64) (*loadedCall, error) {
	loaded, random := &loadedCall{rt: rt, op: c.op}, seeded(seed)
	for _, in := range c.inputs {
		t, err := in.load(rt, random, c.indexLimit(in.name))
		if err != nil {
			return nil, c.op.Blame(in.name, err)
		}
		loaded.inputs = append(loaded.inputs, loadedInput{in.name, t, in.constant})
	}
	for _, a := range c.tensorAttrs {
		t, err := a.load(rt, random, 0)
		if err != nil {
			return nil, c.op.Blame(a.name, err)
		}
		loaded.attrs = append(loaded.attrs, opkit.Attr(a.name, t))
	}
	loaded.attrs = append(loaded.attrs, opkit.Attrs(c.attrs))
	return loaded, nil
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// indexLimit is, for an input that indexes another, a bound that keeps random
// values in range. For any other input it is 0.
func (c *call) indexLimit(input string) int {
	if input != "index" && (c.op.Name != "embedding" || input != "x") {
		return 0
	}
	for _, other := range c.inputs {
		if m, err := other.describe(); err == nil && other.name != input && m.Rank() > 0 {
			limit := m.Dims[0]
			for _, dim := range m.Dims {
				if c.op.AttrIndex("axis") >= 0 {
					limit = min(limit, dim)
				}
			}
			return max(limit, 1)
		}
	}
	return 1
}

// unknownTensor is a description in the place of an attribute.
type unknownTensor struct{ meta.Tensor }

func (t unknownTensor) DType() attr.DataType       { return t.Tensor.DType }
func (t unknownTensor) Shape() []int               { return t.Dims }
func (unknownTensor) ReadBytes(func([]byte)) error { return attr.ErrNoData }
