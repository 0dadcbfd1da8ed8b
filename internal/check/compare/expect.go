package compare

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// Expected is what the outputs of one case should be.
type Expected struct {
	op      *meta.Op
	want    []kernelapi.Tensor
	allowed []func(i int) float64 // nil for an output whose bits must be equal
}

// Check compares a kernel's outputs. Wrong values give a *Difference.
func (e *Expected) Check(got []kernelapi.Tensor) (err error) {
	if len(got) != len(e.want) {
		return fmt.Errorf("there are %d outputs; expected %d", len(got), len(e.want))
	}
	for i := 0; i < len(got) && err == nil; i++ {
		if name := OutputName(e.op, i); e.allowed[i] == nil {
			err = Bits(name, e.want[i], got[i])
		} else {
			err = Within(name, e.want[i], got[i], e.allowed[i])
		}
	}
	return err
}

// OutputName names a call's i-th output.
func OutputName(op *meta.Op, i int) string {
	if op.Outputs[0].List {
		return fmt.Sprintf("%s#%d", op.Outputs[0].Name, i)
	}
	return op.Outputs[i].Name
}

// Given expects the outputs that a custom op's case lists.
func Given(op *meta.Op, c *kernelapi.Case) *Expected {
	e := sameBits(op, c.Want)
	for i, want := range c.Want {
		if c.AbsTolerance > 0 || c.RelTolerance > 0 {
			values := float64s(want)
			e.allowed[i] = func(i int) float64 { return c.AbsTolerance + c.RelTolerance*math.Abs(values[i]) }
		}
	}
	return e
}

func sameBits(op *meta.Op, want []kernelapi.Tensor) *Expected {
	return &Expected{op: op, want: want, allowed: make([]func(int) float64, len(want))}
}

// Expect works out the outputs of a filled case with the reference kernels. If
// the op has a bound they run in float64 if they can, and the bound is allowed; bundled
// asks for the same bits all the same where the op is exact.
func Expect(c *cases.Case, reference []kernelapi.Kernel, bundled bool) (*Expected, error) {
	bound := c.Op.Bound
	if bound == (meta.Bound{}) || bundled && c.Op.Exact || !slices.ContainsFunc(c.Out, rounds) {
		want, err := run(c, reference)
		return sameBits(c.Op, want), err
	}
	var want []kernelapi.Tensor
	var err error
	if c.Op.DTypes == 0 || c.Op.DTypes.Has(attr.Float64) || c.Op.DTypes.Has(attr.Complex128) {
		want, err = runWide(c, reference, func(v float64) float64 { return v })
	} else {
		want, err = run(c, reference)
	}
	if err != nil {
		return nil, err
	}
	sizes := want
	if bound.Of == meta.OfTerms {
		if sizes, err = runWide(c, reference, math.Abs); err != nil {
			return nil, err
		}
	}
	e := sameBits(c.Op, want)
	for i, out := range c.Out {
		if rounds(out) {
			terms := float64(c.Work) / float64(max(c.Out[0].Len(), 1))
			e.allowed[i] = allowance(bound, terms, limitsOf(out.DType), sizesOf(sizes[i]))
		}
	}
	return e, nil
}

// Around expects the outputs of another library instead. That one rounds too,
// so the two may be twice the bound apart.
func (e *Expected) Around(want []kernelapi.Tensor) *Expected {
	around := sameBits(e.op, want)
	for i, allowed := range e.allowed {
		if allowed != nil {
			around.allowed[i] = func(at int) float64 { return 2 * allowed(at) }
		}
	}
	return around
}

// sizesOf gives both parts of a complex element the size of the whole, since
// one part may cancel to nothing.
func sizesOf(t kernelapi.Tensor) []float64 {
	sizes := float64s(t)
	for i := 0; t.DType.IsComplex() && i < len(sizes); i += 2 {
		if whole := math.Hypot(sizes[i], sizes[i+1]); !math.IsInf(whole, 0) && !math.IsNaN(whole) {
			sizes[i], sizes[i+1] = whole, whole
		}
	}
	return sizes
}

func rounds(t meta.Tensor) bool { return cases.Part(t.DType).IsFloat() }

func allowance(bound meta.Bound, terms float64, of limits, sizes []float64) func(int) float64 {
	least := of.smallestNormal
	if bound.Of == meta.OfResultOrOne || bound.Of == meta.OfLargestResult {
		least = 1
	}
	if bound.Of == meta.OfLargestResult {
		for _, size := range sizes {
			if size = math.Abs(size); size > least && !math.IsInf(size, 0) {
				least = size
			}
		}
	}
	relative := (bound.Epsilons + bound.PerTerm*terms) * of.epsilon
	return func(i int) float64 {
		if size := math.Abs(sizes[i]); size > least {
			return relative * size
		}
		return relative * least
	}
}

func run(c *cases.Case, reference []kernelapi.Kernel) ([]kernelapi.Tensor, error) {
	kernel, err := c.Kernel(reference)
	if err != nil {
		return nil, err
	}
	call := c.Allocate()
	return call.Out, kernel.Run(call)
}

// runWide runs c in float64, with change applied to the elements of its inputs.
func runWide(c *cases.Case, reference []kernelapi.Kernel, change func(float64) float64) ([]kernelapi.Tensor, error) {
	in := slices.Clone(c.In)
	for i, t := range in {
		if rounds(t.Tensor) {
			values := float64s(t)
			for j, v := range values {
				values[j] = change(v)
			}
			in[i].DType, in[i].Data = widen(t.DType), attr.Bytes(values)
		}
	}
	given := attr.Map{}
	maps.Copy(given, c.Given)
	for _, a := range c.Attrs {
		switch a.Value.Kind() {
		case attr.KindDataType:
			given[a.Name] = attr.Of(widen(c.Attrs.DType(a.Name)))
		case attr.KindScalar: // as InferMeta rounded it for the kernel
			given[a.Name] = a.Value
		}
	}
	wide, err := cases.New(c.Op, in, given)
	if err != nil {
		return nil, err
	}
	return run(wide, reference)
}

func widen(dtype attr.DataType) attr.DataType {
	switch {
	case dtype.IsComplex():
		return attr.Complex128
	case dtype.IsFloat():
		return attr.Float64
	}
	return dtype
}
