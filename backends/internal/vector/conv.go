package vector

import (
	"github.com/opkit/opkit/backends/internal/conv"
	"github.com/opkit/opkit/kernelapi"
)

func init() {
	family(func(m machine) []kernelapi.Kernel { return withMinWork(productMinWork, conv.Kernels(m.isa)) })
}
