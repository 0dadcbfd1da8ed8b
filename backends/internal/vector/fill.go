package vector

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/backends/internal/triangle"
	"github.com/opkit/opkit/kernelapi"
)

func init() { family(fillKernels) }

func fillKernels(m machine) []kernelapi.Kernel {
	fillValue := func(c *kernelapi.Call) error {
		m.cache.fill(c, patternOf(c.Attrs.Scalar("value")))
		return nil
	}
	var kernels []kernelapi.Kernel
	for _, dtype := range attr.DataTypes() {
		one, _ := attr.ScalarOf(1).To(dtype) // every dtype holds 1
		fillWith := func(p pattern) func(*kernelapi.Call) error {
			return func(c *kernelapi.Call) error {
				m.cache.fill(c, p)
				return nil
			}
		}
		add := func(op string, run func(*kernelapi.Call) error) {
			kernels = append(kernels, kernelapi.Kernel{Op: op, DType: dtype, Run: run, MinWork: fillMinBytes / dtype.Size()})
		}
		add("full", fillValue)
		add("full_like", fillValue)
		add("set_constant", fillValue)
		add("empty", fillWith(pattern{}))
		add("zeros_like", fillWith(pattern{}))
		add("ones_like", fillWith(patternOf(one)))
		add("eye", m.cache.eye(one.AppendBytes(nil)))
	}
	return kernels
}

// A pattern is an element repeated to 16 bytes.
type pattern [2]uint64

func patternOf(value attr.Scalar) (p pattern) {
	p.repeat(value.AppendBytes(attr.Bytes(p[:])[:0]))
	return p
}

func (p *pattern) repeat(element []byte) {
	bytes := attr.Bytes(p[:])
	for n := copy(bytes, element); n < len(bytes); n *= 2 {
		copy(bytes[n:], bytes[:n])
	}
}

// longFill bytes repay the start of simd.FillWords.
const longFill = 32 << 10

// write fills out, which starts at an element.
func (p pattern) write(out []byte, stream bool) {
	if p == (pattern{}) && !stream {
		clear(out)
		return
	}
	head := beforeLine(out)
	simd.Fill(out[:head], p[0], p[1], false)
	if head%16 >= 8 { // a complex128 may straddle the line
		p[0], p[1] = p[1], p[0]
	}
	if head%8 >= 4 { // and so may a complex64
		p[0], p[1] = p[0]>>32|p[1]<<32, p[1]>>32|p[0]<<32
	}
	if whole := (len(out) - head) &^ (lineBytes - 1); whole >= longFill && p[0] == p[1] && !stream {
		simd.FillWords(attr.Elements[uint64](out[head:][:whole]), p[0])
		head += whole
	}
	simd.Fill(out[head:], p[0], p[1], stream)
}

// Writing alone is quick, so its pieces are longer.
const fillPieceBytes = 4 * pieceBytes

func (c cache) fill(call *kernelapi.Call, p pattern) {
	out := call.Out[0].Data
	if len(out) <= fillPieceBytes {
		p.write(out, false)
		return
	}
	stream := c.overflows(len(out))
	call.Parallel(len(out), fillPieceBytes, func(lo, hi int) { p.write(out[lo:hi], stream) })
}

func (c cache) eye(one []byte) func(*kernelapi.Call) error {
	piece := func(out *kernelapi.Tensor, lo, hi int) {
		pattern{}.write(out.Data[lo:hi], c.overflows(len(out.Data)))
		step := (out.Dims[1] + 1) * len(one)
		end := min(hi, min(out.Dims[0], out.Dims[1])*step)
		for at := (lo + step - 1) / step * step; at < end; at += step {
			copy(out.Data[at:], one)
		}
	}
	return func(call *kernelapi.Call) error {
		switch out := &call.Out[0]; {
		case len(out.Data) > fillPieceBytes:
			call.Parallel(len(out.Data), fillPieceBytes, func(lo, hi int) { piece(out, lo, hi) })
		case len(out.Data) > 0:
			piece(out, 0, len(out.Data))
		}
		return nil
	}
}

func init() { family(triangleKernels) }

func triangleKernels(machine) []kernelapi.Kernel {
	return withMinWork(triangleMinWork, append(triangle.Kernels(simd.RowIndicesI32), triangle.Kernels(simd.RowIndicesI64)...))
}
