package recurrent

import (
	"fmt"
	"math"
	"slices"

	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// An activation is one of a call's, with its numbers.
type activation struct {
	function    func(isa simd.ISA, x []float32, alpha, beta float32)
	alpha, beta float32
}

var infinity = float32(math.Inf(1))

// functions work in place.
var functions = map[string]func(isa simd.ISA, x []float32, alpha, beta float32){
	"sigmoid": func(isa simd.ISA, x []float32, _, _ float32) { isa.SigmoidF32(x, x) },
	"tanh":    func(isa simd.ISA, x []float32, _, _ float32) { isa.TanhF32(x, x) },
	"relu":    func(isa simd.ISA, x []float32, _, _ float32) { isa.AffineClipF32(x, 1, 0, 0, infinity) },
	"affine": func(isa simd.ISA, x []float32, alpha, beta float32) {
		isa.AffineClipF32(x, alpha, beta, -infinity, infinity)
	},
	"hard_sigmoid": func(isa simd.ISA, x []float32, alpha, beta float32) { isa.AffineClipF32(x, alpha, beta, 0, 1) },
	"scaled_tanh": func(isa simd.ISA, x []float32, alpha, beta float32) {
		isa.AffineClipF32(x, beta, 0, -infinity, infinity)
		isa.TanhF32(x, x)
		isa.AffineClipF32(x, alpha, 0, -infinity, infinity)
	},
}

func acceptActivations(c *kernelapi.Call) error {
	for _, name := range meta.AttrAs[[]string](c.Attrs, "activations") {
		if functions[name] == nil {
			return fmt.Errorf("the activation %s has no vector form", name)
		}
	}
	return nil
}

func activationsOf(c *kernelapi.Call) (all [3]activation) {
	alpha, beta := meta.AttrAs[[]float64](c.Attrs, "activation_alpha"), meta.AttrAs[[]float64](c.Attrs, "activation_beta")
	for i, name := range meta.AttrAs[[]string](c.Attrs, "activations") {
		all[i] = activation{functions[name], float32(alpha[i]), float32(beta[i])}
	}
	return all
}

// isPlain reports whether the call has the usual activations of an lstm or a gru, and no clipping.
func (j *job) isPlain() bool {
	names, usual := meta.AttrAs[[]string](j.call.Attrs, "activations"), [...]string{"sigmoid", "tanh", "tanh"}
	return j.limit == 0 && slices.Equal(names, usual[:len(names)])
}

func (a *activation) apply(isa simd.ISA, x []float32) { a.function(isa, x, a.alpha, a.beta) }

// activate applies the i-th activation to gates.
func (j *job) activate(i int, gates []float32) {
	if j.limit > 0 {
		j.isa.AffineClipF32(gates, 1, 0, -j.limit, j.limit)
	}
	j.activations[i].apply(j.isa, gates)
}
