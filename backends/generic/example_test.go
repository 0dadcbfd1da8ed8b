package generic_test

import (
	"context"
	"fmt"
	"log"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/backends/generic"
)

// Pinning a call to generic gives the reference result, to compare with that of a faster backend.
func ExampleNew() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx, opkit.WithBackend(generic.New()))
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	x, err := opkit.FromSlice(rt, []float32{1, 2, 3})
	if err != nil {
		log.Fatal(err)
	}
	var how opkit.Explanation
	reference, err := rt.Multiply(ctx, x, x, opkit.Pin("generic"), opkit.Report(&how))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reference, "on", how.Backend)
	// Output: [1. 4. 9.] on generic
}
