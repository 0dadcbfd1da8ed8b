// Command opkit-backend-openblas serves matmul from OpenBLAS. The native library
// stays in this process, so hosts need no cgo and outlive its crashes.
package main

import (
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/kernelapi/serve"
)

func main() { serve.Serve(backend()) }

func backend() kernelapi.Description {
	useCallingThreadOnly()
	return kernelapi.Description{
		Name:     "openblas",
		Version:  libraryVersion(),
		Priority: kernelapi.PriorityCustom,
		Kernels:  []kernelapi.Kernel{matmulKernel(sgemm, sgemv), matmulKernel(dgemm, dgemv)},
	}
}
