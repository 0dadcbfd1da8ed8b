package paddle_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/paddle"
)

func ExampleLoad() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	program, err := paddle.Load(ctx, rt, os.DirFS("testdata/layers/encoder"), "model.json")
	if err != nil {
		log.Fatal(err)
	}
	defer program.Close()

	ids, _ := opkit.FromSlice(rt, []int64{3, 1, 4}, 1, 3)
	outputs, err := program.Run(ctx, opkit.Input("ids", ids))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outputs[0].Shape())
	// Output: [1 3 8]
}

func ExampleDescribeFile() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	description, err := paddle.DescribeFile(ctx, rt, "testdata/layers/encoder/model.json")
	if err != nil {
		log.Fatal(err)
	}
	for _, input := range description.Inputs {
		fmt.Println(input.Name, input.Meta)
	}
	fmt.Println("supported:", len(description.Unsupported) == 0)
	// Output:
	// ids int64[-1,-1]
	// supported: true
}
