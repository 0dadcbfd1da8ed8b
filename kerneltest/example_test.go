package kerneltest_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/kerneltest"
)

// Run checks every kernel of a backend. In a test, Check does this and reports each kernel as a subtest.
func ExampleRun() {
	backend := kernelapi.Description{Name: "mine", Kernels: []kernelapi.Kernel{
		kernelapi.Unary("reciprocal", func(x, out []float32) {
			for i, v := range x {
				out[i] = 1 / v
			}
		}),
	}}

	report, err := kerneltest.Run(context.Background(), backend, kerneltest.Options{Seed: 1})
	if err != nil {
		log.Fatal(err) // the kit could not run
	}
	for _, result := range report.Results {
		fmt.Println(result.Op, result.DType, result.Status)
	}
	fmt.Println(report.Err())
	// Output:
	// reciprocal float32 passed
	// <nil>
}

// A kernel that fails is no error of Run's: the Report has it. Here Go's max returns NaN where add_relu must give 0.
func ExampleRun_failure() {
	backend := kernelapi.Description{Name: "mine", Kernels: []kernelapi.Kernel{
		kernelapi.Binary("add_relu", func(x, y, out []float32) {
			for i := range out {
				out[i] = max(x[i]+y[i], 0)
			}
		}),
	}}

	report, err := kerneltest.Run(context.Background(), backend, kerneltest.Options{Seed: 1})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Results[0].Failure.Fault)
	fmt.Println(report.Err())
	// Output:
	// wrong NaN handling
	// 1 kernel of backend mine failed
}

// Calls replaces the kit's own cases with those that a host has recorded in the file of OPKIT_RECORD.
func ExampleOptions_calls() {
	backend := kernelapi.Description{Name: "mine", Kernels: []kernelapi.Kernel{
		kernelapi.Binary("add", func(x, y, out []float32) {
			for i := range out {
				out[i] = x[i] + y[i]
			}
		}),
	}}
	recording := `opkit calls 1
100 add x=float32[8,384] y=const:float32[384]
100 add x=float32[8,384] y=float32[8,384]
`

	report, err := kerneltest.Run(context.Background(), backend, kerneltest.Options{Seed: 1, Calls: []byte(recording)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report)
	// Output: mine: 1 kernel passed, 0 failed, 0 skipped (2 cases, seed 1)
}

// RunFile checks a built plugin, in whatever language it is written. This writes a report for CI.
func ExampleRunFile() {
	report, err := kerneltest.RunFile(context.Background(), "./opkit-backend-mine", kerneltest.Options{Seed: 1})
	if err != nil {
		log.Fatal(err)
	}
	if err := kerneltest.WriteJUnit(os.Stdout, report); err != nil {
		log.Fatal(err)
	}
	if err := report.Err(); err != nil {
		log.Fatal(err)
	}
}
