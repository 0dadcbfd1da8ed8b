package native_test

import (
	"context"
	"fmt"
	"log"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/backends/native"
)

// This links the fastest bundled backends into the program, which then needs no plugin files.
func ExampleNew() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx, opkit.WithBackend(native.New()))
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	x, err := opkit.FromSlice(rt, []float32{1, 2, 3, 4}, 2, 2)
	if err != nil {
		log.Fatal(err)
	}
	product, err := rt.MatMul(ctx, x, x)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(product)
	// Output:
	// [[ 7. 10.]
	//  [15. 22.]]
}
