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

func TestProductsOfRandomShapes(t *testing.T) {
	t.Parallel()
	count := 200
	if testing.Short() {
		count = 20
	}
	for op, draw := range map[string]func(sampler) string{
		"matmul": sampler.matmul, "attention": sampler.attention,
	} {
		s := sampler{rand.New(rand.NewPCG(1, 2))}
		var lines []string
		for range count {
			lines = append(lines, draw(s))
		}
		backendtest.CheckLines(t, testBackend(t), op, lines...)
	}
}
