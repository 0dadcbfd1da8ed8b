package kernelapi

import (
	"github.com/opkit/opkit/attr"
)

// elementwiseGrain is a few microseconds of work for a simple loop.
const elementwiseGrain = 16 << 10

// Unary makes a kernel for an elementwise op with one input. It calls loop with slices
// of equal length, on several threads if the call is large. In is the kernel's dtype.
func Unary[In, Out attr.Element](op string, loop func(x []In, out []Out)) Kernel {
	return Kernel{Op: op, DType: attr.DataTypeOf[In](), Run: func(c *Call) error {
		x, out := attr.Elements[In](c.In[0].Data), attr.Elements[Out](c.Out[0].Data)
		if len(out) <= elementwiseGrain {
			loop(x, out)
			return nil
		}
		c.Parallel(len(out), elementwiseGrain, func(lo, hi int) { loop(x[lo:hi], out[lo:hi]) })
		return nil
	}}
}

// Binary is like Unary, for an op with two inputs. It broadcasts them, so loop
// always gets three slices of equal length.
func Binary[In, Out attr.Element](op string, loop func(x, y []In, out []Out)) Kernel {
	return Kernel{Op: op, DType: attr.DataTypeOf[In](), Run: func(c *Call) error {
		x, y, out := attr.Elements[In](c.In[0].Data), attr.Elements[In](c.In[1].Data), attr.Elements[Out](c.Out[0].Data)
		switch {
		case len(x) != len(out) || len(y) != len(out):
			broadcastBinary(c, x, y, out, loop)
		case len(out) <= elementwiseGrain:
			loop(x, y, out)
		default:
			c.Parallel(len(out), elementwiseGrain, func(lo, hi int) { loop(x[lo:hi], y[lo:hi], out[lo:hi]) })
		}
		return nil
	}}
}

func broadcastBinary[In, Out attr.Element](c *Call, x, y []In, out []Out, loop func(x, y []In, out []Out)) {
	const stretch = 512
	var b Broadcast
	b.Init(c.Out[0].Dims, c.In[0].Dims, c.In[1].Dims)
	c.Parallel(len(out), elementwiseGrain, func(lo, hi int) {
		if !b.Repeats(0) && !b.Repeats(1) {
			b.Rows(lo, hi, func(at, n int, in [MaxOperands]int) { loop(x[in[0]:][:n], y[in[1]:][:n], out[at:][:n]) })
			return
		}
		// The input that repeats is written out, so that one loop serves every case.
		copies := make([]In, min(stretch, b.Dims[0]))
		b.Rows(lo, hi, func(at, n int, in [MaxOperands]int) {
			repeated := y[in[1]]
			if b.Repeats(0) {
				repeated = x[in[0]]
			}
			for i := range copies {
				copies[i] = repeated
			}
			for done := 0; done < n; done += stretch {
				m := min(stretch, n-done)
				if b.Repeats(0) {
					loop(copies[:m], y[in[1]+done:][:m], out[at+done:][:m])
				} else {
					loop(x[in[0]+done:][:m], copies[:m], out[at+done:][:m])
				}
			}
		})
	})
}
