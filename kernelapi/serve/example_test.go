package serve_test

import (
	"fmt"

	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/kernelapi/serve"
)

// This is the whole main function of a plugin. Build it as opkit-backend-mine, and
// install it with "opsctl install ./opkit-backend-mine". A host then starts it.
func ExampleServe() {
	serve.Serve(kernelapi.Description{
		Name:     "mine",
		Version:  "0.1.0",
		Priority: kernelapi.PriorityCustom,
		Kernels: []kernelapi.Kernel{
			kernelapi.Binary("add", func(x, y, out []float32) {
				for i := range out {
					out[i] = x[i] + y[i]
				}
			}),
		},
	})
}

// The record appears in the log of a host that runs with OPKIT_LOG=debug. A kernel that
// logs can still be called with no host, as it is here.
func ExampleLogger() {
	logger := serve.Logger()
	reciprocal := kernelapi.Unary("reciprocal", func(x, out []float32) {
		logger.Debug("reciprocal", "elements", len(x))
		for i, v := range x {
			out[i] = 1 / v
		}
	})

	out := make([]float32, 2)
	err := reciprocal.Run(&kernelapi.Call{
		In:  []kernelapi.Tensor{kernelapi.NewTensor([]float32{2, 4}, 2)},
		Out: []kernelapi.Tensor{kernelapi.NewTensor(out, 2)},
	})
	fmt.Println(out, err)
	// Output: [0.5 0.25] <nil>
}
