package quant

import (
	"encoding/binary"
	"errors"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/formula"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// Weights of a few bits become float32 a panel at a time, in the first-level cache, for the float32 micro-kernel.
// Up to thinRows rows take them straight from the registers instead, which sums in another order.
const (
	thinRows     = 4
	lowBitDepth  = 384
	lowBitRows   = 192
	wordBytes    = 4
	largestBlock = 4 << 10 // bytes
)

// lowBitKernels are the micro-kernels for one number of bits.
type lowBitKernels struct {
	unpack func(dst *float32, w *uint32, scales, zeros *float32, blocks, words, zerosStep int)
	dot    func(dst, x, xSums *float32, w *uint32, scales, zeros *float32, blocks, words, zerosStep int)
}

type lowBitMultiplier struct {
	isa        simd.ISA
	byBits     map[int]lowBitKernels
	jobs       scratch.Objects[lowBitJob]
	workspaces scratch.Objects[lowBitWorkspace]
}

// LowBitKernel returns that of block_quantized_linear.
func LowBitKernel(isa simd.ISA) kernelapi.Kernel {
	m := &lowBitMultiplier{isa: isa, byBits: map[int]lowBitKernels{
		2: {isa.Unpack2Bits, isa.Dot2Bits}, 4: {isa.Unpack4Bits, isa.Dot4Bits}, 8: {isa.Unpack8Bits, isa.Dot8Bits},
	}}
	with := func(do func(*lowBitJob)) func(*kernelapi.Call) error {
		return func(c *kernelapi.Call) error {
			if c.Out[0].Len() > 0 {
				j := m.begin(c)
				do(j)
				j.call, j.formula, j.constant = nil, nil, [3]*lowBitPanels{}
				m.jobs.Put(j)
			}
			return nil
		}
	}
	return kernelapi.Kernel{
		Op: "block_quantized_linear", DType: attr.Float32, Run: with((*lowBitJob).run), Pack: with(func(*lowBitJob) {}),
		Accept: func(c *kernelapi.Call) error {
			if size := c.In[1].Dims[2]; size%wordBytes != 0 || size > largestBlock {
				return errors.New("a block's bytes are not a multiple of 4, up to 4096")
			}
			return nil
		},
	}
}

// lowBitPanels hold the words, the scales or the zero points of weights, as [panel][item][column].
type lowBitPanels struct {
	columns, items int
	room           scratch.Floats
}

func (p *lowBitPanels) PackedSize() int { return wordBytes * len(p.room) }

// packPanel fills dst with a panel of t, from an item on. Each row of t has so many items, which are words or else uint8 numbers.
func packPanel(c *kernelapi.Call, dst []float32, t *kernelapi.Tensor, panel, items, first int) {
	words, count, meter := attr.Elements[uint32](attr.Bytes(dst)), len(dst)/panelWidth, pace.Meter{Call: c}
	for j := range panelWidth {
		meter.Count(count)
		at := min(panel*panelWidth+j, t.Dims[0]-1)*items + first // the last column also fills those that are left over
		if len(t.Data) == t.Dims[0]*items {
			for i, number := range t.Data[at:][:count] {
				dst[i*panelWidth+j] = float32(number)
			}
			continue
		}
		for i := range count {
			words[i*panelWidth+j] = binary.LittleEndian.Uint32(t.Data[(at+i)*wordBytes:])
		}
	}
}

// A lowBitJob is one call on its way. Its arrays of three follow the weights, the scales and the zero points.
type lowBitJob struct {
	lowBitKernels
	grid
	owner           *lowBitMultiplier
	call            *kernelapi.Call
	formula         *formula.Program
	columns, depth  int
	blocks, block   int // their number, and the elements in each
	items           [3]int
	constant        [3]*lowBitPanels
	middle          [panelWidth]float32 // the zero points, if none are given
	thinX, thinSums []float32           // padded to whole blocks, and summed by block
	thinRoom        scratch.Floats
	tasks           func(lo, hi int)
	packer          func() any
	packing         int
}

type lowBitWorkspace struct {
	sums, unpacked scratch.Floats
	panels         [3]scratch.Floats
}

func (m *lowBitMultiplier) begin(c *kernelapi.Call) *lowBitJob {
	j, bits, dims := m.jobs.Get(), c.Attrs.Int("bits"), c.In[1].Dims
	if j.owner == nil {
		j.owner, j.tasks, j.packer = m, j.runTasks, j.packConstant
	}
	j.call, j.lowBitKernels = c, m.byBits[bits]
	j.columns, j.depth, j.blocks, j.block = dims[0], c.In[0].Dims[c.In[0].Rank()-1], dims[1], dims[2]*8/bits
	j.items = [3]int{j.blocks * dims[2] / wordBytes, j.blocks, j.blocks}
	for i := range j.middle {
		j.middle[i] = float32(int(1) << (bits - 1))
	}
	for j.packing = 0; j.packing < len(j.items) && c.Env != nil; j.packing++ {
		if t := &c.In[1+j.packing]; t.Constant != 0 && len(t.Data) > 0 {
			p, _ := c.Env.Packed(t.Constant, "panels of words", j.packer).(*lowBitPanels)
			if p != nil && p.columns == j.columns && p.items == j.items[j.packing] {
				j.constant[j.packing] = p
			}
		}
	}
	return j
}

func (j *lowBitJob) packConstant() any {
	p := &lowBitPanels{columns: j.columns, items: j.items[j.packing]}
	panels, size := ceilDiv(j.columns, panelWidth), p.items*panelWidth
	p.room = scratch.Lasting[float32](panels * size)
	j.call.Parallel(panels, ceilDiv(pieceLen, size), func(lo, hi int) {
		for panel := lo; panel < hi; panel++ {
			packPanel(j.call, p.room[panel*size:][:size], &j.call.In[1+j.packing], panel, p.items, 0)
		}
	})
	return p
}

func (j *lowBitJob) run() {
	const bias, firstOperand = 4, 5
	c := j.call
	var grain int
	j.grid, grain = cutGrid(c, 1, meta.Product(c.In[0].Dims[:c.In[0].Rank()-1]), j.columns, 2*j.depth, tileRows, lowBitRows)
	j.formula = formula.After(j.owner.isa, c.Attrs.Text("formula"), &c.Out[0], c.In[firstOperand:],
		formula.Bias{Values: kernelapi.Values[float32](c.In[bias]), Axis: -1})
	if j.rows <= thinRows {
		j.padThinRows()
	}
	c.Parallel(j.rowBlocks*j.chunks, grain, j.tasks)
	j.formula.Release()
}

func (j *lowBitJob) padThinRows() {
	x, meter := kernelapi.Values[float32](j.call.In[0]), pace.Meter{Call: j.call}
	room := j.thinRoom.Take(j.rows * j.blocks * (j.block + 1))
	j.thinSums, j.thinX = room[:j.rows*j.blocks], room[j.rows*j.blocks:]
	for i := range j.thinSums {
		meter.Count(j.block)
		block := j.thinX[i*j.block:][:j.block]
		clear(block[copy(block, x[i/j.blocks*j.depth:][i%j.blocks*j.block:j.depth]):])
		var sum float32
		for ; len(block) >= 4; block = block[4:] {
			sum += (block[0] + block[1]) + (block[2] + block[3])
		}
		j.thinSums[i] = sum
	}
}

func (j *lowBitJob) runTasks(lo, hi int) {
	w := j.owner.workspaces.Get()
	for i := lo; i < hi; i++ {
		first, rows := j.rowsOf(i / j.chunks)
		left := i % j.chunks * chunkWidth
		columns := min(chunkWidth, j.columns-left)
		stride := roundUp(columns, panelWidth)
		sums := w.sums.Take(rows * stride)
		if j.rows <= thinRows || j.blocks == 0 {
			clear(sums)
		}
		if j.rows <= thinRows {
			j.addDots(w, sums, left/panelWidth, stride)
		} else {
			j.multiply(w, sums, first, left/panelWidth, stride)
		}
		j.formula.ApplyFrom(sums, stride, first*j.columns+left, rows, columns, j.columns)
	}
	j.owner.workspaces.Put(w)
}

// A lowBitStrip is some blocks of one panel, as the micro-kernels take them.
type lowBitStrip struct {
	w                *uint32
	scales, zeros    *float32
	words, zerosStep int
}

// strip returns a panel from a block on. Whatever is no constant, it packs for this use alone.
func (j *lowBitJob) strip(w *lowBitWorkspace, panel, block, blocks int) lowBitStrip {
	parts := [3][]float32{2: j.middle[:]}
	s := lowBitStrip{words: j.items[0] / j.blocks}
	for i, items := range j.items {
		switch t, each := &j.call.In[1+i], items/j.blocks; {
		case j.constant[i] != nil:
			parts[i] = j.constant[i].room[(panel*items+block*each)*panelWidth:]
		case t.Present():
			parts[i] = w.panels[i].Take(blocks * each * panelWidth)
			packPanel(j.call, parts[i], t, panel, items, block*each)
		}
	}
	if j.call.In[3].Present() {
		s.zerosStep = panelWidth
	}
	s.w, s.scales, s.zeros = &attr.Elements[uint32](attr.Bytes(parts[0]))[0], &parts[1][0], &parts[2][0]
	return s
}

func (j *lowBitJob) addDots(w *lowBitWorkspace, sums []float32, firstPanel, stride int) {
	meter, together := pace.Meter{Call: j.call}, ceilDiv(pieceLen/4, j.block)
	for column := 0; column < stride; column += panelWidth {
		for block := 0; block < j.blocks; block += together {
			blocks := min(together, j.blocks-block)
			meter.Count(blocks * j.block)
			s := j.strip(w, firstPanel+column/panelWidth, block, blocks)
			for row := range j.rows {
				at := row*j.blocks + block
				j.dot(&sums[row*stride+column], &j.thinX[at*j.block], &j.thinSums[at], s.w, s.scales, s.zeros, blocks, s.words, s.zerosStep)
			}
		}
	}
}

var zeroPanel [panelWidth]float32

func (j *lowBitJob) multiply(w *lowBitWorkspace, sums []float32, first, firstPanel, stride int) {
	isa, x, rows := j.owner.isa, kernelapi.Values[float32](j.call.In[0])[first*j.depth:], len(sums)/stride
	meter, together := pace.Meter{Call: j.call}, max(1, lowBitDepth/j.block)
	for block := 0; block < j.blocks; block += together {
		blocks := min(together, j.blocks-block)
		depth, gap := min(blocks*j.block, j.depth-block*j.block), blocks*j.block*panelWidth
		meter.Count(rows * depth / 16)
		for column := 0; column < stride; column += isa.TilePanels() * panelWidth {
			panels := min(isa.TilePanels(), (stride-column)/panelWidth)
			b := w.unpacked.Take(panels * gap)
			for i := range panels {
				s := j.strip(w, firstPanel+column/panelWidth+i, block, blocks)
				j.unpack(&b[i*gap], s.w, s.scales, s.zeros, blocks, s.words, s.zerosStep)
			}
			from, fromStride, fromGap := &sums[column], stride, panelWidth
			if block == 0 {
				from, fromStride, fromGap = &zeroPanel[0], 0, 0
			}
			isa.MulPanelsF32(&sums[column], from, &x[block*j.block], &b[0], &b[0], rows, depth, stride, fromStride, j.depth, panelWidth, 0,
				panels, panelWidth, fromGap, gap, 0)
		}
	}
}
