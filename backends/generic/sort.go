package generic

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"sort"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

// A sortEntry stands for the element at an index.
type sortEntry struct {
	key   uint64
	index int
}

func byKeyThenIndex(a, b sortEntry) int {
	if a.key != b.key {
		return cmp.Compare(a.key, b.key)
	}
	return a.index - b.index
}

// sortKeys returns a function that gives, for an element of t, a number of the
// same order, so that one sort serves every dtype. All NaNs get the highest.
func sortKeys(t kernelapi.Tensor) func(i int) uint64 {
	const sign = 1 << 63
	size := t.DType.Size()
	switch {
	case t.DType.IsSigned():
		return func(i int) uint64 { return leftAligned(t.Data[i*size:], size) ^ sign }
	case !t.DType.IsFloat():
		return func(i int) uint64 { return leftAligned(t.Data[i*size:], size) }
	}
	inf, _ := attr.ScalarOf(math.Inf(1)).To(t.DType)
	infinity := leftAligned(inf.AppendBytes(nil), size)
	return func(i int) uint64 {
		switch bits := leftAligned(t.Data[i*size:], size); {
		case bits&^sign > infinity:
			return math.MaxUint64
		case bits&sign != 0:
			return sign - bits&^sign
		default:
			return sign + bits
		}
	}
}

// leftAligned reads an element into the highest bits of a word.
func leftAligned(data []byte, size int) uint64 {
	switch size {
	case 1:
		return uint64(data[0]) << 56
	case 2:
		return uint64(binary.LittleEndian.Uint16(data)) << 48
	case 4:
		return uint64(binary.LittleEndian.Uint32(data)) << 32
	}
	return binary.LittleEndian.Uint64(data)
}

// sortPiece is as many entries as one thread sorts at a time, if comparing them is cheap.
const sortPiece = 4 << 10

// sortRows sorts each row of the given length, by an order in which no two entries
// are equal. It sorts pieces and then merges them, both on all threads.
func sortRows(c *kernelapi.Call, entries []sortEntry, length, piece int, order func(a, b sortEntry) int) []sortEntry {
	pieces := ceilDiv(length, piece)
	eachPiece := func(do func(row, lo, hi int)) {
		c.Parallel(len(entries)/length*pieces, piece/length, func(first, end int) {
			for p := first; p < end; p++ {
				lo := p % pieces * piece
				do(p/pieces*length, lo, min(lo+piece, length))
			}
		})
	}
	eachPiece(func(row, lo, hi int) { slices.SortFunc(entries[row+lo:row+hi], order) })
	if pieces == 1 {
		return entries
	}
	merged := scratch.Make[sortEntry](len(entries))
	for run := piece; run < length; run *= 2 {
		eachPiece(func(row, lo, hi int) {
			start := lo - lo%(2*run)
			middle, end := min(start+run, length), min(start+2*run, length)
			mergePart(merged[row+lo:row+hi], entries[row+start:row+middle], entries[row+middle:row+end], lo-start, order)
		})
		entries, merged = merged, entries
	}
	return entries
}

// mergePart fills out with the merge of a and b, less the first entries that it is told to skip.
func mergePart(out, a, b []sortEntry, skip int, order func(a, b sortEntry) int) {
	fewest := max(0, skip-len(b))
	ofA := fewest + sort.Search(min(skip, len(a))-fewest, func(i int) bool { return order(a[fewest+i], b[skip-fewest-i-1]) > 0 })
	a, b = a[ofA:], b[skip-ofA:]
	for i := range out {
		if len(b) == 0 || len(a) > 0 && order(a[0], b[0]) < 0 {
			out[i], a = a[0], a[1:]
		} else {
			out[i], b = b[0], b[1:]
		}
	}
}
