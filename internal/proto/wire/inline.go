package wire

import (
	"cmp"
	"slices"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/wire/pb"
)

// chunkSize is the most tensor bytes in one message.
const chunkSize = 1 << 20

// A Span is a part of the host's memory, with its place in an inline run's buffer.
type Span struct {
	Offset uint64
	Data   []byte
}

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
	Sources, Results []Span // what goes to the plugin, and what comes back
	stretches        []stretch
}

// A stretch is a range of addresses with no gap between tensors.
type stretch struct{ start, end, offset uint64 }

// LayOut plans the buffer for r.
func LayOut(r *engine.Request) *Buffer {
	b := new(Buffer)
	if r.Probe {
		return b
	}
	var sources, results [][]byte
	for i := range r.Steps {
		call := &r.Steps[i].Call
		for _, t := range call.In {
			sources = appendNew(sources, t.Data, results)
		}
		for _, t := range call.Out {
			results = appendNew(results, t.Data, nil)
		}
	}
	if r.Guard {
		// The kit looks for outputs that are left unwritten, and inputs that are changed.
		sources = append(sources, results...)
		results = sources
	}
	b.place(slices.Concat(sources, results))
	b.Sources, b.Results = each(sources, b.span), each(results, b.span)
	return b
}

// appendNew adds data to list, unless it is empty or lies within a member of list or others.
func appendNew(list [][]byte, data []byte, others [][]byte) [][]byte {
	covers := func(m []byte) bool {
		_, ok := Memory(m).Offset(data)
		return ok
	}
	if len(data) == 0 || slices.ContainsFunc(list, covers) || slices.ContainsFunc(others, covers) {
		return list
	}
	return append(list, data)
}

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
	results := each(b.Results, func(s Span) *pb.Span { return &pb.Span{Offset: s.Offset, Size: uint64(len(s.Data))} })
	return &pb.InlineHeader{Run: run, BufferSize: b.Size, Results: results}
}
