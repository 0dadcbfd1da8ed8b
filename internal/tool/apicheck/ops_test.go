package apicheck

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/check/snapshot"
	"github.com/opkit/opkit/meta"
)

// releasedOps lists the forms of the released ops. Unlike the other snapshots it changes only at a release,
// since it stands for what the kernels of released backends know.
const releasedOps = "released_ops.txt"

// A form is one line of an op's definition, and tells whether a case has it.
type form struct {
	line string
	in   func(*cases.Case) bool
}

func formsOf(op *meta.Op) (forms []form) {
	add := func(in func(*cases.Case) bool, format string, args ...any) {
		forms = append(forms, form{op.Name + " " + fmt.Sprintf(format, args...), in})
	}
	always := func(*cases.Case) bool { return true }
	for i, in := range op.Inputs {
		add(func(c *cases.Case) bool { return c.In[i].Present() }, "input %d %s", i, in.Name)
		if in.List {
			add(func(c *cases.Case) bool { return len(c.In) > i+1 }, "input %s repeated", in.Name)
		}
	}
	for i, a := range op.Attrs {
		add(func(c *cases.Case) bool { return !c.Attrs[i].Value.Equal(a.Default) }, "attribute %s %v default %q", a.Name, a.Kind, a.Default)
		for _, choice := range a.Choices {
			if a.Default.Kind() == attr.KindNone || a.Default.String() != choice {
				add(func(c *cases.Case) bool { return c.Attrs.Text(a.Name) == choice }, "choice %s=%s", a.Name, choice)
			}
		}
	}
	for i, out := range op.Outputs {
		add(always, "output %d %s", i, out.Name)
	}
	for _, dtype := range op.DTypes.List() {
		add(func(c *cases.Case) bool { return c.KeyDType == dtype }, "dtype %v", dtype)
	}
	return forms
}

// uncovered describes the forms of op that are not released, and yet could reach a released kernel.
func uncovered(op *meta.Op, released []string, casesOf func(attr.DataType) []*cases.Case) (faults []string) {
	for i, in := range op.Inputs {
		if slices.Contains(released, fmt.Sprintf("%s input %d %s", op.Name, i, in.Name)) && in.Optional != slices.Contains(released, absent(op, in)) {
			faults = append(faults, fmt.Sprintf("%s: whether %s is optional has changed", op.Name, in.Name))
		}
	}
	var all []*cases.Case
	for _, f := range formsOf(op) {
		if slices.Contains(released, f.line) {
			continue
		}
		if all == nil {
			for _, dtype := range op.DTypes.List() {
				all = append(all, casesOf(dtype)...)
			}
		}
		having := slices.DeleteFunc(slices.Clone(all), func(c *cases.Case) bool { return !f.in(c) })
		if len(having) == 0 {
			faults = append(faults, f.line+": it is new, and no case has it")
		} else if i := slices.IndexFunc(having, func(c *cases.Case) bool { return len(c.Extensions) == 0 }); i >= 0 {
			faults = append(faults, fmt.Sprintf("%s: it is new, but no meta.Extension covers %s", f.line, having[i].Text))
		}
	}
	return faults
}

func absent(op *meta.Op, in meta.Input) string { return op.Name + " input " + in.Name + " absent" }

func linesOf(op *meta.Op) (lines []string) {
	for _, f := range formsOf(op) {
		lines = append(lines, f.line)
	}
	for _, in := range op.Inputs {
		if in.Optional {
			lines = append(lines, absent(op, in))
		}
	}
	return lines
}

func TestReleasedOpsGrowOnlyByExtensions(t *testing.T) {
	released := snapshot.Read(t, releasedOps)
	var current []string
	for _, op := range meta.Ops() {
		current = append(current, linesOf(op)...)
		wasReleased := slices.ContainsFunc(released, func(line string) bool { return strings.HasPrefix(line, op.Name+" ") })
		if op.Since == 0 && !wasReleased {
			t.Errorf("%s is not of the first release, but its Since is 0", op.Name)
		} else if wasReleased && !op.View { // a view reaches no kernel
			for _, fault := range uncovered(op, released, func(dtype attr.DataType) []*cases.Case { return cases.For(op, dtype, attr.AnyLayout) }) {
				t.Error(fault)
			}
		}
	}
	if gone := snapshot.Without(released, current); len(gone) > 0 {
		t.Errorf("these have been removed or changed:\n%s", strings.Join(gone, "\n"))
	}
}

func TestWhichGrowthIsCovered(t *testing.T) {
	const plain = "x=[2,2] weight=[2,2]"
	for _, c := range []struct {
		line      string
		grow      func(*meta.Op)
		extension meta.Extension
	}{
		{" activation=tanh", func(op *meta.Op) {
			a := &op.Attrs[op.AttrIndex("activation")]
			a.Choices = append(a.Choices, "tanh")
		}, meta.Extension{Uses: func(c *meta.Call) bool { return c.Attrs.Text("activation") == "tanh" }}},
		{" residual=[2,2]", func(op *meta.Op) {
			op.Inputs = append(op.Inputs, meta.Input{Name: "residual", Optional: true})
		}, meta.Extension{Arguments: []string{"residual"}}},
		{" gain=2", func(op *meta.Op) {
			op.Attrs = append(op.Attrs, meta.Optional("gain", 1.0, ""))
		}, meta.Extension{Arguments: []string{"gain"}}},
		{"", func(op *meta.Op) {
			op.DTypes |= meta.SetOf(attr.Int16)
		}, meta.Extension{Uses: func(c *meta.Call) bool { return c.In[0].DType == attr.Int16 }}},
	} {
		ops := meta.Ops()
		op := ops[slices.IndexFunc(ops, func(op *meta.Op) bool { return op.Name == "linear" })]
		before := linesOf(op)
		faults := func() []string {
			return uncovered(op, before, func(dtype attr.DataType) []*cases.Case {
				return cases.Of(op, dtype, attr.AnyLayout, plain, plain+c.line)
			})
		}
		if c.grow(op); len(faults()) != 1 {
			t.Errorf("with %q and no extension, got %q; want one fault", c.line, faults())
		}
		if op.Extensions = append(op.Extensions, c.extension); len(faults()) != 0 {
			t.Errorf("with %q and its extension, got %q", c.line, faults())
		}
	}
}
