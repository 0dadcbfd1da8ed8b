package generic

import "github.com/opkit/opkit/kernelapi"

func networkKernels() []kernelapi.Kernel { return nil }
