package gemm

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// Transpose writes the transpose of src, which is rows by cols, to dst.
func Transpose(dst, src []float32, rows, cols, dstStride, srcStride int) {
	const size, least = 4, 4
	switch large := rows*cols > transposeSide*transposeSide; {
	case large && rows > cols:
		Transpose(dst, src, rows/2, cols, dstStride, srcStride)
		Transpose(dst[rows/2:], src[rows/2*srcStride:], rows-rows/2, cols, dstStride, srcStride)
	case large:
		Transpose(dst, src, rows, cols/2, dstStride, srcStride)
		Transpose(dst[cols/2*dstStride:], src[cols/2:], rows, cols-cols/2, dstStride, srcStride)
	case min(rows, cols) >= least:
		simd.Transpose(attr.Bytes(dst), attr.Bytes(src), dstStride*size, srcStride*size, rows, cols, size)
	default:
		for i := range rows {
			for j, v := range src[i*srcStride:][:cols] {
				dst[j*dstStride+i] = v
			}
		}
	}
}

// pack copies depth by n elements of b, from a row and a column on, into dense
// panels. The last one is filled up with zeros.
func pack(dst []float32, b *Matrix, row, col, depth, n int) {
	whole := n / PanelWidth * PanelWidth
	if whole < n {
		clear(dst[whole*depth:][:PanelWidth*depth])
	}
	if b.Transposed {
		for j := 0; j < n; j += PanelWidth {
			Transpose(dst[j*depth:], b.from(row, col+j), min(PanelWidth, n-j), depth, PanelWidth, b.Stride)
		}
		return
	}
	if whole > 0 {
		simd.PackPanelsF32(&dst[0], &b.from(row, col)[0], whole/PanelWidth, depth, b.Stride)
	}
	if whole < n {
		simd.CopyRowsF32(&dst[whole*depth], &b.from(row, col+whole)[0], depth, n-whole, PanelWidth, b.Stride)
	}
}

// A packedConstant is each matrix of a tensor as panels of the whole depth.
type packedConstant struct {
	k, n   int
	panels []float32
}

// PackedSize implements kernelapi.PackedSizer.
func (p *packedConstant) PackedSize() int { return cap(p.panels) * attr.Float32.Size() }

// usePackedConstant sets j.panels, unless b is too large to keep twice.
func (j *job) usePackedConstant(c *kernelapi.Call, b kernelapi.Tensor) {
	if len(kernelapi.Values[float32](b))/j.N*roundUp(j.N, PanelWidth) > largestPacked {
		return
	}
	form := "gemm panels"
	if j.B.Transposed {
		form = "gemm panels, transposed"
	}
	// This is kernelapi.Packed, without the closure that it would allocate for every call.
	j.call, j.constant = c, kernelapi.Values[float32](b)
	packed := c.Env.Packed(b.Constant, form, j.packer).(*packedConstant)
	j.call, j.constant = nil, nil
	// A constant that is used under two shapes is cached under the first.
	if packed.k == j.K && packed.n == j.N {
		j.panels = packed.panels
	}
}

func (j *job) packConstant() any {
	data, k, n, across := j.constant, j.K, j.N, CeilDiv(j.N, PanelWidth)
	count := len(data) / (k * n) * across
	panels := new(scratch.Floats).Take(count * k * PanelWidth)
	j.call.Parallel(count, CeilDiv(thinStrip, k*PanelWidth), func(lo, hi int) {
		for i := lo; i < hi; i++ {
			matrix, col := Dense(data[i/across*k*n:], k, n, j.B.Transposed), i%across*PanelWidth
			for row := 0; row < k; row += blockDepth {
				pack(panels[(i*k+row)*PanelWidth:], &matrix, row, col, min(blockDepth, k-row), min(PanelWidth, n-col))
			}
		}
	})
	return &packedConstant{k, n, panels}
}
