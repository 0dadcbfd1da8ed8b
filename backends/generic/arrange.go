package generic

import "github.com/opkit/opkit/kernelapi"

func arrangeKernels() []kernelapi.Kernel { return nil }
