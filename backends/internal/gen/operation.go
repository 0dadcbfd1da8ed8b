package main

import (
	"slices"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

// An operation is an elementwise op, for lanes of any type.
type operation struct {
	name string
	// parameters tells, for each input after the first, whether it is one.
	parameters []bool
	of         func(in []source) batch

	width    int  // see mapping; 0 is for an op that memory bounds
	exact    bool // its results need no rounding
	compares bool // its results are masks
}

func unaryOperation(name string, of formula) operation {
	return operation{name: name, of: func(in []source) batch { return of(in[0]) }}
}

func binaryOperation(name string, op func(x, y vm.Vec) vm.Vec) operation {
	return operation{name: name, parameters: []bool{false}, of: func(in []source) batch { return in[0]().zip(op, in[1]()) }}
}

// tunedOperation makes one that takes a tensor and so many parameters.
func tunedOperation(name string, parameters int, of func(in []source) batch) operation {
	return operation{name: name, parameters: slices.Repeat([]bool{true}, parameters), of: of}
}

// lanewise makes a formula of a short function of one vector.
func lanewise(op func(vm.Vec) vm.Vec) formula { return func(x source) batch { return x().apply(op) } }

func (op operation) exactly() operation {
	op.exact = true
	return op
}

// inBatchesOf marks an operation that arithmetic bounds.
func (op operation) inBatchesOf(width int) operation {
	op.width = width
	return op
}

// then returns the operation that passes op's results to the first input of each of the others in turn.
func (op operation) then(others ...operation) operation {
	for _, next := range others {
		first, inputs := op.of, 1+len(op.parameters)
		op = operation{
			name: op.name + "+" + next.name, parameters: slices.Concat(op.parameters, next.parameters), width: max(op.width, next.width),
			of: func(in []source) batch {
				return next.of(append([]source{func() batch { return first(in[:inputs]) }}, in[inputs:]...))
			},
		}
	}
	return op
}

// on returns op's mapping for a dtype, and for any others that have the same bits. Parameters have the type of the lanes.
func (op operation) on(d dtype, alike ...dtype) mapping {
	m := mapping{op: op.name, serves: append([]dtype{d}, alike...), out: d, in: []operand{{dtype: d}}, of: op.of, width: op.width}
	m.out.exact = op.exact
	if op.compares {
		m.out = boolean
	}
	for _, parameter := range op.parameters {
		if parameter {
			m.in = append(m.in, operand{plainDType(d.lanes), true})
		} else {
			m.in = append(m.in, operand{dtype: d})
		}
	}
	// 512 bits pay where there is much to compute, and for float32, whose formulas work in the first-level cache.
	m.anyWidth = !op.compares && (op.width > 0 || d.name == f32.name || d.name == bf16.name && !op.exact)
	if op.width == 0 {
		m.width, m.streams = mapUnroll, true
	}
	return m
}

// define adds op for each of the dtypes.
func (op operation) define(f *vm.File, dtypes ...dtype) {
	for _, d := range dtypes {
		op.on(d).add(f)
	}
}

// defineSignless adds op once for each size of integer.
func (op operation) defineSignless(f *vm.File) {
	for _, d := range signedDTypes {
		op.on(d, d.unsigned()).add(f)
	}
}

// defineForBits is defineSignless, with bool among the bytes.
func (op operation) defineForBits(f *vm.File) {
	op.on(i8, u8, boolean).add(f)
	for _, d := range signedDTypes[1:] {
		op.on(d, d.unsigned()).add(f)
	}
}
