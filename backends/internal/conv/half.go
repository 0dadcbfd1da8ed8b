package conv

import (
	"errors"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// largestWidened elements are copied for one call. The generic backend cuts larger calls into tiles.
const largestWidened = 32 << 20

// inHalves serves a 16-bit dtype with a float32 kernel, on copies of the images. The filters stay as they
// are, since a constant is widened only once, as it is packed.
func (o *ops) inHalves(dtype attr.DataType, k kernelapi.Kernel) kernelapi.Kernel {
	run, accept := k.Run, k.Accept
	k.DType = dtype
	k.Accept = func(c *kernelapi.Call) error {
		elements := c.Out[0].Len()
		for i := range c.In {
			elements += c.In[i].Len()
		}
		if elements > largestWidened {
			return errors.New("the tensors are too large to widen at once")
		}
		return accept(c)
	}
	k.Run = func(c *kernelapi.Call) error {
		const filters = 1
		w := o.widenings.Get()
		w.call = *c
		w.call.In, w.call.Out = append(w.in[:0], c.In...), append(w.out[:0], c.Out...)
		for i, t := range c.In {
			if i != filters && t.Present() {
				w.in[i].DType, w.in[i].Data = attr.Float32, attr.Bytes(w.casts[i].widen(o.isa, c, t))
			}
		}
		result := &w.casts[filters]
		w.out[0].DType, w.out[0].Data = attr.Float32, attr.Bytes(result.room.Take(c.Out[0].Len()))
		err := run(&w.call)
		result.cast(o.isa, c, c.Out[0], true)
		*w = widening{casts: w.casts}
		o.widenings.Put(w)
		return err
	}
	return k
}

// A widening is the float32 form of a call.
type widening struct {
	call  kernelapi.Call
	in    [3]kernelapi.Tensor
	out   [1]kernelapi.Tensor
	casts [3]caster // the output has that of the filters
}

// A caster keeps the float32 copy of a tensor.
type caster struct {
	room          scratch.Floats
	isa           simd.ISA
	halves        []uint16
	brain, toHalf bool
	body          func(lo, hi int) // castPiece, bound once so that no call allocates
}

// widen returns the elements of t, which it copies unless they are float32 already.
func (k *caster) widen(isa simd.ISA, c *kernelapi.Call, t kernelapi.Tensor) []float32 {
	if t.DType == attr.Float32 {
		return floats(t)
	}
	wide := k.room.Take(t.Len())
	k.cast(isa, c, t, false)
	return wide
}

func (k *caster) cast(isa simd.ISA, c *kernelapi.Call, t kernelapi.Tensor, toHalf bool) {
	if k.body == nil {
		k.body = k.castPiece
	}
	k.isa, k.halves, k.brain, k.toHalf = isa, attr.Elements[uint16](t.Data), t.DType == attr.BFloat16, toHalf
	c.Parallel(len(k.halves), 2*pieceLen, k.body)
	k.halves = nil
}

func (k *caster) castPiece(lo, hi int) {
	switch wide, halves := k.room[lo:hi], k.halves[lo:hi]; {
	case k.toHalf && k.brain:
		k.isa.CastF32ToBF16(halves, wide)
	case k.toHalf:
		k.isa.CastF32ToF16(halves, wide)
	case k.brain:
		k.isa.CastBF16ToF32(wide, halves)
	default:
		k.isa.CastF16ToF32(wide, halves)
	}
}
