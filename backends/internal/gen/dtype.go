package main

import (
	"slices"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

// A dtype says how elements lie in memory, and in what lanes a kernel works on them.
type dtype struct {
	name          string // as package attr prints it
	stored, lanes vm.Type
	// exact promises that the values to be stored need neither rounding nor wrapping.
	exact bool
}

var (
	f16  = dtype{name: "float16", stored: vm.F16, lanes: vm.F32}
	bf16 = dtype{name: "bfloat16", stored: vm.U16, lanes: vm.F32}
	f32  = plainDType(vm.F32)
	f64  = plainDType(vm.F64)

	i8, i16, i32, i64 = plainDType(vm.I8), plainDType(vm.I16), plainDType(vm.I32), plainDType(vm.I64)
	u8, u16, u32, u64 = plainDType(vm.U8), plainDType(vm.U16), plainDType(vm.U32), plainDType(vm.U64)

	// A boolean is loaded as 0 or 1, and stored from a mask of any width.
	boolean = dtype{name: "bool", stored: vm.U8, lanes: vm.U8}

	floatDTypes    = []dtype{f16, bf16, f32, f64}
	signedDTypes   = []dtype{i8, i16, i32, i64}
	unsignedDTypes = []dtype{u8, u16, u32, u64}
	integerDTypes  = slices.Concat(signedDTypes, unsignedDTypes)
	realDTypes     = slices.Concat(floatDTypes, integerDTypes)
)

func plainDType(t vm.Type) dtype { return dtype{name: t.Go(), stored: t, lanes: t} }

func (d dtype) size() int { return d.stored.Size() }

func (d dtype) isFloat() bool { return d.lanes.IsFloat() }

// ofSize returns the real dtypes, and bool, whose elements have so many bytes.
func ofSize(size int) []dtype {
	return slices.DeleteFunc(slices.Concat(unsignedDTypes, signedDTypes, floatDTypes, []dtype{boolean}), func(d dtype) bool { return d.size() != size })
}

// suffix ends the names of the dtype's kernels.
func (d dtype) suffix() string {
	switch d.name {
	case bf16.name:
		return "BF16"
	case boolean.name:
		return "Bool"
	}
	return string(d.stored)
}

// in returns a dtype that is worked on in wider lanes.
func (d dtype) in(lanes vm.Type) dtype {
	d.lanes = lanes
	return d
}

// signed returns the signed dtype of an integer's size.
func (d dtype) signed() dtype { return plainDType("I" + d.stored[1:]) }

func (d dtype) unsigned() dtype { return plainDType(vm.Unsigned(d.size())) }

// load reads count elements into the first lanes.
func (d dtype) load(k *vm.Kernel, m vm.Mem, count int) vm.Vec {
	v := k.LoadFirst(d.stored, m, count)
	if d.name == bf16.name {
		v = v.As(vm.U16).Widen().Shl(16).As(vm.F32)
	}
	return v.WidenTo(d.lanes.Size()).As(d.lanes)
}

// store writes the first count lanes of each vector, one after another. Floats are rounded, and integers wrap.
func (d dtype) store(m vm.Mem, count int, vecs ...vm.Vec) {
	b := d.narrowable(vecs)
	for b[0].Type.Size() > d.size() {
		if len(b)%2 == 0 && count == b[0].Lanes() {
			b, count = b[:len(b)/2].build(func(i int) vm.Vec { return b[2*i].Pack(b[2*i+1]) }), 2*count
		} else {
			b = b.zip(vm.Vec.Pack, b)
		}
	}
	if d.name == boolean.name {
		b = b.with(vm.Vec.And, 1)
	}
	for i, v := range b {
		v.StoreFirst(m.Offset(i*count*d.size()), count)
	}
}

// narrowable returns lanes whose values are the bits to be stored.
func (d dtype) narrowable(b batch) batch {
	if d.isFloat() && d.size() < 8 && b[0].Type == vm.F64 {
		b = b.apply(vm.Vec.Narrow)
	}
	k, size := b.kernel(), b[0].Type.Size()
	switch {
	case d.name == f16.name:
		return b.apply(vm.Vec.Narrow)
	case d.name == bf16.name && d.exact:
		return b.as(vm.U32).apply(func(v vm.Vec) vm.Vec { return v.Shr(16) })
	case d.name == bf16.name:
		belowHalf := k.Bits(vm.U32, 0x7FFF)
		return b.apply(func(v vm.Vec) vm.Vec {
			bits := v.As(vm.U32)
			tiesToEven := bits.Add(belowHalf).Add(bits.Shl(15).Shr(31))
			return tiesToEven.Or(v.IsNaN()).Shr(16) // rounding could carry a NaN into an infinity
		})
	case d.name == boolean.name:
		return b.as(plainDType(b[0].Type).signed().lanes)
	case size == d.size() || d.exact:
		return b
	}
	return b.as(vm.Unsigned(size)).each(vm.Vec.And, k.Bits(vm.Unsigned(size), 1<<(8*d.size())-1))
}
