package opkit_test

import (
	"context"
	"encoding/json"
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

	fmt.Println(rt.Full(ctx, []int{2}, 255, opkit.DType(attr.Uint8)))
	_, err := rt.Full(ctx, []int{2}, 256, opkit.DType(attr.Uint8))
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
	first := must(rt.Randperm(ctx, 100, opkit.Seed(7)))
	again := must(rt.Randperm(ctx, 100, opkit.Seed(7), opkit.Threads(1)))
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

func ExampleScope() {
	ctx := context.Background()
	rt := must(opkit.Open(ctx))
	defer rt.Close()
	s := rt.NewScope(ctx)
	defer s.Close()

	x := s.Tensor([][]float64{{1, 10}, {2, 30}, {3, 20}})
	centred := s.Subtract(x, s.Mean(x, opkit.Axis(0)))
	covariance := s.Divide(s.MatMul(centred, centred, opkit.TransposeX()), s.Dim(x, 0)-1)
	if err := s.Err(); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f\n", covariance)
	// Output:
	// [[  1.0   5.0]
	//  [  5.0 100.0]]
}

func ExampleScope_Keep() {
	ctx := context.Background()
	rt := must(opkit.Open(ctx))
	defer rt.Close()

	normalise := func(x *opkit.Tensor) (*opkit.Tensor, error) {
		s := rt.NewScope(ctx)
		defer s.Close()
		length := s.Sqrt(s.Sum(s.Pow(x, 2), opkit.Axis(-1), opkit.KeepDim()))
		return s.Keep(s.Divide(x, s.Maximum(length, 1e-12))), s.Err()
	}
	fmt.Println(normalise(must(opkit.FromSlice(rt, []float32{3, 4}))))
	// Output: [0.6 0.8] <nil>
}

func ExampleScope_ReleaseExcept() {
	ctx := context.Background()
	rt := must(opkit.Open(ctx))
	defer rt.Close()
	s := rt.NewScope(ctx)
	defer s.Close()

	// Newton's method for square roots.
	x := s.Tensor([]float64{2, 9})
	loop, root := s.NewScope(), x
	for range 10 {
		root = loop.Divide(loop.Add(root, loop.Divide(x, root)), 2)
		loop.ReleaseExcept(root)
	}
	fmt.Printf("%.4f %v\n", opkit.Read[float64](s, root), s.Err())
	// Output: [1.4142 3.0000] <nil>
}

func ExampleBuilder_Weight() {
	ctx := context.Background()
	rt := must(opkit.Open(ctx))
	defer rt.Close()
	weights := map[string]*opkit.Tensor{"weight": must(rt.Eye(ctx, 2)), "bias": must(rt.Full(ctx, []int{2}, 1))}

	b := rt.NewBuilder()
	x := b.Input("x", attr.Float32, meta.Unknown, 2)
	_, err := b.Build(ctx, b.Linear(x, b.Weight(weights, "weight"), b.Weight(weights, "bais")))
	fmt.Println(err)
	// Output: the weight "bais" was not found; the nearest are "bias", "weight"
}

func ExampleBuilder_Number() {
	ctx := context.Background()
	rt := must(opkit.Open(ctx))
	defer rt.Close()

	b := rt.NewBuilder()
	x := b.Input("x", attr.Uint8, meta.Unknown)
	invert := must(b.Build(ctx, b.Subtract(b.Number(255), x)))
	defer invert.Close()
	fmt.Println(invert.Run(ctx, opkit.Input("x", must(opkit.FromSlice(rt, []uint8{0, 55})))))
	// Output: [[255 200]] <nil>
}

func ExampleTensor_Format() {
	rt := must(opkit.Open(context.Background()))
	defer rt.Close()

	x := must(opkit.FromSlice(rt, []float32{0.5, 1250}))
	fmt.Printf("%.2f\n%.1e\n%#v\n", x, x, x)
	// Output:
	// [   0.50 1250.00]
	// [5.0e-01 1.2e+03]
	// opkit.Tensor(float32[2], [5.00e-01 1.25e+03])
}

func ExampleRuntime_FromJSON() {
	rt := must(opkit.Open(context.Background()))
	defer rt.Close()

	document := must(json.Marshal(must(opkit.FromSlice(rt, []int32{1, 2, 3}, 1, 3))))
	fmt.Println(string(document))
	fmt.Println(rt.FromJSON(document))
	// Output:
	// {"version":1,"dtype":"int32","shape":[1,3],"values":[[1,2,3]]}
	// [[1 2 3]] <nil>
}
