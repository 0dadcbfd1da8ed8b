package parity

import (
	"encoding/json"
	"flag"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/meta"
)

var listFile = flag.String("listed", "", "write the ops' own cases to this file, for oracle/by_name.py")

// listed is a case with all of its op's arguments in order, as Paddle's op of that name takes them.
type listed struct {
	Op     string           `json:"op"`
	Args   []string         `json:"args"` // as for opsctl run
	Inputs [][]listedTensor `json:"inputs"`
	Lists  []bool           `json:"lists"` // which of the inputs are lists
	Attrs  []string         `json:"attrs"`
}

type listedTensor struct {
	DType attr.DataType `json:"dtype"`
	Shape []int         `json:"shape"`
	Data  []byte        `json:"data"`
}

func TestEveryOpHasCasesForTheOracle(t *testing.T) {
	var all []listed
	for _, op := range slices.DeleteFunc(meta.Ops(), func(op *meta.Op) bool { return op.Random || op.View || op.Since == 0 }) {
		dtype := attr.Float32
		if !op.DTypes.Has(dtype) {
			dtype = op.DTypes.List()[0]
		}
		found := cases.For(op, dtype, attr.AnyLayout)
		if len(found) == 0 {
			t.Errorf("%s has no case for %v", op.Name, dtype)
		}
		for _, c := range found {
			if isOrdinary(c) {
				all = append(all, list(coarsened(c.Fill(1))))
			}
		}
	}
	if *listFile == "" {
		return
	}
	text, err := json.Marshal(all)
	if err == nil {
		err = os.WriteFile(*listFile, text, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// isOrdinary leaves out large cases, and those where Paddle often differs on purpose.
func isOrdinary(c *cases.Case) bool {
	for _, in := range c.In {
		if in.Present() && (in.Len() == 0 || in.Len() > 256 || in.Layout != attr.NCHW) {
			return false
		}
	}
	return !c.Fails && c.Work <= 1<<12 && !strings.Contains(c.Text, "~special") && !strings.Contains(c.Text, "~nonfinite")
}

// coarsened rounds floats to sixteenths, so that the order and the precision of a sum change no bits.
func coarsened(c *cases.Case) *cases.Case {
	for _, in := range c.In {
		if in.DType == attr.Float32 {
			values := attr.Elements[float32](in.Data)
			for i, v := range values {
				values[i] = float32(math.Copysign(math.Ceil(16*math.Abs(float64(v))), float64(v)) / 16)
			}
		}
	}
	return c
}

func list(c *cases.Case) listed {
	l := listed{Op: c.Op.Name, Attrs: []string{}, Lists: []bool{}, Inputs: [][]listedTensor{}}
	for _, in := range c.Op.Inputs {
		l.Lists, l.Inputs = append(l.Lists, in.List), append(l.Inputs, []listedTensor{})
	}
	for i, in := range c.In {
		if at := min(i, len(l.Inputs)-1); in.Present() {
			l.Args = append(l.Args, c.Op.InputAt(i).Name+"="+attr.Literal{Type: in.DType, Dims: in.Dims, Data: in.Data}.String())
			l.Inputs[at] = append(l.Inputs[at], listedTensor{in.DType, append([]int{}, in.Dims...), in.Data})
		}
	}
	for _, a := range c.Op.Attrs {
		value, given := c.Given[a.Name]
		if given {
			l.Args = append(l.Args, a.Name+"="+value.String())
		} else {
			value = a.Default
		}
		l.Attrs = append(l.Attrs, value.String())
	}
	return l
}
