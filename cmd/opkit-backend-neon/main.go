// Command opkit-backend-neon is the neon backend as a plugin.
package main

import (
	"github.com/opkit/opkit/backends/neon"
	"github.com/opkit/opkit/kernelapi/serve"
)

func main() { serve.Serve(neon.New()) }
