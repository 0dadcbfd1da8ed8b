package pairwise

import "github.com/opkit/opkit/kernelapi"

// partLen is the longest row that is summed in one go.
const partLen = 1 << 16

// SumRows treats x as len(out) rows, and gives a result for each.
func (s *Summer[In, A, Out]) SumRows(c *kernelapi.Call, x []In, out []Out) {
	if len(out) == 0 {
		return
	}
	n := len(x) / len(out)
	grain := pieceLen / max(n, 16)
	switch {
	case n > partLen:
		s.longRows(c, x, n, out)
	case len(out) <= grain:
		s.shortRows(x, n, out)
	default:
		c.Parallel(len(out), grain, func(lo, hi int) { s.shortRows(x[lo*n:hi*n], n, out[lo:hi]) })
	}
}

func (s *Summer[In, A, Out]) shortRows(x []In, n int, out []Out) {
	buf := s.scratch.Get(len(out))
	defer s.scratch.Put(buf)
	sums := (*buf)[:len(out)]
	s.sumRows(sums, x, n)
	s.Finish(sums, n, out)
}

func (s *Summer[In, A, Out]) longRows(c *kernelapi.Call, x []In, n int, out []Out) {
	parts := ceilDiv(n, partLen)
	partial := make([]A, len(out)*(parts+1))
	partial, sums := partial[:len(out)*parts], partial[len(out)*parts:]
	c.Parallel(len(partial), 1, func(i, _ int) {
		rest := x[i/parts*n:][i%parts*partLen : n]
		part := rest[:min(partLen, len(rest))]
		s.sumRows(partial[i:i+1], part, len(part))
	})
	for row := range sums {
		s.Rows(sums[row:row+1], partial[row*parts:][:parts], parts)
	}
	s.Finish(sums, n, out)
}
