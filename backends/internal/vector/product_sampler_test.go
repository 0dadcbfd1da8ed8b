package vector

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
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

func (s sampler) linear() string {
	rows, k, n, transposed := s.size(8), s.size(10), s.size(9), s.flag()
	return fmt.Sprintf("x=[%d,%d] weight=%s transpose_weight=%t %s", rows, k, s.matrices("", k, n, transposed), transposed, s.maybe("bias=[%d]", n))
}

func (s sampler) activatedLinear() string {
	return s.linear() + " activation=" + []string{"none", "relu", "gelu", "silu"}[s.IntN(4)]
}

func (s sampler) fusedLinear() string {
	batch, rows, k, n := s.size(1), s.size(8), s.size(9), s.size(9)
	operands := []string{"[%d,%d,%d]", "[%[2]d,%[3]d]", "[%[3]d]", "[%[1]d,1,%[3]d]", "[%[1]d,%[2]d,1]"}
	return fmt.Sprintf("x=[%d,%d,%d] weight=[%[3]d,%d] bias=[%[4]d] operands=%s formula=tanh(x1);multiply(x0,t0);add(t1,x1)",
		batch, rows, k, n, fmt.Sprintf(operands[s.IntN(len(operands))], batch, rows, n))
}

// maybe returns an argument half of the time.
func (s sampler) maybe(format string, args ...any) string {
	if s.flag() {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func (s sampler) attention() string {
	queries, keys, keyHeads, dim := s.size(7), s.size(9), s.size(1), s.size(5)
	heads, headsFirst := keyHeads*s.size(3), s.flag()
	cache := func(dim int) string {
		if headsFirst {
			return fmt.Sprintf("[2,%d,%d,%d]", keyHeads, keys, dim)
		}
		return fmt.Sprintf("[2,%d,%d,%d]", keys, keyHeads, dim)
	}
	masks := []string{"", fmt.Sprintf("mask=[%d,1,%d]", heads, keys), fmt.Sprintf("mask=[2,1,%d,%d]", queries, keys), fmt.Sprintf("mask=[%d,1]", queries)}
	return fmt.Sprintf("q=[2,%d,%d,%d] k=%s v=%s heads_first=%t grouped_heads=true %s %s", queries, heads, dim, cache(dim), cache(s.size(5)),
		headsFirst, []string{"", "causal=true", "causal_from_end=true"}[s.IntN(3)], masks[s.IntN(len(masks))])
}

// recurrent draws the arguments that the recurrent ops share, for so many gates.
func (s sampler) recurrent(gates int) (line string, batch, hidden int) {
	steps, batch, hidden := s.size(2), s.size(6), s.size(8)
	lengths := make([]string, batch)
	for i := range lengths {
		lengths[i] = fmt.Sprint(s.IntN(steps + 1))
	}
	reach := 0.5 / math.Sqrt(float64(hidden))
	return fmt.Sprintf("x=[%d,%d,%d] weight=[%[3]d,%d]~%.3f..%.3f is_reverse=%t %s %s %s ", steps, batch, gates*hidden, hidden, -reach, reach, s.flag(),
		s.maybe("initial_h=[%d,%d]", batch, hidden), s.maybe("sequence_length=int32:[%s]", strings.Join(lengths, ",")), s.maybe("clip=0.75")), batch, hidden
}

func (s sampler) lstm() string {
	line, batch, hidden := s.recurrent(4)
	return line + fmt.Sprintf("%s %s input_forget=%t", s.maybe("initial_c=[%d,%d]", batch, hidden), s.maybe("peephole=[%d]~-0.5..0.5", 3*hidden), s.flag())
}

func (s sampler) gru() string {
	line, _, hidden := s.recurrent(3)
	return line + fmt.Sprintf("%s linear_before_reset=%t", s.maybe("bias=[%d]", 3*hidden), s.flag())
}

func (s sampler) simpleRNN() string {
	line, _, _ := s.recurrent(1)
	return line + s.maybe("activations=%s activation_alpha=0.5 activation_beta=0.25", []string{"relu", "affine", "hard_sigmoid", "scaled_tanh"}[s.IntN(4)])
}

// randomProducts returns so many lines for each op that is built on products.
func randomProducts(count int) map[string][]string {
	lines := map[string][]string{}
	for op, draw := range map[string]func(sampler) string{
		"matmul": sampler.matmul, "linear": sampler.activatedLinear, "fused_linear": sampler.fusedLinear, "attention": sampler.attention,
		"lstm": sampler.lstm, "gru": sampler.gru, "simple_rnn": sampler.simpleRNN,
	} {
		s := sampler{rand.New(rand.NewPCG(1, 2))}
		for range count {
			lines[op] = append(lines[op], draw(s))
		}
	}
	return lines
}
