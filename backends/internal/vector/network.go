package vector

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

func init() { family(networkKernels) }

// networkKernels are further ops on the float32 matrix product.
func networkKernels(m machine) []kernelapi.Kernel {
	ops := &integerProducts{gemm: gemm.Multiplier[float32, float32]{Format: gemm.Float32(m.isa)}, isa: m.isa}
	return withMinWork(productMinWork, []kernelapi.Kernel{
		{Op: "matmul_integer", DType: attr.Int8, Run: ops.run},
		{Op: "matmul_integer", DType: attr.Uint8, Run: ops.run},
	})
}

const (
	// exactDepth products of numbers up to 255 add up to less than 2^24, so float32 holds every partial sum exactly.
	exactDepth = 256
	// A block of the output has at most so many rows and columns.
	integerRows, integerColumns = 512, 2048
)

// integerProducts multiplies 8-bit matrices in float32, a slice of the depth at a time, and adds the slices in int32.
type integerProducts struct {
	isa     simd.ISA
	gemm    gemm.Multiplier[float32, float32]
	buffers scratch.Objects[[3]scratch.Floats]
}

// A byteMatrix is a factor of matmul_integer.
type byteMatrix struct {
	isa              simd.ISA
	data, zeroPoints []byte
	signed           bool
	width            int
	// The steps of the zero point, which are 0 or 1.
	rowStep, columnStep int
}

// byteMatrixAt returns a matrix of input i, whose zero points go by row for the first input and by column for the second.
func (ops *integerProducts) byteMatrixAt(c *kernelapi.Call, i, index, rows, columns int) byteMatrix {
	m := byteMatrix{isa: ops.isa, data: c.In[i].Data[index*rows*columns:], zeroPoints: c.In[2+i].Data, signed: c.In[i].DType == attr.Int8, width: columns}
	switch n := len(m.zeroPoints); {
	case n > 1 && i == 0:
		m.zeroPoints, m.rowStep = m.zeroPoints[index*rows%n:], 1
	case n > 1:
		m.zeroPoints, m.columnStep = m.zeroPoints[index*columns%n:], 1
	}
	return m
}

func (m *byteMatrix) widen(dst []float32, x []byte) {
	if m.signed {
		m.isa.CastI8ToF32(dst, attr.Elements[int8](x[:len(dst)]))
	} else {
		m.isa.CastU8ToF32(dst, x[:len(dst)])
	}
}

// centred returns a block of the matrix less its zero points.
func (m *byteMatrix) centred(c *kernelapi.Call, buffer *scratch.Floats, top, left, rows, columns int) gemm.Matrix[float32] {
	room := buffer.Take((rows+1)*columns + rows)
	block, byColumn, byRow := room[:rows*columns], room[rows*columns:][:columns], room[(rows+1)*columns:]
	switch clear(room[len(block):]); {
	case m.rowStep > 0:
		m.widen(byRow, m.zeroPoints[top:])
	case m.columnStep > 0:
		m.widen(byColumn, m.zeroPoints[left:])
	case len(m.zeroPoints) > 0:
		m.widen(byColumn[:1], m.zeroPoints)
		for i := range byColumn {
			byColumn[i] = byColumn[0]
		}
	}
	c.Parallel(rows, pieceBytes/columns, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			row := block[i*columns:][:columns]
			m.widen(row, m.data[(top+i)*m.width+left:])
			if m.rowStep == 0 {
				m.isa.SubF32(row, row, byColumn, false)
				continue
			}
			for j := range row {
				row[j] -= byRow[i]
			}
		}
	})
	return gemm.Dense(block, rows, columns, false)
}

func (ops *integerProducts) run(c *kernelapi.Call) error {
	xBatch, m, k := splitMatrices(c.In[0].Dims, false)
	yBatch, n, _ := splitMatrices(c.In[1].Dims, true)
	out := kernelapi.Values[int32](c.Out[0])
	c.Parallel(len(out), pieceBytes, func(lo, hi int) { clear(out[lo:hi]) })
	if len(out) == 0 {
		return nil
	}
	var batch kernelapi.Broadcast
	batch.Init(c.Out[0].Dims[:max(len(xBatch), len(yBatch))], xBatch, yBatch)
	buffers := ops.buffers.Get()
	for index := range len(out) / (m * n) {
		batch.Rows(index, index+1, func(_, _ int, in [kernelapi.MaxOperands]int) {
			x, y := ops.byteMatrixAt(c, 0, in[0], m, k), ops.byteMatrixAt(c, 1, in[1], k, n)
			ops.multiply(c, buffers, out[index*m*n:][:m*n], &x, &y)
		})
	}
	ops.buffers.Put(buffers)
	return nil
}

func (ops *integerProducts) multiply(c *kernelapi.Call, buffers *[3]scratch.Floats, out []int32, x, y *byteMatrix) {
	m, n, k := len(out)/y.width, y.width, x.width
	for left := 0; left < n; left += integerColumns {
		for deep := 0; deep < k; deep += exactDepth {
			p := gemm.Product[float32]{N: min(integerColumns, n-left), K: min(exactDepth, k-deep)}
			p.B = y.centred(c, &buffers[0], deep, left, p.K, p.N)
			for top := 0; top < m; top += integerRows {
				pace.Check(c)
				p.M = min(integerRows, m-top)
				p.A, p.C = x.centred(c, &buffers[1], top, deep, p.M, p.K), gemm.Dense(buffers[2].Take(p.M*p.N), p.M, p.N, false)
				ops.gemm.Run(c, &p, kernelapi.Tensor{})
				c.Parallel(p.M, pieceBytes/p.N, func(lo, hi int) {
					for i := lo; i < hi; i++ {
						sums, total := p.C.Data[i*p.N:][:p.N], out[(top+i)*n+left:][:p.N]
						whole := attr.Elements[int32](attr.Bytes(sums))
						ops.isa.CastF32ToI32(whole, sums)
						ops.isa.AddI32(total, total, whole, false)
					}
				})
			}
		}
	}
}
