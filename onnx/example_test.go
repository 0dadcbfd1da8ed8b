package onnx_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/onnx"
)

// The model adds [10, 20] to each row of its input x.
func ExampleLoadFile() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	program, err := onnx.LoadFile(ctx, rt, "testdata/add.onnx")
	if err != nil {
		log.Fatal(err)
	}
	defer program.Close()

	x, _ := opkit.FromSlice(rt, []float32{1, 2}, 1, 2)
	outputs, err := program.Run(ctx, opkit.Input("x", x))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(opkit.Values[float32](outputs[0]))
	// Output: [11 22] <nil>
}

// Load takes any fs.FS, so a model can be compiled into the program with embed.FS.
func ExampleLoad() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	program, err := onnx.Load(ctx, rt, os.DirFS("testdata"), "add.onnx")
	if err != nil {
		log.Fatal(err)
	}
	defer program.Close()

	for _, input := range program.Inputs() {
		fmt.Printf("%s %v %q\n", input.Name, input.Meta, input.DimNames)
	}
	// Output: x float32[-1,2] ["batch" ""]
}

func ExampleDescribeFile() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	description, err := onnx.DescribeFile(ctx, rt, "testdata/add.onnx")
	if err != nil {
		log.Fatal(err)
	}
	for _, op := range description.Ops {
		fmt.Println(op.Nodes, op.Type)
	}
	fmt.Println("supported:", len(description.Unsupported) == 0)
	// Output:
	// 1 Add
	// supported: true
}

func ExampleUnsupportedError() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	_, err = onnx.LoadFile(ctx, rt, "testdata/strings.onnx")
	if refusal, ok := errors.AsType[*onnx.UnsupportedError](err); ok {
		for _, u := range refusal.Unsupported {
			fmt.Println(u)
		}
	}
	// Output:
	// StringSplit (opset 20), 1 node, "make_words,count": strings are not supported
	// input "text": tensors of string are not supported
}
