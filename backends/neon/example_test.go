package neon_test

import (
	"context"
	"fmt"
	"log"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/backends/neon"
)

// This links neon into the program. On another architecture, the host refuses it and computes
// in portable Go. Most programs should link package native, which chooses for the machine.
func ExampleNew() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx, opkit.WithBackend(neon.New()))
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
