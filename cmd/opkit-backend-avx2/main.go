// Command opkit-backend-avx2 is the avx2 backend as a plugin.
package main

import (
	"github.com/opkit/opkit/backends/avx2"
	"github.com/opkit/opkit/kernelapi/serve"
)

func main() { serve.Serve(avx2.New()) }
