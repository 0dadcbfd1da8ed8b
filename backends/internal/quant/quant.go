// Package quant holds the vector kernels of quantised models: conversions to and from
// bytes, exact 8-bit products and convolutions, and products with weights of a few bits.
//
// Every 8-bit product is a convolution of NHWC images, in which a matrix is one row of pixels.
// Its sums are exact, so no result depends on the method, the blocking or the threads.
package quant

import (
	"math"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

// The layout of the micro-kernels. A quad is four bytes that are neighbours along the depth,
// and a step is a quad for each column of a panel.
const (
	quadLen    = 4
	panelWidth = 16
	halfWidth  = panelWidth / 2
	stepBytes  = panelWidth * quadLen
	tileRows   = 6
)

// The block sizes, which change no result.
const (
	// A task computes some rows of a chunk, and finishes them while they are in the cache.
	chunkPanels = 4
	chunkWidth  = chunkPanels * panelWidth
	// A panel of blockSteps stays in the first-level cache while the task's rows pass it.
	blockSteps = 128
	// A task has at most so many rows. Fewer keep a shallow product's sums in the first-level cache.
	taskRows, shallowTaskRows, shallowSteps = 132, 60, 64

	taskWork = 1 << 19  // the fewest multiply-adds that are worth a thread
	readWork = 8        // the multiply-adds that take as long as reading a weight
	pieceLen = 16 << 10 // elements are worth a thread, in a loop that does little with each
)

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func roundUp(a, b int) int { return ceilDiv(a, b) * b }

// take returns n elements with arbitrary values, which start on a cache line.
func take[T attr.Element](buffer *scratch.Floats, n int) []T {
	size := attr.DataTypeOf[T]().Size()
	return attr.Elements[T](attr.Bytes(buffer.Take(ceilDiv(n*size, 4)))[:n*size])
}

// lowestOf is the lowest value of int8 or uint8.
func lowestOf(dtype attr.DataType) int {
	if dtype == attr.Int8 {
		return math.MinInt8
	}
	return 0
}

// A coding reads bytes of some dtype as another range of 256 values. Zero points move with them, so differences stay.
type coding struct {
	flip   uint8 // what to xor each byte with
	lowest int
}

func codingOf(dtype attr.DataType, lowest int) coding {
	return coding{uint8(lowestOf(dtype) - lowest), lowest}
}

func signedCoding(dtype attr.DataType) coding { return codingOf(dtype, math.MinInt8) }

func (c coding) value(b byte) int32 { return int32((b^c.flip)-uint8(c.lowest)) + int32(c.lowest) }

// zeroAt returns one of some zero points, which repeat. With none, it is that of a 0.
func (c coding) zeroAt(zeros []byte, i int) int32 {
	if len(zeros) == 0 {
		return c.value(0)
	}
	return c.value(zeros[i%len(zeros)])
}

// A grid is a product's output, cut into tasks.
type grid struct{ rows, rowUnit, rowBlocks, chunks int }

// cutGrid cuts each of some parts, and returns how many tasks are worth a thread.
func cutGrid(c *kernelapi.Call, parts, rows, columns, depth, rowUnit, mostRows int) (g grid, grain int) {
	const tasksPerThread = 2
	g = grid{rows, rowUnit, ceilDiv(rows, mostRows), ceilDiv(columns, chunkWidth)}
	work := (rows + readWork) * min(roundUp(columns, panelWidth), chunkWidth) * (depth + stepBytes)
	if threads := c.Threads(); threads > 1 {
		g.rowBlocks = max(g.rowBlocks, min(ceilDiv(tasksPerThread*threads, parts*g.chunks), work/taskWork, rows/(2*rowUnit)))
	}
	return g, ceilDiv(taskWork*g.rowBlocks, work)
}

func (g *grid) rowsOf(block int) (first, count int) {
	units := ceilDiv(g.rows, g.rowUnit)
	first = block * units / g.rowBlocks * g.rowUnit
	return first, min((block+1)*units/g.rowBlocks*g.rowUnit, g.rows) - first
}
