package pairwise

import (
	"math/bits"

	"github.com/opkit/opkit/kernelapi"
)

const (
	groupLen = 256  // narrower matrices have several rows to a group
	tileLen  = 2048 // columns that are summed together, so that their sums stay cached
	leafRows = 8    // the most that Loops.Columns takes
)

// A shape is a matrix seen as rows of one group each.
type shape struct {
	rows, width   int
	stride        int // elements in a group
	groups, tiles int
}

func newShape(rows, width int) shape {
	together := 1
	for together < rows && together*width < groupLen {
		together *= 2
	}
	stride := together * width
	return shape{rows, width, stride, max(1, ceilDiv(rows, together)), ceilDiv(stride, tileLen)}
}

// tile returns the first column of a tile, and how many it has.
func (m shape) tile(i int) (first, n int) { return i * tileLen, min(tileLen, m.stride-i*tileLen) }

// SumColumns treats x as a run of matrices of the given width, and gives a
// result for each column of each.
func (s *Summer[In, A, Out]) SumColumns(c *kernelapi.Call, x []In, width int, out []Out) {
	if len(out) == 0 {
		return
	}
	m := newShape(len(x)/len(out), width)
	tiles, tileSize := len(out)/width*m.tiles, m.groups*min(m.stride, tileLen)
	// Bands of a power of two of groups change no sum, so they may follow the threads.
	bands := min(max(16, 4*c.Threads())/tiles, tileSize/pieceLen)
	grain := max(1, pieceLen/tileSize)
	switch {
	case bands > 1:
		s.bandedTiles(c, m, 1<<bits.Len(uint((m.groups-1)/bands)), x, out)
	case tiles <= grain:
		s.wholeTiles(m, 0, tiles, x, out)
	default:
		c.Parallel(tiles, grain, func(lo, hi int) { s.wholeTiles(m, lo, hi, x, out) })
	}
}

func (s *Summer[In, A, Out]) wholeTiles(m shape, lo, hi int, x []In, out []Out) {
	buf := s.scratch.Get(m.room())
	defer s.scratch.Put(buf)
	for tile := lo; tile < hi; tile++ {
		s.sumBand(m, tile, 0, m.groups, x, *buf)
		s.finishTile(m, tile, *buf, out)
	}
}

func (s *Summer[In, A, Out]) bandedTiles(c *kernelapi.Call, m shape, band int, x []In, out []Out) {
	tiles, bands, slot := len(out)/m.width*m.tiles, ceilDiv(m.groups, band), min(m.stride, tileLen)
	partial := s.scratch.Get(tiles * (bands + 1) * slot)
	sums := func(tile, band int) []A { return (*partial)[(tile*(bands+1)+band)*slot:] }
	c.Parallel(tiles*bands, 1, func(i, _ int) {
		buf := s.scratch.Get(m.room())
		defer s.scratch.Put(buf)
		tile, first := i%tiles, i/tiles*band
		s.sumBand(m, tile, first, min(band, m.groups-first), x, *buf)
		copy(sums(tile, i/tiles), (*buf)[:slot])
	})
	for tile := range tiles {
		_, n := m.tile(tile % m.tiles)
		for gap := 1; gap < bands; gap *= 2 {
			for left := 0; left+gap < bands; left += 2 * gap {
				s.Columns(sums(tile, left)[:n], sums(tile, left), gap*slot, 2)
			}
		}
		s.finishTile(m, tile, sums(tile, 0), out)
	}
	s.scratch.Put(partial)
}

// room is the scratch that sumBand needs.
func (m shape) room() int { return (bits.Len(uint(m.groups)) + leafRows + 1) * min(m.stride, tileLen) }

// sumBand leaves the sum of some groups of a tile at the start of buf.
func (s *Summer[In, A, Out]) sumBand(m shape, tile, first, groups int, x []In, buf []A) {
	size := m.rows * m.width
	column, n := m.tile(tile % m.tiles)
	s.sumGroups(x[tile/m.tiles*size:][min(size, first*m.stride+column):size], m.stride, groups, n, buf)
}

// sumGroups adds n columns of groups that start stride apart. Beyond x are zeros.
func (s *Summer[In, A, Out]) sumGroups(x []In, stride, groups, n int, buf []A) {
	leaf := groups <= leafRows && groups&(groups-1) == 0 && (groups-1)*stride+n <= len(x)
	switch {
	case groups == 1:
		clear(buf[copy(buf, s.wide(x[:min(n, len(x))], buf)):n])
	case leaf && s.Widen == nil:
		s.Columns(buf[:n], s.wide(x, nil), stride, groups)
	case leaf:
		for i := range groups {
			s.Widen(x[i*stride:][:n], buf[i*n:][:n])
		}
		s.Columns(buf[:n], buf, n, groups)
	default:
		left := 1 << (bits.Len(uint(groups-1)) - 1)
		s.sumGroups(x, stride, left, n, buf)
		s.sumGroups(x[left*stride:], stride, groups-left, n, buf[n:])
		s.Columns(buf[:n], buf, n, 2)
	}
}

// finishTile folds the group at the start of buf, which has room for two.
func (s *Summer[In, A, Out]) finishTile(m shape, tile int, buf []A, out []Out) {
	column, n := m.tile(tile % m.tiles)
	for n > m.width {
		n /= 2
		s.Columns(buf[:n], buf, n, 2)
	}
	clear(buf[n : 2*n])
	s.Columns(buf[:n], buf, n, 2) // turns -0 into 0
	s.Finish(buf[:n], m.rows, out[tile/m.tiles*m.width+column:][:n])
}
