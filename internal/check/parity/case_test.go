package parity

import (
	"encoding/json"
	"fmt"
	"math/cmplx"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/check/compare"
	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// recorded is one line that the oracle wrote.
type recorded struct {
	Op   string
	Args []string // as for opsctl run
	Want []string // none if the call is refused
	Note string   // why Paddle refused, or the wider dtype that it worked in
	// Difference names a row of docs/paddle.md. Want is then opkit's answer, not Paddle's.
	Difference string
}

func (r *recorded) String() string {
	words := []string{"opsctl run", r.Op}
	for _, arg := range r.Args {
		words = append(words, printable.ShellWord(arg))
	}
	return strings.Join(words, " ")
}

func readRecords(t *testing.T) (all []*recorded) {
	t.Helper()
	file, err := os.Open(*casesFile)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); decoder.More(); {
		r := new(recorded)
		if err := decoder.Decode(r); err != nil {
			t.Fatal(err)
		}
		all = append(all, r)
	}
	return all
}

// call is a record made ready for a Runtime.
type call struct {
	op    *meta.Op
	args  []opkit.Arg
	in    []kernelapi.Tensor
	attrs attr.Map
	want  []kernelapi.Tensor
}

func prepare(t *testing.T, rt *opkit.Runtime, op *meta.Op, r *recorded) *call {
	t.Helper()
	c := &call{op: op, in: make([]kernelapi.Tensor, len(op.Inputs)), attrs: attr.Map{}}
	for _, arg := range r.Args {
		name, text, _ := strings.Cut(arg, "=")
		i := op.InputIndex(name)
		if i < 0 {
			if op.AttrIndex(name) < 0 {
				t.Fatalf("%v: the op takes %s", r, op.Signature())
			}
			c.attrs[name] = attr.Of(text)
			continue
		}
		c.in[i] = parseTensor(t, text)
		input, err := rt.NewTensor(c.in[i].Tensor, func(data []byte) error { copy(data, c.in[i].Data); return nil })
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(input.Release)
		c.args = append(c.args, opkit.Input(name, input))
	}
	c.args = append(c.args, opkit.Attrs(c.attrs))
	for _, text := range r.Want {
		c.want = append(c.want, parseTensor(t, text))
	}
	return c
}

func parseTensor(t *testing.T, text string) (tensor kernelapi.Tensor) {
	t.Helper()
	text, layout, labelled := strings.Cut(text, "@")
	literal, err := attr.ParseLiteral(text)
	tensor.Set(literal.Type, attr.NCHW, literal.Dims...)
	if tensor.Data = literal.Data; err == nil && labelled {
		tensor.Layout, err = attr.ParseLayout(layout)
	}
	if err != nil {
		t.Fatal(err)
	}
	return tensor
}

// check wants the recorded dtypes and shapes, and the same bits unless the op has a bound.
func (c *call) check(outputs []*opkit.Tensor) error {
	if len(outputs) != len(c.want) {
		return fmt.Errorf("got %d outputs; want %d", len(outputs), len(c.want))
	}
	got := make([]kernelapi.Tensor, len(outputs))
	for i, out := range outputs {
		defer out.Release()
		got[i].Tensor = out.Meta()
		if want := c.want[i]; got[i].DType != want.DType || !slices.Equal(got[i].Dims, want.Dims) {
			return fmt.Errorf("output %d is %v; want %v", i, got[i].Tensor, want.Tensor)
		}
		if err := out.ReadBytes(func(data []byte) { got[i].Data = slices.Clone(data) }); err != nil {
			return err
		}
	}
	switch {
	case c.op.Bound != meta.Bound{}:
		return c.checkBound(got)
	case c.roundsComplexNumbers():
		return checkComplex(c.want[0], got[0])
	}
	return compare.Given(c.op, &kernelapi.Case{Want: c.want}).Check(got)
}

func (c *call) checkBound(got []kernelapi.Tensor) error {
	inferred, err := cases.New(c.op, c.in, c.attrs)
	if err != nil {
		return err
	}
	expected, err := compare.Expect(inferred, generic.New().Describe().Kernels, false)
	if err != nil {
		return err
	}
	return expected.Around(c.want).Check(got)
}

// roundsComplexNumbers reports whether the call is one whose steps IEEE 754 leaves open.
func (c *call) roundsComplexNumbers() bool {
	return slices.Contains([]string{"multiply", "divide", "abs"}, c.op.Name) && c.in[0].DType.IsComplex()
}

// checkComplex allows 4 epsilons of each element's magnitude.
func checkComplex(want, got kernelapi.Tensor) error {
	epsilon, parts := 0x1p-52, want.DType.Size()/cases.Part(want.DType).Size()
	if cases.Part(want.DType) == attr.Float32 {
		epsilon = 0x1p-23
	}
	return compare.Within("out", want, got, func(i int) float64 {
		return 4 * epsilon * cmplx.Abs(attr.ScalarAt(want.DType, want.Data, i/parts).Complex())
	})
}
