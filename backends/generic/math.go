package generic

import "github.com/opkit/opkit/kernelapi"

func mathKernels() []kernelapi.Kernel { return nil }
