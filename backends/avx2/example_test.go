package avx2_test

import (
	"context"
	"fmt"
	"log"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/backends/avx2"
)

// This links avx2 into the program. On a CPU that cannot run it, the host refuses it and computes
// in portable Go. Most programs should link package native, which chooses for the machine.
func ExampleNew() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx, opkit.WithBackend(avx2.New()))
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
