// Package fft computes discrete Fourier transforms of any length in O(n log n)
// steps, with the same bits on every architecture.
package fft

import (
	"math/bits"
	"math/cmplx"

	"github.com/opkit/opkit/backends/internal/realmath"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

const (
	// mostRadix is the largest prime factor that is cheaper to take directly than as a convolution.
	mostRadix = 31
	// grain is the number of elements in a piece of a pass.
	grain = 4 << 10
)

// A Plan holds the tables for one length. Any number of threads may use it at once.
type Plan struct {
	radixes []int
	roots   []complex128 // the powers of exp(-2πi/n), for the n that the radixes make
	// A length with a large prime factor is a convolution with a chirp (Bluestein's method).
	chirp, chirpSpectrum []complex128
}

// New returns the plan for n elements.
func New(c *kernelapi.Call, n int) *Plan {
	var p Plan
	left := n
	for radix := 2; radix <= mostRadix; radix++ {
		for ; left%radix == 0; left /= radix {
			p.radixes = append(p.radixes, radix)
		}
	}
	if left > 1 {
		return newConvolution(c, n)
	}
	p.roots = table(c, n, func(k int) complex128 { return root(k, n) })
	return &p
}

func newConvolution(c *kernelapi.Call, n int) *Plan {
	size := 1 << bits.Len(uint(2*n-2))
	p := New(c, size)
	p.chirp = table(c, n, func(k int) complex128 {
		high, low := bits.Mul64(uint64(k), uint64(k))
		return root(int(bits.Rem64(high, low, uint64(2*n))), 2*n)
	})
	filter := table(c, size, func(k int) complex128 {
		if distance := min(k, size-k); distance < n {
			return times(cmplx.Conj(p.chirp[distance]), complex(1/float64(size), 0))
		}
		return 0
	})
	p.chirpSpectrum, _ = p.passes(c, filter, scratch.Make[complex128](size))
	return p
}

func root(k, n int) complex128 {
	cos, sin := realmath.UnitRoot(k, n)
	return complex(cos, -sin)
}

func table(c *kernelapi.Call, n int, at func(k int) complex128) []complex128 {
	return fill(c, scratch.Make[complex128](n), at)
}

func fill(c *kernelapi.Call, out []complex128, at func(k int) complex128) []complex128 {
	c.Parallel(len(out), grain, func(lo, hi int) {
		for k := lo; k < hi; k++ {
			out[k] = at(k)
		}
	})
	return out
}

// times is a product that the compiler may not fuse.
func times(a, b complex128) complex128 {
	return complex(float64(real(a)*real(b))-float64(imag(a)*imag(b)), float64(real(a)*imag(b))+float64(imag(a)*real(b)))
}

// Room is the number of elements that Forward needs to work in.
func (p *Plan) Room() int { return 2 * len(p.roots) }

// Forward returns the transform of the signal, which lies in room.
func (p *Plan) Forward(c *kernelapi.Call, signal func(k int) complex128, room []complex128) []complex128 {
	x, spare := room[:len(p.roots)], room[len(p.roots):]
	if p.chirp == nil {
		x, _ = p.passes(c, fill(c, x, signal), spare)
		return x
	}
	x, spare = p.passes(c, fill(c, x, func(k int) complex128 {
		if k < len(p.chirp) {
			return times(signal(k), p.chirp[k])
		}
		return 0
	}), spare)
	// Between two conjugates, the forward transform is the inverse one.
	x, _ = p.passes(c, fill(c, x, func(k int) complex128 { return cmplx.Conj(times(x[k], p.chirpSpectrum[k])) }), spare)
	return fill(c, x[:len(p.chirp)], func(k int) complex128 { return times(cmplx.Conj(x[k]), p.chirp[k]) })
}

// passes goes back and forth between two buffers, which leaves the result in order (Stockham's method).
func (p *Plan) passes(c *kernelapi.Call, x, y []complex128) (result, spare []complex128) {
	stride := 1
	for _, radix := range p.radixes {
		if groups := len(x) / radix; groups <= grain {
			p.butterflies(x, y, radix, stride, 0, groups)
		} else {
			from, to, stride := x, y, stride
			c.Parallel(groups, grain, func(lo, hi int) { p.butterflies(from, to, radix, stride, lo, hi) })
		}
		x, y, stride = y, x, stride*radix
	}
	return x, y
}

// butterflies transforms groups of radix elements, where earlier passes have made stride separate problems.
func (p *Plan) butterflies(x, y []complex128, radix, stride, lo, hi int) {
	n, groups := len(x), len(x)/radix
	for group, problem := lo, lo%stride; group < hi; group, problem = group+1, problem+1 {
		if problem == stride {
			problem = 0
		}
		turn := group - problem
		out := y[turn*radix+problem:]
		if radix == 2 {
			a, b := x[group], x[group+groups]
			out[0], out[stride] = a+b, times(a-b, p.roots[turn])
			continue
		}
		for k := range radix {
			sum, power := x[group], 0
			for at := group + groups; at < n; at += groups {
				if power += k * groups; power >= n {
					power -= n
				}
				sum += times(x[at], p.roots[power])
			}
			out[k*stride] = times(sum, p.roots[k*turn])
		}
	}
}
