package vector

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// A ranker runs topk.
type ranker struct {
	*rowMaker
	ranks scratch.Pool[rank]
}

func init() { family(rankKernels) }

func rankKernels(m machine) []kernelapi.Kernel {
	r := &ranker{rowMaker: newRowMaker(m.cache)}
	topK := kernelOf("topk", attr.Float32, searchMinWork, r.topK)
	topK.Accept = func(c *kernelapi.Call) error {
		if n := searched(c, c.In[0]).Length; uint64(n) > math.MaxUint32 {
			return fmt.Errorf("it indexes lanes with 32 bits, too few for %d elements", n)
		}
		return nil
	}
	return []kernelapi.Kernel{topK}
}

// A rank orders the elements of a lane as integers, the best lowest: by value
// in the high word, and then by index.
type rank uint64

func (r rank) index() int { return int(uint32(r)) }

// An order says which end of a lane topk wants.
type order struct {
	flip uint32
	skip func(x []float32, limit float32) int // passes elements that cannot beat limit
}

func (o order) rank(v float32, index int) rank {
	const sign = 1 << 31
	bits := math.Float32bits(v)
	magnitude, negative := bits&^sign, uint32(int32(bits)>>31)
	key := sign + (magnitude ^ negative - negative)
	if infinity := uint32(0x7F800000); magnitude > infinity {
		key = math.MaxUint32
	}
	return rank(key^o.flip)<<32 | rank(index)
}

// A podium is a heap of the best ranks so far, with the worst of them first.
type podium []rank

// sink puts r in place of the rank at i, and moves it down to where it belongs.
func (p podium) sink(i int, r rank) {
	for child := 2*i + 1; child < len(p); child = 2*i + 1 {
		if child+1 < len(p) && p[child+1] > p[child] {
			child++
		}
		if r >= p[child] {
			break
		}
		p[i], i = p[child], child
	}
	p[i] = r
}

func (p podium) arrange(meter *pace.Meter) {
	for i := len(p)/2 - 1; i >= 0; i-- {
		p.sink(i, p[i])
		meter.Count(1)
	}
}

// sort puts the best first. Sort is the faster, but it cannot be interrupted.
func (p podium) sort(meter *pace.Meter) {
	if len(p) > pace.Stride {
		pace.SortFunc(meter, p, cmp.Compare[rank])
		return
	}
	slices.Sort(p)
}

// fill ranks the best of lane[from:]. After the first few, hardly any element
// beats the worst that is kept, so nearly all are skipped in vectors.
func (p podium) fill(meter *pace.Meter, o order, lane []float32, from int) {
	for lo, hi := range pace.Spans(meter.Call, len(p)) {
		for i := lo; i < hi; i++ {
			p[i] = o.rank(lane[from+i], from+i)
		}
	}
	p.arrange(meter)
	for at := from + len(p); at < len(lane); at++ {
		stretch := lane[at:min(len(lane), at+longestSkip)]
		skipped := min(o.skip(stretch, lane[p[0].index()]), len(stretch)-1)
		at += skipped
		meter.Count(1 + skipped)
		if r := o.rank(lane[at], at); r < p[0] {
			p.sink(0, r)
		}
	}
}

// longestSkip keeps a micro-kernel, which cannot be preempted, under a millisecond.
const longestSkip = 1 << 20

// admit lets the ranks of other parts of the lane compete.
func (p podium) admit(meter *pace.Meter, others []rank) {
	for _, r := range others {
		meter.Count(1)
		if r < p[0] {
			p.sink(0, r)
		}
	}
}

func (r *ranker) topK(c *kernelapi.Call, x, out []float32) {
	from, to, indices := searched(c, c.In[0]), searched(c, c.Out[0]), kernelapi.Values[int64](c.Out[1])
	n, k, count := from.Length, to.Length, from.Count()
	o := order{0, simd.SkipAtLeastF32}
	if c.Attrs.Bool("largest") {
		o = order{math.MaxUint32, simd.SkipAtMostF32}
	}
	// Each part starts from an empty podium, so there are no more than the threads
	// need. Ranks are unique, so the parts change no result.
	parts := max(1, min(2*c.Threads()/count, n/max(2*pieceFloats, 256*k)))
	r.asRows(c, from, attr.Float32.Size(), attr.Bytes(x), func(data []byte) {
		rows := attr.Elements[float32](data)
		announce := func(lane int, best podium) {
			meter := pace.Meter{Call: c}
			best.sort(&meter)
			at := to.Start(lane)
			for _, winner := range best {
				out[at], indices[at] = rows[lane*n+winner.index()], int64(winner.index())
				at += to.Inner
				meter.Count(1)
			}
		}
		if parts == 1 {
			c.Parallel(count, rowGrain(4*(n+64*k)), func(lo, hi int) {
				buf := r.ranks.Get(k)
				defer r.ranks.Put(buf)
				for lane, best := lo, podium((*buf)[:k]); lane < hi; lane++ {
					best.fill(&pace.Meter{Call: c}, o, rows[lane*n:][:n], 0)
					announce(lane, best)
				}
			})
			return
		}
		all := make(podium, count*parts*k)
		c.Parallel(count*parts, 1, func(i, _ int) {
			part := i % parts
			all[i*k:][:k].fill(&pace.Meter{Call: c}, o, rows[i/parts*n:][:(part+1)*n/parts], part*n/parts)
		})
		meter := pace.Meter{Call: c}
		for lane := range count {
			ranks := all[lane*parts*k:][:parts*k]
			ranks[:k].admit(&meter, ranks[k:])
			announce(lane, ranks[:k])
		}
	})
}
