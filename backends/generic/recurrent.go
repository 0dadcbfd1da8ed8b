package generic

import (
	"math"

	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/realmath"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// The inputs of the recurrent ops. Initial states follow each other, as the last ones do among the outputs.
const (
	recurrentLengths = 2
	recurrentStates  = 3
	gruBias          = 4
	lstmPeephole     = 5
)

func recurrentKernels() []kernelapi.Kernel {
	kernels := forFloats(recurrentLayers[float32](), recurrentLayers[float64]())
	for i, k := range kernels {
		kernels[i].Run = func(c *kernelapi.Call) error {
			if err := lanes.CheckManyIndices(c, "sequence_length", c.In[recurrentLengths].Dims, integersOf(c, c.In[recurrentLengths]), 0, c.In[0].Dims[0]+1); err != nil {
				return err
			}
			if len(c.Out[0].Data) == 0 {
				startStates(c)
				return nil
			}
			return k.Run(c)
		}
	}
	return kernels
}

func recurrentLayers[T float]() []kernelapi.Kernel {
	return []kernelapi.Kernel{kernelOf[T]("lstm", lstm[T]), kernelOf[T]("gru", gru[T]), kernelOf[T]("simple_rnn", simpleRNN[T])}
}

// startStates puts the initial states in the outputs, where the steps then change them.
func startStates(c *kernelapi.Call) {
	for i, state := range c.Out[1:] {
		clear(state.Data[copy(state.Data, c.In[recurrentStates+i].Data):])
	}
}

// A recurrence is what the recurrent ops have in common. In its n-th turn each sequence takes its n-th step, in its own direction.
type recurrence[T float] struct {
	c                    *kernelapi.Call
	x, weight, h, out    matrix[T] // x and out have a row for each step of each sequence
	steps, batch, hidden int
	lengths              []int64
	reverse              bool
	functions            []func(float64) float64
	limit                float64
}

func recurrenceOf[T float](c *kernelapi.Call) *recurrence[T] {
	startStates(c)
	steps, batch, width, hidden := c.In[0].Dims[0], c.In[0].Dims[1], c.In[0].Dims[2], c.In[1].Dims[1]
	r := &recurrence[T]{
		c: c, steps: steps, batch: batch, hidden: hidden,
		x: denseMatrix(kernelapi.Values[T](c.In[0]), steps*batch, width), weight: denseMatrix(kernelapi.Values[T](c.In[1]), width, hidden),
		h: denseMatrix(kernelapi.Values[T](c.Out[1]), batch, hidden), out: denseMatrix(kernelapi.Values[T](c.Out[0]), steps*batch, hidden),
		lengths: integersOf(c, c.In[recurrentLengths]), reverse: c.Attrs.Bool("is_reverse"), limit: c.Attrs.Float("clip"),
	}
	alpha, beta := meta.AttrAs[[]float64](c.Attrs, "activation_alpha"), meta.AttrAs[[]float64](c.Attrs, "activation_beta")
	for i, name := range meta.AttrAs[[]string](c.Attrs, "activations") {
		r.functions = append(r.functions, gateFunction(name, alpha[i], beta[i]))
	}
	return r
}

// gate applies the i-th activation to a gate.
func (r *recurrence[T]) gate(i int, v T) T {
	if r.limit > 0 {
		v = min(max(v, T(-r.limit)), T(r.limit))
	}
	return T(r.functions[i](float64(v)))
}

// A cellStep is one step of some neighbouring units of one sequence.
type cellStep[T float] struct {
	sequence, first, count int
	x                      []T // the step's whole row
	h, out                 []T // of the units; h is the state before the step
}

// A stage multiplies a vector for each sequence by some gates' weights, and gives finish the products of each gate.
type stage[T float] struct {
	vectors      matrix[T]
	first, gates int
	finish       func(s *cellStep[T], products *[4][]T)
}

// run takes all steps. The last stage sets out, which becomes the state.
func (r *recurrence[T]) run(stages ...stage[T]) {
	const block = 16
	blocks, turn := ceilDiv(r.hidden, block), 0
	bodies := make([]func(lo, hi int), len(stages))
	for i, stage := range stages {
		bodies[i] = func(lo, hi int) {
			var products [4][]T
			room, s := make([]T, stage.gates*block), new(cellStep[T])
			for item := lo; item < hi; item++ {
				// The sequences come innermost, so that they share the weights in the cache.
				s.sequence, s.first = item%r.batch, item/r.batch*block
				row, running := r.rowAt(turn, s.sequence)
				s.count = min(block, r.hidden-s.first)
				s.x, s.h, s.out = r.x.row(row), r.h.row(s.sequence)[s.first:], r.out.row(row)[s.first:][:s.count]
				if !running {
					clear(s.out)
					continue
				}
				for gate := range stage.gates {
					products[gate] = room[gate*block:][:s.count]
					timesVector(products[gate], r.weight.rowsFrom((stage.first+gate)*r.hidden+s.first, s.count), stage.vectors.row(s.sequence))
				}
				stage.finish(s, &products)
			}
		}
	}
	for ; turn < r.steps; turn++ {
		pace.Check(r.c)
		for i, stage := range stages {
			r.c.Parallel(r.batch*blocks, grainFor(stage.gates*min(block, r.hidden)*(r.hidden+64)/2), bodies[i])
		}
		for sequence := range r.batch {
			if row, running := r.rowAt(turn, sequence); running {
				copy(r.h.row(sequence), r.out.row(row))
			}
		}
	}
}

// rowAt returns the row of x and out for a sequence's turn, and whether the sequence is that long.
func (r *recurrence[T]) rowAt(turn, sequence int) (row int, running bool) {
	length, step := r.steps, turn
	if r.lengths != nil {
		length = int(r.lengths[sequence])
	}
	if r.reverse && turn < length {
		step = length - 1 - turn
	}
	return step*r.batch + sequence, turn < length
}

// timesVector sets out to m·v, four rows at a time. At the end it repeats the last row and drops the result.
func timesVector[T float](out []T, m matrix[T], v []T) {
	for i, last := 0, m.rows-1; i <= last; i += 4 {
		a, b, c, d := m.row(i)[:len(v)], m.row(min(i+1, last))[:len(v)], m.row(min(i+2, last))[:len(v)], m.row(min(i+3, last))[:len(v)]
		var sa, sb, sc, sd T
		for k, x := range v {
			sa, sb, sc, sd = sa+T(x*a[k]), sb+T(x*b[k]), sc+T(x*c[k]), sd+T(x*d[k])
		}
		copy(out[i:], []T{sa, sb, sc, sd})
	}
}

func simpleRNN[T float](c *kernelapi.Call) {
	r := recurrenceOf[T](c)
	r.run(stage[T]{r.h, 0, 1, func(s *cellStep[T], u *[4][]T) {
		for j := range s.out {
			s.out[j] = r.gate(0, s.x[s.first+j]+u[0][j])
		}
	}})
}

func lstm[T float](c *kernelapi.Call) {
	r, peephole, coupled := recurrenceOf[T](c), kernelapi.Values[T](c.In[lstmPeephole]), c.Attrs.Bool("input_forget")
	cells, n := kernelapi.Values[T](c.Out[2]), r.hidden
	r.run(stage[T]{r.h, 0, 4, func(s *cellStep[T], u *[4][]T) {
		for j := range s.out {
			unit := s.first + j
			cell := &cells[s.sequence*n+unit]
			i, f, g, o := s.x[unit]+u[0][j], s.x[n+unit]+u[1][j], s.x[2*n+unit]+u[2][j], s.x[3*n+unit]+u[3][j]
			if peephole != nil {
				i, f = i+T(peephole[unit]**cell), f+T(peephole[n+unit]**cell)
			}
			if i = r.gate(0, i); coupled {
				f = 1 - i
			} else {
				f = r.gate(0, f)
			}
			if *cell = T(f**cell) + T(i*r.gate(1, g)); peephole != nil {
				o += T(peephole[2*n+unit] * *cell)
			}
			s.out[j] = r.gate(0, o) * T(r.functions[2](float64(*cell)))
		}
	}})
}

func gru[T float](c *kernelapi.Call) {
	r, bias := recurrenceOf[T](c), kernelapi.Values[T](c.In[gruBias])
	n := r.hidden
	if bias == nil {
		bias = make([]T, 3*n)
	}
	gate := func(s *cellStep[T], u *[4][]T, i, j int) T {
		at := i*n + s.first + j
		return r.gate(0, s.x[at]+(u[i][j]+bias[at]))
	}
	update := func(s *cellStep[T], j int, z, fromState T) {
		s.out[j] = T((1-z)*r.gate(1, s.x[2*n+s.first+j]+fromState)) + T(z*s.h[j])
	}
	if c.Attrs.Bool("linear_before_reset") {
		r.run(stage[T]{r.h, 0, 3, func(s *cellStep[T], u *[4][]T) {
			for j := range s.out {
				update(s, j, gate(s, u, 1, j), T(gate(s, u, 0, j)*(u[2][j]+bias[2*n+s.first+j])))
			}
		}})
		return
	}
	// Between the stages, out holds z.
	reset := denseMatrix(scratch.Make[T](r.batch*n), r.batch, n)
	r.run(stage[T]{r.h, 0, 2, func(s *cellStep[T], u *[4][]T) {
		for j := range s.out {
			*reset.at(s.sequence, s.first+j), s.out[j] = gate(s, u, 0, j)*s.h[j], gate(s, u, 1, j)
		}
	}}, stage[T]{reset, 2, 1, func(s *cellStep[T], u *[4][]T) {
		for j, z := range s.out {
			update(s, j, z, u[0][j]+bias[2*n+s.first+j])
		}
	}})
}

func gateFunction(name string, alpha, beta float64) func(float64) float64 {
	unless := func(below func(x float64) bool, f func(x float64) float64) func(float64) float64 {
		return func(x float64) float64 {
			if below(x) {
				return f(x)
			}
			return x
		}
	}
	negative := func(x float64) bool { return x < 0 }
	switch name {
	case "sigmoid":
		return sigmoid
	case "tanh":
		return realmath.Tanh
	case "relu":
		return func(x float64) float64 { return max(x, 0) }
	case "affine":
		return func(x float64) float64 { return float64(alpha*x) + beta }
	case "leaky_relu":
		return unless(negative, func(x float64) float64 { return alpha * x })
	case "thresholded_relu":
		return unless(func(x float64) bool { return x <= alpha }, func(float64) float64 { return 0 })
	case "scaled_tanh":
		return func(x float64) float64 { return alpha * realmath.Tanh(float64(beta*x)) }
	case "hard_sigmoid":
		return func(x float64) float64 { return min(max(float64(alpha*x)+beta, 0), 1) }
	case "elu":
		return unless(negative, func(x float64) float64 { return alpha * (realmath.Exp(x) - 1) })
	case "softsign":
		return func(x float64) float64 { return x / (1 + math.Abs(x)) }
	}
	return func(x float64) float64 { return max(x, 0) + realmath.Log(1+realmath.Exp(-math.Abs(x))) } // softplus
}
