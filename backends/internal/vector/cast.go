package vector

import (
	"fmt"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

// castLoop adapts a micro-kernel, which knows 16-bit floats only by their bits.
func castLoop[In, Out, From, To attr.Element](loop func(dst []To, x []From)) func(x []In, out []Out) {
	return func(x []In, out []Out) { loop(attr.Elements[To](attr.Bytes(out)), attr.Elements[From](attr.Bytes(x))) }
}

// casts holds the conversions by source and then by destination.
type casts map[attr.DataType]map[attr.DataType]func(*kernelapi.Call) error

func (all casts) add(to attr.DataType, k kernelapi.Kernel) {
	if all[k.DType] == nil {
		all[k.DType] = map[attr.DataType]func(*kernelapi.Call) error{}
	}
	all[k.DType][to] = k.Run
}

// addCasts adds the conversions between T and float32.
func addCasts[T, Bits attr.Element](all casts, to func([]float32, []Bits), from func([]Bits, []float32)) {
	all.add(attr.Float32, kernelapi.Unary("cast", castLoop[T, float32](to)))
	all.add(attr.DataTypeOf[T](), kernelapi.Unary("cast", castLoop[float32, T](from)))
}

func init() { family(castKernels) }

func castKernels(m machine) []kernelapi.Kernel {
	all := casts{}
	addCasts[attr.F16](all, m.isa.CastF16ToF32, m.isa.CastF32ToF16)
	addCasts[attr.BF16](all, m.isa.CastBF16ToF32, m.isa.CastF32ToBF16)
	addCasts[float64](all, m.isa.CastF64ToF32, m.isa.CastF32ToF64)
	addCasts[int8](all, m.isa.CastI8ToF32, m.isa.CastF32ToI8)
	addCasts[uint8](all, m.isa.CastU8ToF32, m.isa.CastF32ToU8)
	addCasts[int16](all, m.isa.CastI16ToF32, m.isa.CastF32ToI16)
	addCasts[uint16](all, m.isa.CastU16ToF32, m.isa.CastF32ToU16)
	addCasts[int32](all, m.isa.CastI32ToF32, m.isa.CastF32ToI32)
	all.add(attr.Float32, kernelapi.Unary("cast", castLoop[int64, float32](m.isa.CastI64ToF32)))

	var kernels []kernelapi.Kernel
	for _, from := range attr.DataTypes() {
		to := all[from]
		if to == nil {
			continue
		}
		kernels = append(kernels, kernelapi.Kernel{
			Op: "cast", DType: from, MinWork: castMinWork,
			Run: func(c *kernelapi.Call) error { return to[c.Out[0].DType](c) },
			Accept: func(c *kernelapi.Call) error {
				if dtype := c.Attrs.DType("dtype"); to[dtype] == nil {
					return fmt.Errorf("it has no vector conversion from %v to %v", from, dtype)
				}
				return nil
			},
		})
	}
	return kernels
}
