package onnx_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing/fstest"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/backends/native"
	"github.com/opkit/opkit/internal/check/onnxtext"
	"github.com/opkit/opkit/onnx"
)

var models = fstest.MapFS{
	"model.onnx": {Data: onnxtext.Model(`opset 17
		input x float32[batch,2]
		y = Add x float32:[10,20]
		output y float32[batch,2]`)},
	"text.onnx": {Data: onnxtext.Model(`opset 20
		input text string[1]
		words,count = StringSplit text
		output count int64[1]`)},
}

func ExampleLoad() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	program, err := onnx.Load(ctx, rt, models, "model.onnx")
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

// The file is onnx/model.onnx of Xenova/all-MiniLM-L6-v2.
func ExampleLoadFile() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx, opkit.WithBackend(native.New()))
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	program, err := onnx.LoadFile(ctx, rt, "minilm.onnx")
	if err != nil {
		log.Fatal(err)
	}
	defer program.Close()

	ids, _ := opkit.FromSlice(rt, []int64{101, 7592, 2088, 102}, 1, 4)
	mask, _ := opkit.FromSlice(rt, []int64{1, 1, 1, 1}, 1, 4)
	types, _ := opkit.FromSlice(rt, []int64{0, 0, 0, 0}, 1, 4)
	outputs, err := program.Run(ctx,
		opkit.Input("input_ids", ids), opkit.Input("attention_mask", mask), opkit.Input("token_type_ids", types))
	if err != nil {
		log.Fatal(err)
	}
	hidden, err := opkit.Values[float32](outputs[0])
	fmt.Println(len(hidden), err)
}

func ExampleUnsupportedError() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	_, err = onnx.Load(ctx, rt, models, "text.onnx")
	if refusal, ok := errors.AsType[*onnx.UnsupportedError](err); ok {
		for _, u := range refusal.Unsupported {
			fmt.Println(u)
		}
	}
	// Output:
	// StringSplit (opset 20), 1 node, "make_words,count": strings are not supported
	// input "text": tensors of string are not supported
}
