package meta

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opkit/opkit/attr"
)

const maxNameLen = 64

// CheckName reports whether name can be that of an op or of one of its arguments.
func CheckName(name string) error {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	if name == "" || len(name) > maxNameLen || !strings.Contains(letters, name[:1]) || strings.Trim(name, letters+"0123456789_.") != "" {
		return Invalidf("", "%.80q is not a name; want a letter, then letters, digits, '_' or '.', at most %d in all", name, maxNameLen)
	}
	return nil
}

// Validate reports the first thing that is wrong with a definition.
func (op *Op) Validate() error {
	if err := CheckName(op.Name); err != nil {
		return fmt.Errorf("an op's definition: %w", err)
	}
	for _, check := range []func() error{op.validateNames, op.validateTensors, op.validateAttrs, op.validateKey, op.validateTraits} {
		if err := check(); err != nil {
			return fmt.Errorf("the definition of %w", op.Blame("", err))
		}
	}
	return nil
}

func (op *Op) validateNames() error {
	var arguments, outputs []string
	for _, in := range op.Inputs {
		arguments = append(arguments, in.Name)
	}
	for _, a := range op.Attrs {
		arguments = append(arguments, a.Name)
	}
	for _, out := range op.Outputs {
		outputs = append(outputs, out.Name)
	}
	for _, names := range [][]string{arguments, outputs} {
		seen := map[string]bool{}
		for _, name := range names {
			if err := CheckName(name); err != nil {
				return err
			}
			if seen[name] {
				return Invalidf(name, "this name is used twice")
			}
			seen[name] = true
		}
	}
	return nil
}

func (op *Op) validateTensors() error {
	if len(op.Outputs) == 0 {
		return errors.New("it has no outputs")
	}
	for i, in := range op.Inputs {
		if in.List && i != len(op.Inputs)-1 {
			return Invalidf(in.Name, "only the last input may be a list")
		}
	}
	for _, out := range op.Outputs {
		if out.List && len(op.Outputs) > 1 {
			return Invalidf(out.Name, "a list must be the only output")
		}
	}
	return nil
}

func (op *Op) validateAttrs() error {
	for _, a := range op.Attrs {
		switch given := a.Default.Kind(); {
		case a.Kind == attr.KindNone || a.Kind > attr.KindTensorRef:
			return Invalidf(a.Name, "%v is not a kind of attribute", a.Kind)
		case given != attr.KindNone && given != a.Kind:
			return Invalidf(a.Name, "the default is %v; want %v", given, a.Kind)
		case len(a.Choices) > 0 && a.Kind != attr.KindString:
			return Invalidf(a.Name, "only a string can have choices, and this is %v", a.Kind)
		case len(a.Choices) > 0 && given != attr.KindNone && !slices.Contains(a.Choices, a.Default.String()):
			return Invalidf(a.Name, "the default %q is not among the choices", a.Default)
		}
	}
	return nil
}

func (op *Op) validateKey() error {
	if op.DTypes&^AllDTypes != 0 {
		return errors.New("its DTypes include one that does not exist")
	}
	if err := op.validateKeySource("DTypeFrom", op.DTypeFrom, attr.KindDataType); err != nil {
		return err
	}
	return op.validateKeySource("LayoutFrom", op.LayoutFrom, attr.KindLayout)
}

func (op *Op) validateKeySource(field, name string, kind attr.Kind) error {
	i := op.AttrIndex(name)
	if name == "" || op.InputIndex(name) >= 0 || i >= 0 && op.Attrs[i].Kind == kind ||
		i < 0 && slices.ContainsFunc(op.Outputs, func(o Output) bool { return o.Name == name }) {
		return nil
	}
	return fmt.Errorf("%s is %.80q; want the name of an input, an output or a %v attribute", field, name, kind)
}

func (op *Op) validateTraits() error {
	seed := op.AttrIndex("seed")
	switch {
	case op.Infer == nil:
		return errors.New("it has no Infer function")
	case (op.InPlace || op.View) && (len(op.Inputs) == 0 || op.Inputs[0].Optional):
		return errors.New("an op that is InPlace or a View needs a first input that is not optional")
	case op.Random && (seed < 0 || op.Attrs[seed].Kind != attr.KindInt64):
		return errors.New(`an op that is Random needs an int64 attribute named "seed"`)
	case !(op.Bound.Epsilons >= 0 && op.Bound.PerTerm >= 0) || op.Bound.Of > OfLargestResult:
		return fmt.Errorf("its Bound is %+v; want numbers of 0 or more, and a known Magnitude", op.Bound)
	}
	return nil
}
