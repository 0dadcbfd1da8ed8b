package avx512_test

import (
	"context"
	"fmt"
	"log"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/backends/avx2"
	"github.com/opkit/opkit/backends/avx512"
)

// This links avx512 into the program, and avx2 for CPUs that lack AVX-512. The host uses the best that
// the CPU can run, or else portable Go. Package native makes the same choice, and covers Arm too.
func ExampleNew() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx, opkit.WithBackend(avx512.New()), opkit.WithBackend(avx2.New()))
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
