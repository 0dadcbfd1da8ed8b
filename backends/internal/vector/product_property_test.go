package vector

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/opkit/opkit/backends/internal/backendtest"
)

// sampler draws the sizes of seeded cases.
type sampler struct{ *rand.Rand }

// size favours small numbers, and is at most 2^bits.
func (s sampler) size(bits int) int { return 1 + s.IntN(1<<s.IntN(bits+1)) }

func (s sampler) flag() bool { return s.IntN(2) == 0 }

func (s sampler) matrices(batch string, rows, cols int, transposed bool) string {
	if transposed {
		rows, cols = cols, rows
	}
	return fmt.Sprintf("[%s%d,%d]", batch, rows, cols)
}

func (s sampler) images(channels int) string {
	count, height, width := s.size(1), s.size(4), s.size(5)
	return fmt.Sprintf("{[%d,%d,%d,%d],[%[1]d,%[3]d,%[4]d,%[2]d]@NHWC}", count, channels, height, width)
}

func (s sampler) matmul() string {
	batches := []string{"", "", "2,", "1,2,", "3,1,"}
	k, x, y := s.size(9), s.flag(), s.flag()
	return fmt.Sprintf("x=%s y=%s transpose_x=%t transpose_y=%t",
		s.matrices(batches[s.IntN(5)], s.size(6), k, x), s.matrices(batches[s.IntN(5)], k, s.size(7), y), x, y)
}

func (s sampler) attention() string {
	queries, keys, heads, dim := s.size(6), s.size(9), s.size(1), s.size(5)
	masks := []string{"", fmt.Sprintf("mask=[%d,1,%d]", heads, keys), fmt.Sprintf("mask=[2,1,%d,%d]", queries, keys)}
	return fmt.Sprintf("q=[2,%d,%d,%d] k=[2,%d,%[2]d,%[3]d] v=[2,%[4]d,%[2]d,%[5]d] causal=%t %s",
		queries, heads, dim, keys, s.size(5), s.flag(), masks[s.IntN(3)])
}

func (s sampler) conv2d() string {
	groups, in, out := s.size(2), s.size(5), s.size(5)
	if s.flag() {
		groups, in, out = s.size(6), 1, 1
	}
	return fmt.Sprintf("input=%s filter=[%d,%d,%d,%d] bias=[%[2]d] groups=%[6]d strides=[%d,%d] dilations=[%d,%d] paddings=[%d,%d,%d,%d]",
		s.images(groups*in), groups*out, in, s.size(2), s.size(2), groups, s.size(2), s.size(2), s.size(2), s.size(2),
		s.size(3)-1, s.size(3)-1, s.size(3)-1, s.size(3)-1)
}

func (s sampler) pool2d() string {
	height, width := s.size(3), s.size(3)
	return fmt.Sprintf("x=%s pooling_type={max,avg} kernel_size=[%d,%d] strides=[%d,%d] paddings=[%d,%d,%d,%d] ceil_mode=%t exclusive=%t adaptive=%t",
		s.images(s.size(6)), height, width, s.size(2), s.size(2), s.IntN(height), s.IntN(height), s.IntN(width), s.IntN(width),
		s.flag(), s.flag(), s.IntN(4) == 0)
}

func TestProductsOfRandomShapes(t *testing.T) {
	t.Parallel()
	count := 200
	if testing.Short() {
		count = 20
	}
	for op, draw := range map[string]func(sampler) string{
		"matmul": sampler.matmul, "attention": sampler.attention, "conv2d": sampler.conv2d, "pool2d": sampler.pool2d,
	} {
		s := sampler{rand.New(rand.NewPCG(1, 2))}
		var lines []string
		for range count {
			lines = append(lines, draw(s))
		}
		// A line whose window does not fit its image is left out.
		backendtest.CheckLines(t, testBackend(t), op, lines...)
	}
}
