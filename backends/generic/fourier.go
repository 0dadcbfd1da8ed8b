package generic

import (
	"math"
	"math/cmplx"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/fft"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

func fourierKernels() []kernelapi.Kernel {
	return slices.Concat(fourierOf[float32, complex64](), fourierOf[float64, complex128]())
}

func fourierOf[Part float, C complex64 | complex128]() []kernelapi.Kernel {
	return []kernelapi.Kernel{
		kernelOf[C]("fft_c2c", toSpectrum[Part]), kernelOf[Part]("fft_r2c", toSpectrum[Part]), kernelOf[C]("fft_c2r", toSignal[Part]),
		{Op: "as_complex", DType: attr.DataTypeOf[Part](), Run: copyBits},
		{Op: "as_real", DType: attr.DataTypeOf[C](), Run: copyBits},
	}
}

// toSpectrum takes the last of the axes first, since it may shrink, and the others in place.
func toSpectrum[Part float](c *kernelapi.Call) {
	x, out, axes := c.In[0], c.Out[0], c.Attrs.Ints("axes")
	for _, axis := range slices.Backward(axes) {
		transformAxis[Part](c, x, out, axis, x.Dims[axis])
		x = out
	}
}

func toSignal[Part float](c *kernelapi.Call) {
	x, out, axes := c.In[0], c.Out[0], c.Attrs.Ints("axes")
	last := axes[len(axes)-1]
	if len(axes) > 1 {
		between := kernelapi.Tensor{Tensor: x.Tensor, Data: scratch.Make[byte](len(x.Data))}
		for _, axis := range axes[:len(axes)-1] {
			transformAxis[Part](c, x, between, axis, x.Dims[axis])
			x = between
		}
	}
	transformAxis[Part](c, x, out, last, out.Dims[last])
}

// transformAxis makes transforms of length n, and keeps what out has room for. If out is real, x is one-sided.
func transformAxis[Part float](c *kernelapi.Call, x, out kernelapi.Tensor, axis, n int) {
	from, to := lanes.Along(x.Dims, axis, axis+1), lanes.Along(out.Dims, axis, axis+1)
	in, result := attr.Elements[Part](x.Data), attr.Elements[Part](out.Data)
	realIn, realOut := x.DType.IsFloat(), out.DType.IsFloat()
	// Between two conjugates, the forward transform is the inverse one.
	conjugate, divisor := fourierScaling(c, n)
	plan := fft.New(c, n)
	eachOf(c, from.Count(), 16*plan.Room(), func(c *kernelapi.Call, lo, hi int) {
		room := scratch.Make[complex128](plan.Room())
		for lane := lo; lane < hi; lane++ {
			first, firstOut := from.Start(lane), to.Start(lane)
			signal := func(k int) complex128 {
				switch at := first + k*from.Inner; {
				case k >= from.Length:
					return 0
				case realIn:
					return complex(float64(in[at]), 0)
				default:
					return complex(float64(in[2*at]), conjugate*float64(in[2*at+1]))
				}
			}
			if realOut {
				signal = mirrored(signal, n)
			}
			spectrum := plan.Forward(c, signal, room)
			c.Parallel(to.Length, pieceWork, func(lo, hi int) {
				for k := lo; k < hi; k++ {
					if at, v := firstOut+k*to.Inner, spectrum[k]; realOut {
						result[at] = Part(real(v) / divisor)
					} else {
						result[2*at], result[2*at+1] = Part(real(v)/divisor), Part(conjugate*imag(v)/divisor)
					}
				}
			})
		}
	})
}

// mirrored completes the spectrum of a real signal of length n from its first half.
func mirrored(half func(k int) complex128, n int) func(k int) complex128 {
	return func(k int) complex128 {
		switch {
		case k == 0 || 2*k == n:
			return complex(real(half(k)), 0)
		case 2*k > n:
			return cmplx.Conj(half(n - k))
		}
		return half(k)
	}
}

// fourierScaling returns the factor of imaginary parts, before and after, and what divides the result.
func fourierScaling(c *kernelapi.Call, n int) (conjugate, divisor float64) {
	conjugate, direction := 1.0, "forward"
	if !c.Attrs.Bool("forward") {
		conjugate, direction = -1, "backward"
	}
	switch c.Attrs.Text("normalization") {
	case "ortho":
		return conjugate, math.Sqrt(float64(n))
	case direction:
		return conjugate, float64(n)
	}
	return conjugate, 1
}
