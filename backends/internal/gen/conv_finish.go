package main

import "github.com/opkit/opkit/backends/internal/gen/vm"

// The kernels of convolutions take a set of these stages, which package simd declares and explains.
const (
	addsBias = 1 << iota
	resumes
	addsResidual
	floors
	caps
	leaks
	swishes
	rescales
)

// The places of the stages' numbers in the argument terms.
const (
	lowTerm = iota
	highTerm
	slopeTerm
	scaleTerm
	shiftTerm
)

const finishParams = "bias, residual *float32, terms *[5]float32, stages int"

// stageTrials are sets that between them have every stage, and keep the differences between results.
var stageTrials = []int{0, addsBias | floors | caps, resumes | addsResidual | leaks, addsBias | addsResidual | swishes | rescales}

func hasStage(k *vm.Kernel, stages int) vm.Cond { return k.Arg("stages").And(stages).Ne(0) }

// activate applies the stages that follow the residual to a batch of variables. It needs four more Vecs.
func activate(sums batch) {
	k := sums.kernel()
	term := func(i int) vm.Vec { return k.Broadcast(vm.F32, k.Arg("terms").At(i*floatBytes)) }
	update := func(f func(v vm.Vec) vm.Vec) {
		for _, v := range sums {
			v.Set(f(v))
		}
	}
	k.If(hasStage(k, floors|caps|leaks|swishes|rescales), func() {
		k.If(hasStage(k, floors), func() { update(term(lowTerm).Larger) })
		k.If(hasStage(k, caps), func() { update(term(highTerm).Smaller) })
		k.If(hasStage(k, leaks), func() {
			slope := term(slopeTerm)
			update(func(v vm.Vec) vm.Vec { return v.Mul(slope).Larger(v) })
		})
		k.If(hasStage(k, swishes), func() {
			sixth, half, zero := k.Const(vm.F32, 1.0/6), k.Const(vm.F32, 0.5), k.Zero(vm.F32)
			// Capping the product at a half gives the bits of capping the sum at 1, with one constant less.
			update(func(v vm.Vec) vm.Vec { return v.Mul(v.Mul(sixth).AtMost(half).Add(half).AtLeast(zero)) })
		})
		k.If(hasStage(k, rescales), func() {
			scale, shift := term(scaleTerm), term(shiftTerm)
			update(func(v vm.Vec) vm.Vec { return v.Mul(scale).Add(shift) })
		})
	})
}

// advanceArg moves a pointer argument on by another argument, which counts elements.
func advanceArg(k *vm.Kernel, pointer, step string) {
	k.SetArg(pointer, k.Arg(pointer).At(0).Index(k.Arg(step), floatBytes).Addr())
}

// advance moves a pointer on by an argument that counts elements.
func advance(k *vm.Kernel, pointer vm.Int, step string) {
	pointer.Set(pointer.At(0).Index(k.Arg(step), floatBytes).Addr())
}
