package kernelapi_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// drawBroadcast gives an output's dims, and those of inputs that broadcast to just that.
func drawBroadcast(t *rapid.T, count int) (out []int, inputs [][]int) {
	inputs = make([][]int, count)
	for range rapid.IntRange(0, 6).Draw(t, "rank") {
		dim := min(rapid.SampledFrom([]int{3, 2, 1, 7, 600, 0}).Draw(t, "dim"), 40_000/max(1, meta.Product(out)))
		out = append(out, dim)
		holders := rapid.IntRange(1, 1<<count-1).Draw(t, "inputs that have the dim")
		for i := range inputs {
			if holders>>i&1 != 0 {
				inputs[i] = append(inputs[i], dim)
			} else if len(inputs[i]) > 0 {
				inputs[i] = append(inputs[i], 1)
			}
		}
	}
	return out, inputs
}

// sourceOf is the element of an input that meets element i of the output.
func sourceOf(i int, out, in []int) (at int) {
	stride := 1
	for back := 1; back <= len(in); back++ {
		at += i % out[len(out)-back] % in[len(in)-back] * stride
		i, stride = i/out[len(out)-back], stride*in[len(in)-back]
	}
	return at
}

func TestBroadcastWalksAnyStretchOfTheOutput(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		out, inputs := drawBroadcast(t, kernelapi.MaxOperands)
		hi := meta.Product(out) - rapid.IntRange(0, meta.Product(out)).Draw(t, "left at the end")
		next := rapid.IntRange(0, hi).Draw(t, "lo")
		var b kernelapi.Broadcast
		b.Init(out, inputs...)
		b.Rows(next, hi, func(at, n int, starts [kernelapi.MaxOperands]int) {
			if at != next || n < 1 {
				t.Fatalf("a row of %d starts at %d, want %d", n, at, next)
			}
			for i, got := range starts {
				for j := range n {
					if want := sourceOf(at+j, out, inputs[i]); got != want {
						t.Fatalf("%v to %v: element %d reads %d, want %d", inputs[i], out, at+j, got, want)
					}
					if !b.Repeats(i) {
						got++
					}
				}
			}
			next += n
		})
		if next != hi {
			t.Fatalf("the rows end at %d, want %d", next, hi)
		}
	})
}

func TestInputsOfOneShapeMakeOneRow(t *testing.T) {
	var b kernelapi.Broadcast
	if b.Init([]int{2, 1, 3, 4}, []int{2, 1, 3, 4}, nil); b.Rank != 1 || b.Dims[0] != 24 || b.Repeats(0) || !b.Repeats(1) {
		t.Errorf("got %+v", b)
	}
}

func counting(dims []int) kernelapi.Tensor {
	values := make([]int32, meta.Product(dims))
	for i := range values {
		values[i] = int32(i)
	}
	return kernelapi.NewTensor(values, dims...)
}

func TestBinaryPairsTheRightElements(t *testing.T) {
	pair := kernelapi.Binary("pair", func(x, y []int32, out []int64) {
		for i := range out {
			out[i] = int64(x[i])<<32 | int64(y[i])
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		dims, in := drawBroadcast(t, 2)
		out := slices.Repeat([]int64{-1}, meta.Product(dims))
		if err := pair.Run(&kernelapi.Call{In: []kernelapi.Tensor{counting(in[0]), counting(in[1])}, Out: []kernelapi.Tensor{kernelapi.NewTensor(out, dims...)}}); err != nil {
			t.Fatal(err)
		}
		for i, got := range out {
			if want := int64(sourceOf(i, dims, in[0])<<32 | sourceOf(i, dims, in[1])); got != want {
				t.Fatalf("%v: element %d is %#x, want %#x", in, i, got, want)
			}
		}
	})
}

func TestUnaryVisitsEachElementOnce(t *testing.T) {
	increment := kernelapi.Unary("increment", func(x, out []int32) {
		for i, v := range x {
			out[i] = v + 1
		}
	})
	for _, n := range []int{0, 1, 16384, 16385, 50_001} {
		x := []kernelapi.Tensor{counting([]int{n})}
		if err := increment.Run(&kernelapi.Call{In: x, Out: x}); err != nil {
			t.Fatal(err)
		}
		if want := kernelapi.Values[int32](counting([]int{n + 1}))[1:]; !slices.Equal(kernelapi.Values[int32](x[0]), want) {
			t.Errorf("in place, %d elements are not each increased by 1", n)
		}
	}
}
