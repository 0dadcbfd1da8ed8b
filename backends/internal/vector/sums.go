package vector

import (
	"fmt"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/formula"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/pairwise"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

func init() { family(sumKernels) }

var (
	sumsF32 = sumLoops(simd.SumRowsF32, simd.SumColumnsF32, simd.CarryColumnsF32)
	sumsF64 = sumLoops(simd.SumRowsF64, simd.SumColumnsF64, simd.CarryColumnsF64)
	sumsI32 = sumLoops(simd.SumRowsI32, simd.SumColumnsI32, simd.CarryColumnsI32)
	sumsI64 = sumLoops(simd.SumRowsI64, simd.SumColumnsI64, simd.CarryColumnsI64)
)

func sumLoops[T lane](rows func(dst, x []T, n int), columns, carry func(dst, x []T, stride, count int)) pairwise.Loops[T] {
	return pairwise.Loops[T]{Columns: columns, Carry: carry, Rows: func(dst, x []T, n int) {
		// The vector loop reads a whole group back from each row's end. Rows of
		// up to three have too little in a group to gain from it.
		plain := len(dst)
		if n > 3 {
			plain = min(plain, (pairwise.Lanes-1)/n)
		}
		pairwise.PlainRows(dst[:plain], x, n)
		rows(dst[plain:], x[plain*n:], n)
	}}
}

func sumKernels(m machine) []kernelapi.Kernel {
	kernels := slices.Concat(
		pairwise.Sum(sumsF32).SumKernels(), pairwise.Sum(sumsF64).SumKernels(), pairwise.Sum(sumsI32).SumKernels(), pairwise.Sum(sumsI64).SumKernels(),
		[]kernelapi.Kernel{pairwise.Mean(sumsF32).MeanKernel(), pairwise.Mean(sumsF64).MeanKernel()},
		halfSumKernels[attr.F16](m), halfSumKernels[attr.BF16](m),
	)
	for _, from := range realsAndBool.List() {
		sums := map[attr.DataType]func(c *kernelapi.Call, mean bool){
			attr.Float32: summing(m, from, sumsF32), attr.Float64: summing(m, from, sumsF64),
			attr.Int32: summing(m, from, sumsI32), attr.Int64: summing(m, from, sumsI64),
		}
		kernel := func(op string) kernelapi.Kernel {
			return kernelOf(op, from, sumMinWork, func(c *kernelapi.Call, _, _ []byte) { sums[accumulator(from, c.Out[0].DType)](c, op == "mean") })
		}
		sum := kernel("sum")
		sum.Accept = func(c *kernelapi.Call) error {
			if to := c.Attrs.DType("dtype"); sums[accumulator(from, to)] == nil {
				return fmt.Errorf("it does not sum %v in %v", from, to)
			}
			return nil
		}
		if from.IsInteger() && from.Size() < 4 {
			sum.Run = withoutWidening(m, from, sum.Run)
		}
		if kernels = append(kernels, sum); from.IsFloat() {
			kernels = append(kernels, kernel("mean"))
		}
	}
	return withMinWork(sumMinWork, kernels)
}

// withoutWidening gives the sum of a narrow integer a short cut, for a result of the same dtype.
func withoutWidening(m machine, dtype attr.DataType, widening func(*kernelapi.Call) error) func(*kernelapi.Call) error {
	wrapping := newExtreme(m, nil, "sum", map[int]attr.DataType{1: attr.Uint8, 2: attr.Uint16}[dtype.Size()])
	return func(c *kernelapi.Call) error {
		if c.Out[0].DType == dtype && len(c.In[0].Data) > 0 {
			return wrapping.run(c)
		}
		return widening(c)
	}
}

// accumulator returns the dtype in which elements are added, as if they were cast to the output's first.
func accumulator(from, to attr.DataType) attr.DataType {
	switch {
	case to.IsInteger() && !from.IsFloat() && to.Size() <= 4:
		return attr.Int32
	case to.IsInteger() && !from.IsFloat():
		return attr.Int64
	case from == to && from.Size() == 2:
		return attr.Float32
	}
	return to
}

// casting returns the loop that converts between two dtypes, whose elements have the sizes of In and Out.
func casting[In, Out attr.Element](isa simd.ISA, from, to attr.DataType) func(x []In, out []Out) {
	cast := castMap(from, to)
	return func(x []In, out []Out) {
		formula.InOrder(isa, cast, 1, len(x), formula.Rows{Data: attr.Bytes(out)}, formula.Rows{Data: attr.Bytes(x)})
	}
}

// readHalves gives s the loops that widen a half dtype in registers.
func readHalves[In, Out attr.Element](s *pairwise.Summer[In, float32, Out], half attr.DataType) {
	rows, columns := simd.SumRowsF16, simd.SumColumnsF16
	if half == attr.BFloat16 {
		rows, columns = simd.SumRowsBF16, simd.SumColumnsBF16
	}
	s.FirstRows = func(dst []float32, x []In, n int) { rows(dst, attr.Elements[uint16](attr.Bytes(x)), n) }
	s.FirstColumns = func(dst []float32, x []In, stride, count int) {
		columns(dst, attr.Elements[uint16](attr.Bytes(x)), stride, count)
	}
}

func halfSumKernels[H attr.F16 | attr.BF16](m machine) []kernelapi.Kernel {
	half := attr.DataTypeOf[H]()
	sum, mean := pairwise.InFloat32(sumsF32, casting[H, float32](m.isa, half, attr.Float32), casting[float32, H](m.isa, attr.Float32, half))
	readHalves(sum, half)
	readHalves(mean, half)
	return append(sum.SumKernels(), mean.MeanKernel())
}

// summing returns sum and mean of a dtype, in A.
func summing[A lane](m machine, from attr.DataType, loops pairwise.Loops[A]) func(c *kernelapi.Call, mean bool) {
	switch from.Size() {
	case 1:
		return newSummation[uint8](m, from, loops).run
	case 2:
		return newSummation[uint16](m, from, loops).run
	case 4:
		return newSummation[uint32](m, from, loops).run
	}
	return newSummation[uint64](m, from, loops).run
}

// A summation adds elements, which have the size of Bits, in A.
type summation[Bits attr.Element, A lane] struct {
	machine
	firstPass   *pairwise.Summer[Bits, A, A]
	laterPasses lanes.Reduction[A]
	room        scratch.Pool[A]
}

func newSummation[Bits attr.Element, A lane](m machine, from attr.DataType, loops pairwise.Loops[A]) *summation[Bits, A] {
	first, in := &pairwise.Summer[Bits, A, A]{Loops: loops, Finish: pairwise.Sum(loops).Finish}, attr.DataTypeOf[A]()
	if castMap(from, in).Op != "copy" {
		first.Widen = casting[Bits, A](m.isa, from, in)
	}
	if ofHalves, ok := any(first).(*pairwise.Summer[uint16, float32, float32]); ok && from.IsFloat() {
		readHalves(ofHalves, from)
	}
	return &summation[Bits, A]{machine: m, firstPass: first, laterPasses: lanes.Sums(loops)}
}

func (s *summation[Bits, A]) run(c *kernelapi.Call, mean bool) {
	x, out, in := attr.Elements[Bits](c.In[0].Data), &c.Out[0], attr.DataTypeOf[A]()
	var sums []A
	if out.DType.Size() == in.Size() {
		sums = attr.Elements[A](out.Data)
	} else {
		room := s.room.Get(out.Len())
		defer s.room.Put(room)
		sums = (*room)[:out.Len()]
	}
	switch l, rest := lanes.LastRun(c.In[0].Dims, c.Attrs.Ints("axis")); {
	case len(x) == 0:
		c.Parallel(len(sums), pieceFloats, func(lo, hi int) { clear(sums[lo:hi]) })
	case len(rest) == 0:
		lanes.Sum(c, s.firstPass, l, x, sums)
	default:
		room := s.room.Get(l.Count())
		defer s.room.Put(room)
		lanes.Sum(c, s.firstPass, l, x, (*room)[:l.Count()])
		s.laterPasses.Over(c, c.In[0].Dims, rest, (*room)[:l.Count()], sums)
	}
	if mean && in == attr.Float32 {
		pairwise.DivideInPlace(c, attr.Elements[float32](attr.Bytes(sums)), len(x)/len(sums))
	} else if mean {
		pairwise.DivideInPlace(c, attr.Elements[float64](attr.Bytes(sums)), len(x)/len(sums))
	}
	if out.DType.Size() != in.Size() {
		p := formula.Single(s.isa, castMap(in, out.DType), out)
		p.Tensor(attr.Bytes(sums), out.Dims)
		p.Run(c, pieceBytes, false)
	}
}
