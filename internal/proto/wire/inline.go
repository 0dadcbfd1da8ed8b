package wire

import (
	"cmp"
	"slices"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/wire/pb"
	"github.com/opkit/opkit/kernelapi"
)

// chunkSize is the most tensor bytes in one message.
const chunkSize = 1 << 20

// A Span is a part of the host's memory, with its place in an inline run's buffer.
type Span struct {
	Offset uint64
	Data   []byte
}

func (s Span) encode() *pb.Span { return &pb.Span{Offset: s.Offset, Size: uint64(len(s.Data))} }

// Send cuts s into chunks.
func (s Span) Send(send func(*pb.Chunk) error) error {
	for at := 0; at < len(s.Data); at += chunkSize {
		if err := send(&pb.Chunk{Offset: s.Offset + uint64(at), Data: s.Data[at:min(at+chunkSize, len(s.Data))]}); err != nil {
			return err
		}
	}
	return nil
}

// Buffer lays out the tensors of an inline run. Those that overlap in the host,
// as views and a Program's reused memory do, overlap in the same way in it.
type Buffer struct {
	Size             uint64
	Sources, Results []Span          // what goes to the plugin, and what comes back
	Keep             []*pb.Constant  // the constants that the plugin is to keep
	kept             map[uint64]bool // for each constant, whether the plugin has it already
	stretches        []stretch
}

// A stretch is a range of addresses with no gap between tensors.
type stretch struct{ start, end, offset uint64 }

// Traffic says what an inline run may leave out.
type Traffic struct {
	// Kept reports whether the plugin has a copy of a constant. It is nil if the plugin keeps none.
	Kept func(constant uint64) bool
	// AllOutputs brings back the temporary ones too, for steps that are yet to be sent.
	AllOutputs bool
}

// LayOut plans the buffer for r.
func LayOut(r *engine.Request, traffic Traffic) *Buffer {
	b := new(Buffer)
	if r.Probe {
		return b
	}
	var all [][]byte // in the order of their use
	var read, wanted []bool
	var fresh []*kernelapi.Tensor
	use := func(data []byte, isRead, isWanted bool) {
		// The kit looks for outputs that are left unwritten, and inputs that are changed.
		all, read, wanted = append(all, data), append(read, isRead || r.Guard), append(wanted, isWanted || r.Guard)
	}
	for i := range r.Steps {
		step := &r.Steps[i]
		for j := range step.Call.In {
			t := &step.Call.In[j]
			if len(t.Data) > 0 && t.Constant != 0 && traffic.Kept != nil && !r.Guard && b.note(t.Constant, traffic) {
				fresh = append(fresh, t)
			}
			if len(t.Data) > 0 && !b.kept[t.Constant] {
				use(t.Data, true, false)
			}
		}
		for j, t := range step.Call.Out {
			if len(t.Data) > 0 {
				use(t.Data, false, traffic.AllOutputs || step.Temporary>>j&1 == 0)
			}
		}
	}
	b.place(slices.Clone(all))
	// Bytes go out if they are read before they are written, and come back if any output that is wanted has them.
	touched := newCoverage(all)
	returned := touched.clone()
	for i, data := range all {
		touched.add(data, func(part []byte) {
			if read[i] {
				b.Sources = append(b.Sources, b.span(part))
			}
		})
		if wanted[i] {
			returned.add(data, func(part []byte) { b.Results = append(b.Results, b.span(part)) })
		}
	}
	b.Keep = each(fresh, func(t *kernelapi.Tensor) *pb.Constant {
		return &pb.Constant{Constant: t.Constant, Elements: b.span(t.Data).encode()}
	})
	return b
}

// note records whether the plugin has a constant, and reports whether this is the first use of one that it lacks.
func (b *Buffer) note(constant uint64, traffic Traffic) bool {
	if _, met := b.kept[constant]; met {
		return false
	}
	if b.kept == nil {
		b.kept = map[uint64]bool{}
	}
	b.kept[constant] = traffic.Kept(constant)
	return !b.kept[constant]
}

// Kept implements Locator.
func (b *Buffer) Kept(constant uint64) bool { return b.kept[constant] }

func (b *Buffer) place(all [][]byte) {
	const line = 64 // each tensor keeps its place within a cache line
	slices.SortFunc(all, func(x, y []byte) int { return cmp.Compare(address(x), address(y)) })
	for _, data := range all {
		start := address(data)
		if n := len(b.stretches); n == 0 || start > b.stretches[n-1].end {
			b.stretches = append(b.stretches, stretch{start: start, offset: b.Size + (start-b.Size)%line})
		}
		last := &b.stretches[len(b.stretches)-1]
		last.end = max(last.end, start+uint64(len(data)))
		b.Size = last.offset + last.end - last.start
	}
}

// Offset implements Locator.
func (b *Buffer) Offset(data []byte) (offset uint64, ok bool) {
	start := address(data)
	i, _ := slices.BinarySearchFunc(b.stretches, start+1, func(s stretch, end uint64) int { return cmp.Compare(s.end, end) })
	if i == len(b.stretches) || start < b.stretches[i].start {
		return 0, false
	}
	return b.stretches[i].offset + start - b.stretches[i].start, true
}

func (b *Buffer) span(data []byte) Span {
	offset, _ := b.Offset(data)
	return Span{Offset: offset, Data: data}
}

// Header announces a run on b.
func (b *Buffer) Header(run *pb.RunRequest) *pb.InlineHeader {
	header := &pb.InlineHeader{Run: run, BufferSize: b.Size, Results: each(b.Results, Span.encode), Keep: b.Keep}
	for _, source := range b.Sources {
		header.UploadSize += uint64(len(source.Data))
	}
	return header
}
