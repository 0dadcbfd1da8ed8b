package pairwise

import (
	"math/bits"

	"github.com/opkit/opkit/backends/internal/pace"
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
	bands := min(4*c.Threads()/tiles, tileSize/pieceLen)
	grain := max(1, pieceLen/tileSize)
	switch {
	case bands > 1:
		s.bandedTiles(c, m, 1<<bits.Len(uint((m.groups-1)/bands)), x, out)
	case tiles <= grain:
		s.wholeTiles(c, m, 0, tiles, x, out)
	default:
		c.Parallel(tiles, grain, func(lo, hi int) { s.wholeTiles(c, m, lo, hi, x, out) })
	}
}

func (s *Summer[In, A, Out]) wholeTiles(c *kernelapi.Call, m shape, lo, hi int, x []In, out []Out) {
	buf := s.scratch.Get(m.room())
	defer s.scratch.Put(buf)
	for tile := lo; tile < hi; tile++ {
		s.sumBand(c, m, tile, 0, m.groups, x, *buf)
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
		s.sumBand(c, m, tile, first, min(band, m.groups-first), x, *buf)
		copy(sums(tile, i/tiles), (*buf)[:slot])
	})
	for tile := range tiles {
		_, n := m.tile(tile % m.tiles)
		s.addBands(sums(tile, 0), slot, bands, n)
		s.finishTile(m, tile, sums(tile, 0), out)
	}
	s.scratch.Put(partial)
}

// addBands leaves the sum of n columns of bands, which start stride apart, in the first.
func (s *Summer[In, A, Out]) addBands(sums []A, stride, bands, n int) {
	switch left := leftHalf(bands); {
	case bands == 1:
	case bands == 2*left && bands <= leafRows:
		s.Columns(sums[:n], sums, stride, bands)
	default:
		s.addBands(sums, stride, left, n)
		s.addBands(sums[left*stride:], stride, bands-left, n)
		s.Columns(sums[:n], sums, left*stride, 2)
	}
}

// leftHalf returns how many of so many terms form the first operand of their last addition.
func leftHalf(terms int) int { return 1 << bits.Len(uint(terms-1)) / 2 }

// room is the scratch that sumBand needs.
func (m shape) room() int { return (bits.Len(uint(m.groups)) + leafRows + 1) * min(m.stride, tileLen) }

// sumBand leaves the sum of some groups of a tile at the start of buf.
func (s *Summer[In, A, Out]) sumBand(c *kernelapi.Call, m shape, tile, first, groups int, x []In, buf []A) {
	size := m.rows * m.width
	column, n := m.tile(tile % m.tiles)
	s.sumGroups(c, x[tile/m.tiles*size:][min(size, first*m.stride+column):size], m.stride, groups, n, buf, 0)
}

// sumGroups adds n columns of groups that start stride apart. Beyond x are zeros.
// buf starts with so many pending sums of earlier groups. The new sum is added to
// them, from the last to the first, and the total is left in the first's place.
func (s *Summer[In, A, Out]) sumGroups(c *kernelapi.Call, x []In, stride, groups, n int, buf []A, pending int) {
	leaf := groups <= leafRows && groups&(groups-1) == 0 && (groups-1)*stride+n <= len(x)
	switch top := buf[pending*n:]; {
	case groups == 1:
		clear(top[copy(top, s.wide(x[:min(n, len(x))], top)):n])
		s.addPending(buf, n, pending)
	case !leaf:
		left := leftHalf(groups)
		s.sumGroups(c, x, stride, left, n, top, 0)
		if left*n >= pieceLen {
			pace.Check(c)
		}
		s.sumGroups(c, x[left*stride:], stride, groups-left, n, buf, pending+1)
	case s.FirstColumns != nil:
		s.FirstColumns(top[:n], x, stride, groups)
		s.addPending(buf, n, pending)
	case s.Widen != nil:
		for i := range groups {
			s.Widen(x[i*stride:][:n], top[i*n:][:n])
		}
		s.sumLeaf(top, n, groups, n, buf, pending)
	default:
		s.sumLeaf(s.wide(x, nil), stride, groups, n, buf, pending)
	}
}

// sumLeaf is sumGroups for as many groups as one loop takes.
func (s *Summer[In, A, Out]) sumLeaf(x []A, stride, groups, n int, buf []A, pending int) {
	if groups == leafRows && pending > 0 && s.Carry != nil {
		s.Carry(buf[:n], x, stride, pending)
		return
	}
	s.Columns(buf[pending*n:][:n], x, stride, groups)
	s.addPending(buf, n, pending)
}

func (s *Summer[In, A, Out]) addPending(buf []A, n, pending int) {
	for at := (pending - 1) * n; at >= 0; at -= n {
		s.Columns(buf[at:][:n], buf[at:], n, 2)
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
