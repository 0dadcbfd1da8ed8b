package opkit_test

import (
	"context"
	"fmt"
	"log"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

func Example() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	x := must(opkit.FromSlice(rt, []float32{1, -2, 3, -4, 5, -6}, 2, 3))
	y := must(rt.FullLike(ctx, x, 0.5))
	z := must(rt.AddRelu(ctx, x, y))
	fmt.Println(opkit.Values[float32](z))
	// Output: [1.5 0 3.5 0 5.5 0] <nil>
}

func ExampleInto() {
	ctx := context.Background()
	rt := must(opkit.Open(ctx))
	defer rt.Close()

	total := must(rt.Empty(ctx, []int{3}))
	step := must(opkit.FromSlice(rt, []float32{1, 2, 3}))
	for range 10 {
		must(rt.Add(ctx, total, step, opkit.Into(total)))
	}
	fmt.Println(total)
	// Output: [10. 20. 30.]
}

func ExampleRuntime_Full() {
	ctx := context.Background()
	rt := must(opkit.Open(ctx))
	defer rt.Close()

	fmt.Println(rt.Full(ctx, []int{2}, 255, opkit.Attr("dtype", attr.Uint8)))
	_, err := rt.Full(ctx, []int{2}, 256, opkit.Attr("dtype", attr.Uint8))
	fmt.Println(err)
	// Output:
	// [255 255] <nil>
	// full: value: 256 does not fit uint8: want a whole number from 0 to 255
}

func ExampleRuntime_Transpose() {
	ctx := context.Background()
	rt := must(opkit.Open(ctx))
	defer rt.Close()

	x := must(opkit.FromSlice(rt, []int32{1, 2, 3, 4, 5, 6}, 2, 3))
	fmt.Println(must(rt.Transpose(ctx, x, []int{1, 0})))
	// Output:
	// [[1 4]
	//  [2 5]
	//  [3 6]]
}

func ExampleRuntime_ColwiseSum() {
	ctx := context.Background()
	rt := must(opkit.Open(ctx))
	defer rt.Close()

	fmt.Println(must(rt.ColwiseSum(ctx, must(rt.Eye(ctx, 2, opkit.Attr("num_columns", 3))))))
	// Output: [1. 1. 0.]
}

func ExampleRuntime_Randperm() {
	ctx := context.Background()
	rt := must(opkit.Open(ctx))
	defer rt.Close()

	// A seed gives the same values on every backend and machine.
	first := must(rt.Randperm(ctx, 100, opkit.Attr("seed", 7)))
	again := must(rt.Randperm(ctx, 100, opkit.Attr("seed", 7), opkit.Threads(1)))
	fmt.Println(first.String() == again.String(), must(rt.Sum(ctx, first)))
	// Output: true 4950
}

func ExampleRuntime_Infer() {
	rt := must(opkit.Open(context.Background()))
	defer rt.Close()

	x := meta.Tensor{DType: attr.Float32, Dims: []int{meta.Unknown, 1, 3}}
	y := meta.Tensor{DType: attr.Float64, Dims: []int{4, 1}}
	fmt.Println(rt.Infer(context.Background(), "add", opkit.InputMeta("x", x), opkit.InputMeta("y", y)))
	// Output: [float64[-1,4,3]] <nil>
}

func ExampleProgram() {
	ctx := context.Background()
	rt := must(opkit.Open(ctx))
	defer rt.Close()
	weight := must(opkit.FromSlice(rt, []float32{1, 0, -1, 2}, 2, 2))

	b := rt.NewBuilder()
	x := b.Input("x", attr.Float32, meta.Unknown, 2)
	program := must(b.Build(ctx, b.Relu(b.MatMul(x, b.Constant(weight)))))
	defer program.Close()

	batch := must(opkit.FromSlice(rt, []float32{3, 1, 1, 3}, 2, 2))
	fmt.Println(must(program.Run(ctx, opkit.Input("x", batch)))[0])
	// Output:
	// [[2. 2.]
	//  [0. 6.]]
}
