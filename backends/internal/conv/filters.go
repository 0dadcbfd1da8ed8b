package conv

import (
	"math"
	"sync/atomic"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

const (
	// panelWidth filters have their weights interleaved.
	panelWidth = 16
	// So few filters would leave most lanes empty. If their size suits it, they lie one by one, and have
	// their channels across the lanes. That changes results.
	narrowFilters, leastNarrowChannels, longestNarrow = 4, 8, 64 << 10
	// The channels are cut into blocks with about so many weights of a filter, so that a panel's stay in the
	// first-level cache. A sum goes by block, then by tap and then by channel, so this changes results.
	blockDepth = 384
)

// A packing is the shape of some filters, and so of their packed form: [group][block][panel][tap][channel][filter].
// Depthwise filters are packed as [tap][group].
type packing struct {
	groups, filters, channels int // the last two in a group
	taps                      int
	width, panels             int  // the filters in a panel, and the panels in a group
	block                     int  // channels in each but the last
	transposed                bool // the tensor has its channels before its filters
	depthwise                 bool
	inPairs                   bool // they are rounded to bfloat16, and packed as package gemm does that
}

func packingOf(c *kernelapi.Call) packing {
	d, groups := c.In[1].Dims, c.Attrs.Int("groups")
	p := packing{groups: groups, filters: d[0] / groups, channels: d[1], taps: meta.Product(d[2:]), transposed: isTransposed(c)}
	if p.transposed {
		p.filters, p.channels = p.channels, p.filters
	}
	p.depthwise = p.groups > 1 && p.filters == 1 && p.channels == 1 && len(d) == 4
	tapsAtOnce, strides := 1, c.Attrs.Ints("strides")
	for i := len(d) - 2; i < len(d); i++ {
		if p.transposed {
			tapsAtOnce *= ceilDiv(d[i], strides[min(i-2, len(strides)-1)])
		} else {
			tapsAtOnce *= d[i]
		}
	}
	p.width, p.block = panelWidth, max(blockDepth/tapsAtOnce&-lineLen, lineLen)
	if p.filters <= narrowFilters && p.channels >= leastNarrowChannels && p.channels*p.taps <= longestNarrow {
		p.width, p.block = 1, p.channels
	}
	p.panels = ceilDiv(p.filters, p.width)
	return p
}

func (p *packing) narrow() bool { return p.width == 1 }

// tapStride is the distance between the taps of depthwise filters.
func (p *packing) tapStride() int { return spaced(p.groups) }

func (p *packing) blocks() int { return ceilDiv(p.channels, p.block) }

func (p *packing) blockAt(i int) interval {
	return interval{i * p.block, min(p.block, p.channels-i*p.block)}
}

// index finds a block of the panel that starts at a filter of a group.
func (p *packing) index(group int, block interval, filter int) int {
	return ((group*p.channels+block.first)*p.panels*p.width + filter*block.len) * p.taps
}

func (p *packing) len() int {
	if p.depthwise {
		return p.taps * p.tapStride()
	}
	if p.inPairs {
		return gemm.PairsLen(p.pairDepth(), p.filters) / 2
	}
	return p.index(p.groups, interval{}, 0)
}

// packedFilters are what every method reads, so that a constant is kept only once more.
type packedFilters struct {
	packing
	weights   []float32
	nonFinite atomic.Bool // it may be set for weights that are only huge
}

// PackedSize implements kernelapi.PackedSizer.
func (f *packedFilters) PackedSize() int { return cap(f.weights) * attr.Float32.Size() }

// A packer finds or makes the packed form of a call's filters.
type packer struct {
	call   *kernelapi.Call
	owner  *ops
	tensor []float32
	target *packedFilters
	own    packedFilters // for filters that are no constant
	room   scratch.Floats
	caster caster

	// These methods are bound once, so that no call allocates.
	body     func(lo, hi int)
	constant func() any
}

func (p *packer) filters(o *ops, c *kernelapi.Call) *packedFilters {
	if p.body == nil {
		p.owner, p.body, p.constant = o, p.packPieces, p.packConstant
	}
	p.call, p.own.packing = c, packingOf(c)
	form := "convolution filters"
	if o.unit != nil {
		p.own.inPairs, p.own.block, form = true, p.own.channels, "convolution filters, in pairs"
	}
	defer func() { p.call, p.tensor, p.target = nil, nil, nil }()
	if constant := c.In[1].Constant; constant != 0 && c.Env != nil {
		// A constant that is used under two shapes is cached under the first.
		if cached := c.Env.Packed(constant, form, p.constant).(*packedFilters); cached.packing == p.own.packing {
			return cached
		}
	}
	p.own.nonFinite.Store(false)
	return p.packInto(&p.own, &p.room)
}

func (p *packer) packConstant() any {
	return p.packInto(&packedFilters{packing: p.own.packing}, new(scratch.Lasting[float32](p.own.len())))
}

func (p *packer) packInto(f *packedFilters, room *scratch.Floats) *packedFilters {
	p.tensor, p.target, f.weights = p.caster.widen(p.owner.isa, p.call, p.call.In[1]), f, room.Take(f.len())
	if f.depthwise {
		p.call.Parallel(f.groups, pieceLen/f.taps, p.body)
	} else {
		p.call.Parallel(f.groups*f.panels*f.blocks(), pieceLen/(f.width*f.taps*f.blockAt(0).len), p.body)
	}
	return f
}

// packPieces packs some depthwise filters, or some blocks of panels.
func (p *packer) packPieces(lo, hi int) {
	f, tensor := p.target, p.tensor
	if f.depthwise {
		gemm.Transpose(f.weights[lo:], tensor[lo*f.taps:], hi-lo, f.taps, f.tapStride(), f.taps)
		f.examine(tensor[lo*f.taps : hi*f.taps])
		return
	}
	w := p.owner.workspaces.Get()
	for i := lo; i < hi; i++ {
		group, filter, block := i/f.blocks()/f.panels, i/f.blocks()%f.panels*f.width, f.blockAt(i%f.blocks())
		if f.inPairs {
			f.packPairs(tensor, filter, w)
		} else {
			f.packPanel(tensor[group*f.filters*f.channels*f.taps:], group, filter, block, &w.staged[0])
		}
	}
	p.owner.workspaces.Put(w)
}

func (f *packedFilters) packPanel(tensor []float32, group, filter int, block interval, room *scratch.Floats) {
	n, tapLen := min(f.width, f.filters-filter), block.len*f.width
	panel := f.weights[f.index(group, block, filter):][:f.taps*tapLen]
	if n < f.width {
		clear(panel)
	}
	switch {
	case f.narrow() && f.transposed:
		gemm.Transpose(panel, tensor[filter*f.taps:], f.channels, f.taps, tapLen, f.filters*f.taps)
	case f.narrow():
		gemm.Transpose(panel, tensor[filter*len(panel):], f.channels, f.taps, tapLen, f.taps)
	case f.transposed && f.taps == 1:
		simd.CopyRowsF32(&panel[0], &tensor[block.first*f.filters+filter], block.len, n, panelWidth, f.filters)
	case f.transposed:
		for i := range block.len {
			gemm.Transpose(panel[i*panelWidth:], tensor[((block.first+i)*f.filters+filter)*f.taps:], n, f.taps, tapLen, f.taps)
		}
	case f.taps == 1 || block.len == 1:
		gemm.Transpose(panel, tensor[(filter*f.channels+block.first)*f.taps:], n, block.len*f.taps, panelWidth, f.channels*f.taps)
	default:
		byChannel := room.Take(len(panel))
		gemm.Transpose(byChannel, tensor[(filter*f.channels+block.first)*f.taps:], n, block.len*f.taps, panelWidth, f.channels*f.taps)
		for tap := range f.taps {
			simd.CopyRowsF32(&panel[tap*tapLen], &byChannel[tap*panelWidth], block.len, n, panelWidth, f.taps*panelWidth)
		}
	}
	f.examine(panel)
}

// examine notes if the sum of the squares of some weights is not finite.
func (f *packedFilters) examine(weights []float32) {
	const least = 8
	var padded [least]float32
	var squares float32
	for piece := range pace.Chunks(nil, weights) {
		if len(piece) < least {
			copy(padded[:], piece)
			piece = padded[:]
		}
		simd.AddDotsF32(&squares, &piece[0], &piece[0], 1, 1, len(piece), 0, 0, 0)
	}
	if !(squares <= math.MaxFloat32) {
		f.nonFinite.Store(true)
	}
}
