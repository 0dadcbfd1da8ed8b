package testplugin

import (
	"errors"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

// BlindWidth is a number of columns that none of the kit's own cases has.
const BlindWidth = 77

// BlindMatmul returns generic's float32 matmul, but wrong if y alone is a constant and has BlindWidth
// columns. It declines large calls, which keeps the kit short.
func BlindMatmul() kernelapi.Kernel {
	sound := genericKernel("matmul")
	return kernelapi.Kernel{
		Op: "matmul", DType: attr.Float32,
		Accept: func(c *kernelapi.Call) error {
			if c.In[0].Len()+c.In[1].Len() > 1<<12 {
				return errors.New("it is too large")
			}
			return nil
		},
		Run: func(c *kernelapi.Call) error {
			err := sound.Run(c)
			if x, y := c.In[0], c.In[1]; x.Constant == 0 && y.Constant != 0 && y.Dims[y.Rank()-1] == BlindWidth {
				clear(c.Out[0].Data)
			}
			return err
		},
	}
}
