package vector

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/formula"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func init() { family(arangeKernels) }

func arangeKernels(m machine) (kernels []kernelapi.Kernel) {
	floats, integers := &progression[float64]{isa: m.isa}, &progression[int64]{isa: m.isa}
	for _, dtype := range meta.Reals.List() {
		kernels = append(kernels, kernelapi.Kernel{Op: "arange", DType: dtype, MinWork: searchMinWork, Run: func(c *kernelapi.Call) error {
			start, step := c.Attrs.Scalar("start"), c.Attrs.Scalar("step")
			switch {
			case dtype.IsFloat():
				floats.write(c, start.Float(), step.Float())
			case dtype == attr.Uint64: // it may wrap on the way: InferMeta has checked that every result fits
				integers.write(c, int64(kernelapi.ScalarAttr[uint64](c, "start")), kernelapi.ScalarAttr[int64](c, "step"))
			default:
				integers.write(c, kernelapi.ScalarAttr[int64](c, "start"), kernelapi.ScalarAttr[int64](c, "step"))
			}
			return nil
		}})
	}
	return kernels
}

const progressionLen = 1024

// A progression computes start + i·step in T, a stretch at a time, and casts that to the output's dtype.
type progression[T float64 | int64] struct {
	isa  simd.ISA
	room scratch.Objects[progressionRoom[T]]
}

type progressionRoom[T any] struct {
	counting, values [progressionLen]T
	terms            [3]T
}

func (p *progression[T]) write(c *kernelapi.Call, start, step T) {
	out, wide := &c.Out[0], attr.DataTypeOf[T]()
	scale, cast, size := simd.Maps(wide.String())["scale"], castMap(wide, out.DType), out.DType.Size()
	c.Parallel(out.Len(), pieceFloats, func(lo, hi int) {
		r := p.room.Get()
		defer p.room.Put(r)
		if r.counting[1] == 0 {
			for i := range r.counting {
				r.counting[i] = T(i)
			}
		}
		term := func(i int) formula.Rows { return formula.Rows{Data: attr.Bytes(r.terms[i : i+1])} }
		counting, values := formula.Rows{Data: attr.Bytes(r.counting[:])}, formula.Rows{Data: attr.Bytes(r.values[:])}
		for ; lo < hi; lo += progressionLen {
			n, results := min(progressionLen, hi-lo), formula.Rows{Data: out.Data, At: lo * size}
			if r.terms = [3]T{T(lo), step, start}; out.DType == wide {
				formula.InOrder(p.isa, scale, 1, n, results, counting, term(0), term(1), term(2))
				continue
			}
			formula.InOrder(p.isa, scale, 1, n, values, counting, term(0), term(1), term(2))
			formula.InOrder(p.isa, cast, 1, n, results, values)
		}
	})
}
