package kernelapi_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// A backend is a name, a priority and some kernels. This one is linked into the host.
// Package serve makes a plugin of the same Description.
func Example() {
	backend := kernelapi.Description{
		Name:     "mine",
		Priority: kernelapi.PriorityCustom,
		Kernels: []kernelapi.Kernel{
			kernelapi.Binary("add", func(x, y, out []float32) {
				for i := range out {
					out[i] = x[i] + y[i]
				}
			}),
		},
	}

	ctx := context.Background()
	rt := must(opkit.Open(ctx, opkit.WithBackend(backend)))
	defer rt.Close()

	x := must(opkit.FromSlice(rt, []float32{1, 2, 3, 4}, 2, 2))
	y := must(opkit.FromSlice(rt, []float32{10, 20}))
	var how opkit.Explanation
	fmt.Println(must(rt.Add(ctx, x, y, opkit.Report(&how))))
	fmt.Println("ran on", how.Backend)
	// Output:
	// [[11. 22.]
	//  [13. 24.]]
	// ran on mine
}

// A unit test can call a kernel directly, with no host.
func ExampleUnary() {
	reciprocal := kernelapi.Unary("reciprocal", func(x, out []float32) {
		for i, v := range x {
			out[i] = 1 / v
		}
	})

	out := make([]float32, 3)
	err := reciprocal.Run(&kernelapi.Call{
		In:  []kernelapi.Tensor{kernelapi.NewTensor([]float32{1, -2, 4}, 3)},
		Out: []kernelapi.Tensor{kernelapi.NewTensor(out, 3)},
	})
	fmt.Println(out, err)
	// Output: [1 -0.5 0.25] <nil>
}

// Accept leaves the calls that a kernel cannot handle to other backends.
func ExampleKernel_accept() {
	reciprocal := kernelapi.Unary("reciprocal", func(x, out []float32) {
		for i := 0; i < len(x); i += 2 {
			out[i], out[i+1] = 1/x[i], 1/x[i+1]
		}
	})
	reciprocal.Accept = func(c *kernelapi.Call) error {
		if c.In[0].Len()%2 != 0 {
			return errors.New("it needs an even number of elements")
		}
		return nil
	}

	ctx := context.Background()
	backend := kernelapi.Description{Name: "pairs", Priority: kernelapi.PriorityCustom, Kernels: []kernelapi.Kernel{reciprocal}}
	rt := must(opkit.Open(ctx, opkit.WithBackend(backend), opkit.WithBackendFolders())) // no plugins
	defer rt.Close()

	for _, values := range [][]float32{{1, 2}, {1, 2, 4}} {
		var how opkit.Explanation
		y := must(rt.Reciprocal(ctx, must(opkit.FromSlice(rt, values)), opkit.Report(&how)))
		fmt.Println(must(opkit.Values[float32](y)), "on", how.Backend)
	}
	// Output:
	// [1 0.5] on pairs
	// [1 0.5 0.25] on builtin
}

// A backend can define an op of its own, which hosts call by name.
func ExampleCustomOp() {
	op := kernelapi.CustomOp{Op: meta.Op{
		Name:    "acme.reverse",
		Doc:     "gives the elements of a vector in reverse order.",
		Inputs:  []meta.Input{{Name: "x"}},
		Outputs: []meta.Output{{Name: "out"}},
		Infer: func(c *meta.Call) error {
			if !c.In[0].UnknownRank && c.In[0].Rank() != 1 {
				return meta.Invalidf("x", "got rank %d; want a vector", c.In[0].Rank())
			}
			c.Out[0].SetLike(c.In[0])
			return nil
		},
	}}
	kernel := kernelapi.Kernel{Op: "acme.reverse", DType: attr.Int32, Run: func(c *kernelapi.Call) error {
		out := kernelapi.Values[int32](c.Out[0])
		copy(out, kernelapi.Values[int32](c.In[0]))
		slices.Reverse(out)
		return nil
	}}

	ctx := context.Background()
	backend := kernelapi.Description{Name: "acme", Ops: []kernelapi.CustomOp{op}, Kernels: []kernelapi.Kernel{kernel}}
	rt := must(opkit.Open(ctx, opkit.WithBackend(backend)))
	defer rt.Close()

	vector := must(opkit.FromSlice(rt, []int32{1, 2, 3}))
	fmt.Println(must(rt.Run(ctx, "acme.reverse", opkit.Input("x", vector)))[0])

	matrix := must(opkit.FromSlice(rt, []int32{1, 2, 3, 4}, 2, 2))
	_, err := rt.Run(ctx, "acme.reverse", opkit.Input("x", matrix))
	fmt.Println(err)
	// Output:
	// [3 2 1]
	// acme.reverse: x: got rank 2; want a vector
}

// Each row is summed by one thread, so the result does not depend on the thread count.
func ExampleCall_Parallel() {
	sumRows := func(c *kernelapi.Call) {
		x, out := kernelapi.Values[float32](c.In[0]), kernelapi.Values[float32](c.Out[0])
		width := c.In[0].Dims[1]
		const elementsPerPiece = 16 << 10
		c.Parallel(len(out), elementsPerPiece/max(width, 1), func(lo, hi int) {
			for row := lo; row < hi; row++ {
				out[row] = 0
				for _, v := range x[row*width:][:width] {
					out[row] += v
				}
			}
		})
	}

	sums := make([]float32, 2)
	sumRows(&kernelapi.Call{
		In:  []kernelapi.Tensor{kernelapi.NewTensor([]float32{1, 2, 3, 4, 5, 6}, 2, 3)},
		Out: []kernelapi.Tensor{kernelapi.NewTensor(sums, 2)},
	})
	fmt.Println(sums)
	// Output: [6 15]
}

// The table is a constant of the Program, so it is sorted once for all three runs.
func ExamplePacked() {
	op := kernelapi.CustomOp{Op: meta.Op{
		Name:    "acme.rank",
		Doc:     "counts the entries of a table that are below each element of x.",
		Inputs:  []meta.Input{{Name: "x"}, {Name: "table"}},
		Outputs: []meta.Output{{Name: "out"}},
		Infer: func(c *meta.Call) error {
			c.Out[0].SetLike(c.In[0])
			return nil
		},
	}}
	kernel := kernelapi.Kernel{Op: "acme.rank", DType: attr.Int64, Run: func(c *kernelapi.Call) error {
		sortTable := func() []int64 {
			fmt.Println("sorting")
			return slices.Sorted(slices.Values(kernelapi.Values[int64](c.In[1])))
		}
		sorted, ok := kernelapi.Packed(c, c.In[1], "sorted", sortTable)
		if !ok { // the table is not a constant
			sorted = sortTable()
		}
		out := kernelapi.Values[int64](c.Out[0])
		for i, v := range kernelapi.Values[int64](c.In[0]) {
			below, _ := slices.BinarySearch(sorted, v)
			out[i] = int64(below)
		}
		return nil
	}}

	ctx := context.Background()
	backend := kernelapi.Description{Name: "acme", Ops: []kernelapi.CustomOp{op}, Kernels: []kernelapi.Kernel{kernel}}
	rt := must(opkit.Open(ctx, opkit.WithBackend(backend)))
	defer rt.Close()

	b := rt.NewBuilder()
	table := b.Constant(must(opkit.FromSlice(rt, []int64{7, 1, 3})))
	ranks := b.Call(ctx, "acme.rank", []opkit.Value{b.Input("x", attr.Int64, 1), table})
	program := must(b.Build(ctx, ranks...))
	defer program.Close()
	for _, x := range []int64{0, 5, 9} {
		fmt.Println(must(program.Run(ctx, opkit.Input("x", must(opkit.FromSlice(rt, []int64{x})))))[0])
	}
	// Output:
	// sorting
	// [0]
	// [2]
	// [3]
}

// must stands for the error handling of a real program.
func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
