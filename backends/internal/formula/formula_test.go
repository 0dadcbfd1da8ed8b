package formula

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/internal/kernel/cpu"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func bestISA(t testing.TB) simd.ISA {
	t.Helper()
	features, err := cpu.Detect()
	if err != nil {
		t.Fatal(err)
	}
	for _, isa := range []simd.ISA{simd.AVX512, simd.AVX2, simd.NEON} {
		if features.Check(isa.Features()) == nil {
			return isa
		}
	}
	t.Skip("this CPU cannot run the vector kernels")
	return 0
}

type sampler struct{ *rand.Rand }

func oneOf[T any](s sampler, choices ...T) T { return choices[s.IntN(len(choices))] }

func (s sampler) number() float64 {
	if s.IntN(8) == 0 {
		return oneOf(s, 0, math.Copysign(0, -1), 6, 1e-50, 3e9, math.Inf(1), math.Inf(-1), math.NaN())
	}
	return 3 * s.NormFloat64()
}

func (s sampler) tensor(dims []int) kernelapi.Tensor {
	values := make([]float32, meta.Product(dims))
	for i := range values {
		values[i] = float32(s.number())
	}
	return kernelapi.NewTensor(values, dims...)
}

func (s sampler) dims() (dims []int) {
	for range 1 + s.IntN(5) {
		if dim := oneOf(s, 1, 2, 3, 5, 8, 16, 24, 49, 130, 2100); dim*meta.Product(dims) <= 10000 {
			dims = append(dims, dim)
		}
	}
	return dims
}

func (s sampler) broadcasting(out []int) []int {
	dims := slices.Clone(out[s.IntN(2)*s.IntN(len(out)):])
	for i := range dims {
		dims[i] = oneOf(s, 1, dims[i], dims[i])
	}
	return dims
}

// formula strings together runs that have a micro-kernel, mostly each step on the result of the last.
func (s sampler) formula(inputs int) (f meta.Formula) {
	anyArg := func() meta.FormulaArg {
		if kind := oneOf(s, meta.InputArg, meta.StepArg, meta.NumberArg); kind == meta.InputArg {
			return meta.FormulaArg{Kind: kind, Index: s.IntN(inputs)}
		} else if kind == meta.StepArg && len(f.Steps) > 0 {
			return meta.FormulaArg{Kind: kind, Index: s.IntN(len(f.Steps))}
		}
		return meta.FormulaArg{Kind: meta.NumberArg, Number: s.number()}
	}
	const binary = "add subtract multiply divide maximum minimum prelu"
	for range s.IntN(4) {
		for op := range strings.FieldsSeq(oneOf(s, append(strings.Fields(binary+" abs sin cos exp"),
			"add add relu", "multiply add maximum minimum", "multiply add hardswish multiply add", "add gelu", "add silu", "add gelu_tanh",
			"subtract multiply", "add multiply add", "add relu minimum", "add hardswish", "divide maximum minimum add subtract multiply")...)) {
			step := meta.FormulaStep{Op: op, X: meta.FormulaArg{Kind: meta.InputArg}}
			if s.IntN(8) == 0 {
				step.X = anyArg()
			} else if len(f.Steps) > 0 {
				step.X = meta.FormulaArg{Kind: meta.StepArg, Index: len(f.Steps) - 1}
			}
			if slices.Contains(strings.Fields(binary), op) {
				if step.Y = anyArg(); s.IntN(6) == 0 {
					step.X, step.Y = step.Y, step.X
				}
			}
			f.Steps = append(f.Steps, step)
		}
	}
	return f
}

// spread writes out a tensor that broadcasts to dims.
func spread(t kernelapi.Tensor, dims []int) []float32 {
	values, x := make([]float32, meta.Product(dims)), kernelapi.Values[float32](t)
	for i := range values {
		at, rest, stride := 0, i, 1
		for back := 1; back <= t.Rank(); back++ {
			own, dim := t.Dims[t.Rank()-back], dims[len(dims)-back]
			at, rest, stride = at+rest%dim%own*stride, rest/dim, stride*own
		}
		values[i] = x[at]
	}
	return values
}

// stepByStep runs each op alone, on whole tensors.
func stepByStep(isa simd.ISA, f meta.Formula, inputs [][]float32) []float32 {
	n, results := len(inputs[0]), [][]float32{inputs[0]}
	for _, step := range f.Steps {
		out := kernelapi.NewTensor(make([]float32, n), n)
		p := Single(isa, simd.Maps("float32")[step.Op], &out)
		for _, arg := range []meta.FormulaArg{step.X, step.Y} {
			switch arg.Kind {
			case meta.InputArg:
				p.Tensor(attr.Bytes(inputs[arg.Index]), out.Dims)
			case meta.StepArg:
				p.Tensor(attr.Bytes(results[1+arg.Index]), out.Dims)
			case meta.NumberArg:
				p.Tensor(attr.Bytes(slices.Repeat([]float32{float32(arg.Number)}, n)), out.Dims)
			}
		}
		p.Run(new(kernelapi.Call), tileBytes, false)
		results = append(results, kernelapi.Values[float32](out))
	}
	return results[len(results)-1]
}

func TestRectanglesGetTheBitsOfTheOpsAlone(t *testing.T) {
	isa, s, rounds := bestISA(t), sampler{rand.New(rand.NewPCG(1, 2))}, 3000
	if testing.Short() {
		rounds = 200
	}
	for range rounds {
		dims := s.dims()
		out, operands := s.tensor(dims), []kernelapi.Tensor{s.tensor(s.broadcasting(dims)), s.tensor(s.broadcasting(dims))}
		got, f := kernelapi.Values[float32](out), s.formula(1+len(operands))
		second := operands[1]
		if s.IntN(3) == 0 {
			bytes := make([]int8, second.Len())
			for i := range bytes {
				bytes[i] = int8(s.IntN(256) - 128)
				kernelapi.Values[float32](operands[1])[i] = float32(bytes[i])
			}
			second = kernelapi.NewTensor(bytes, second.Dims...)
		}
		x0, want := slices.Clone(got), slices.Clone(got)
		inputs, bias := [][]float32{slices.Clone(got), spread(operands[0], dims), spread(operands[1], dims)}, Bias{}
		if axis := s.IntN(2 * len(dims)); axis < len(dims) {
			terms := s.tensor(append([]int{dims[axis]}, slices.Repeat([]int{1}, len(dims)-1-axis)...))
			bias = Bias{kernelapi.Values[float32](terms), oneOf(s, axis, axis-len(dims))}
			for i, term := range spread(terms, dims) {
				inputs[0][i] += term
			}
		}
		whole := stepByStep(isa, f, inputs)

		stride := min(len(got), oneOf(s, meta.Product(dims[s.IntN(len(dims)):])*oneOf(s, 1, 1, 2), 1+s.IntN(100)))
		columns := oneOf(s, stride, 1+s.IntN(stride))
		at := oneOf(s, 0, s.IntN(len(got)-columns+1))
		rows, ownStride := 1+(len(got)-at-columns)/stride, oneOf(s, 0, columns, columns+5)
		own := make([]float32, rows*ownStride)
		for r := range rows {
			row := at + r*stride
			if copy(want[row:row+columns], whole[row:]); ownStride != 0 {
				copy(own[r*ownStride:][:columns], x0[row:])
				clear(got[row : row+columns])
			}
		}
		target, inTile := out, ownStride != 0 && s.IntN(2) == 0
		if inTile {
			target = kernelapi.NewTensor(make([]int8, len(got)), dims...)
		}
		p := After(isa, f.String(), &target, []kernelapi.Tensor{operands[0], second}, bias)
		switch {
		case inTile:
			p.ApplyToTile(own, ownStride, at, rows, columns, stride)
			for r := range rows {
				copy(got[at+r*stride:][:columns], own[r*ownStride:])
			}
		case ownStride != 0:
			p.ApplyFrom(own, ownStride, at, rows, columns, stride)
		default:
			p.Apply(at, rows, columns, stride)
		}
		p.Release()
		for i := range got {
			if math.Float32bits(got[i]) != math.Float32bits(want[i]) && !(math.IsNaN(float64(got[i])) && math.IsNaN(float64(want[i]))) {
				t.Fatalf("%q on %v, %v and %v with a bias of %d, at %d for %dx%d by %d (x0 by %d): element %d is %v, want %v", f.String(),
					dims, operands[0].Dims, operands[1].Dims, len(bias.Values), at, rows, columns, stride, ownStride, i, got[i], want[i])
			}
		}
	}
}

func TestCommonRunsTakeOneLoop(t *testing.T) {
	isa, x := bestISA(t), kernelapi.NewTensor(make([]float32, 64), 8, 8)
	for text, want := range map[string]string{
		"add(x1,x0);relu(t0)":                                               "add+relu",
		"maximum(x0,0);minimum(6,t0)":                                       "relu+at_most",
		"maximum(x0,-0);minimum(t0,NaN)":                                    "maximum minimum",
		"multiply(x0,2);add(t0,1);multiply(t1,t0)":                          "multiply add+multiply",
		"multiply(x0,x1);add(t0,1);hardswish(t1);multiply(t2,3);add(x1,t3)": "multiply+add+hardswish+multiply+add",
	} {
		p, got := After(isa, text, &x, []kernelapi.Tensor{x}, Bias{}), []string{}
		for _, l := range p.loops {
			got = append(got, l.Op)
		}
		if p.Release(); strings.Join(got, " ") != want {
			t.Errorf("%s takes the loops %v, want %s", text, got, want)
		}
	}
}

func TestWarmCallsDoNotAllocate(t *testing.T) {
	isa, s := bestISA(t), sampler{rand.New(rand.NewPCG(3, 4))}
	out, operands, bias := s.tensor([]int{2, 50, 24}), []kernelapi.Tensor{s.tensor([]int{2, 1, 24})}, Bias{make([]float32, 24), -1}
	if n := backendtest.WarmAllocations(t, func() {
		p := After(isa, "multiply(x0,x1);sigmoid(t0);add(t1,0.5)", &out, operands, bias)
		p.Apply(0, 100, 24, 24)
		p.Release()
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkApply(b *testing.B) {
	const affine = "multiply(x0,1);add(t0,0.5);hardswish(t1);multiply(t2,1);add(t3,0.5)"
	for _, c := range []struct {
		name, text            string
		rows, columns, stride int
	}{
		{"relu/16", "relu(x0)", 256, 16, 16}, {"relu/24", "relu(x0)", 170, 24, 24}, {"relu/256", "relu(x0)", 16, 256, 256},
		{"relu/16of272", "relu(x0)", 256, 16, 272}, {"relu/64of272", "relu(x0)", 64, 64, 272}, {"relu/tile", "relu(x0)", 6, 16, 272},
		{"affine/24", affine, 170, 24, 24},
	} {
		b.Run(c.name, func(b *testing.B) {
			out := kernelapi.NewTensor(make([]float32, c.rows*c.stride), c.rows, c.stride)
			p := After(bestISA(b), c.text, &out, nil, Bias{make([]float32, c.stride), -1})
			defer p.Release()
			for b.Loop() {
				p.Apply(0, c.rows, c.columns, c.stride)
			}
		})
	}
}
