// Command opkit-backend-generic is the generic backend as a plugin.
package main

import (
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/kernelapi/serve"
)

func main() { serve.Serve(generic.New()) }
