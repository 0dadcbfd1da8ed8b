// Package onnxtest runs tiny models, written as package onnxtext reads them, and compares their outputs.
package onnxtest

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/onnxtext"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx"
)

// Case is one run of a model.
type Case struct {
	Name  string
	Model string
	// In is "x=[1,2] n=int64:3". Inputs that the Model does not declare are tried
	// three ways: with fixed dims, with free dims, and with no rank.
	In string
	// Want is a literal for each output. Floats may differ by Tolerance (1e-6), absolute plus relative.
	Want      string
	Tolerance float64
	// Error, instead, is part of the text of the error from loading or running.
	Error string
}

// Check runs each case as a subtest.
func Check(t *testing.T, cases ...Case) {
	t.Helper()
	rt := Open(t)
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			for _, declarations := range c.Declarations(t) {
				got, err := c.run(t, rt, declarations)
				if err := c.judge(t, got, err); err != nil {
					t.Errorf("%v\n%s", err, declarations)
				}
			}
		})
	}
}

// Open returns a Runtime with no plugins, which is closed when the test ends.
func Open(t testing.TB, options ...opkit.Option) *opkit.Runtime {
	t.Helper()
	rt, err := opkit.Open(t.Context(), append([]opkit.Option{opkit.WithThreads(2)}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { rt.Close() })
	return rt
}

// Literal parses text.
func Literal(t testing.TB, text string) attr.Literal {
	t.Helper()
	l, err := attr.ParseLiteral(text)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// Declarations gives the lines that declare the inputs, in each of the ways.
func (c Case) Declarations(t testing.TB) []string {
	var fixed, free, unranked string
	for word := range strings.FieldsSeq(c.In) {
		name, text, _ := strings.Cut(word, "=")
		main, _, _ := strings.Cut(c.Model, "{")
		if l := Literal(t, text); !strings.Contains(main, "input "+name+" ") {
			start := fmt.Sprintf("input %s %v", name, l.Type)
			fixed += fmt.Sprintln(start + attr.Ints(l.Dims...).String())
			free += fmt.Sprintln(start + "[" + strings.Repeat("-1,", len(l.Dims)) + "]")
			unranked += fmt.Sprintln(start + "[...]")
		}
	}
	return slices.Compact([]string{fixed, free, unranked})
}

func (c Case) run(t *testing.T, rt *opkit.Runtime, declarations string) ([]attr.Literal, error) {
	program, err := onnx.LoadBytes(t.Context(), rt, onnxtext.Model(declarations+c.Model))
	if err != nil {
		return nil, err
	}
	defer program.Close()
	return Run(t, rt, program, c.In)
}

// Run runs a Program on inputs that are written as in a Case.
func Run(t testing.TB, rt *opkit.Runtime, program *opkit.Program, in string) ([]attr.Literal, error) {
	var args []opkit.Arg
	for word := range strings.FieldsSeq(in) {
		name, text, _ := strings.Cut(word, "=")
		l := Literal(t, text)
		input, err := rt.NewTensor(meta.Tensor{DType: l.Type, Dims: l.Dims}, func(data []byte) error { copy(data, l.Data); return nil })
		if err != nil {
			return nil, err
		}
		defer input.Release()
		args = append(args, opkit.Input(name, input))
	}
	outputs, err := program.Run(t.Context(), args...)
	got := make([]attr.Literal, len(outputs))
	for i, out := range outputs {
		if err == nil {
			got[i], err = attr.Snapshot(out)
		}
		out.Release()
	}
	return got, err
}

func (c Case) judge(t *testing.T, got []attr.Literal, err error) error {
	switch {
	case c.Error != "" && (err == nil || !strings.Contains(err.Error(), c.Error)):
		return fmt.Errorf("got %v and the error %q; want an error with %q", got, fmt.Sprint(err), c.Error)
	case c.Error != "":
		return nil
	case err != nil:
		return err
	}
	wants, tolerance := strings.Fields(c.Want), c.Tolerance
	if tolerance == 0 {
		tolerance = 1e-6
	}
	if len(got) != len(wants) {
		return fmt.Errorf("got %v; want %s", got, c.Want)
	}
	for i, want := range wants {
		if err := Compare(got[i], Literal(t, want), tolerance, tolerance); err != nil {
			return fmt.Errorf("output %d: got %v; want %s: %w", i, got[i], want, err)
		}
	}
	return nil
}

// Compare is NumPy's assert_allclose for floats, in which NaNs are equal. All else must be the same.
func Compare(got, want attr.Literal, relative, absolute float64) error {
	if got.Type != want.Type || !slices.Equal(got.Dims, want.Dims) {
		return fmt.Errorf("got %v%v; want %v%v", got.Type, got.Dims, want.Type, want.Dims)
	}
	for i := range meta.Product(want.Dims) {
		g, w := attr.ScalarAt(got.Type, got.Data, i), attr.ScalarAt(want.Type, want.Data, i)
		same := g == w
		if x, y := g.Float(), w.Float(); want.Type.IsFloat() {
			same = x == y || math.IsNaN(x) && math.IsNaN(y) || !math.IsInf(y, 0) && math.Abs(x-y) <= absolute+relative*math.Abs(y)
		}
		if !same {
			return fmt.Errorf("element %d is %s; want %s", i, g.Text(), w.Text())
		}
	}
	return nil
}
