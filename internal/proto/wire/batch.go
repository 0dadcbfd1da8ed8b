package wire

import (
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/wire/pb"
)

func encodeBatch(b *engine.Batch) *pb.Batch {
	if b == nil {
		return nil
	}
	return &pb.Batch{Id: b.ID, Fixed: b.Fixed, Reads: numbers[int32](b.Reads), Outputs: numbers[uint32](b.Out)}
}

func decodeBatch(m *pb.Batch) *engine.Batch {
	if m == nil {
		return nil
	}
	return &engine.Batch{ID: m.GetId(), Fixed: m.GetFixed(), Reads: numbers[int](m.GetReads()), Out: numbers[int](m.GetOutputs())}
}

// appendBatch appends the compact form.
func appendBatch(b []byte, batch *engine.Batch) []byte {
	b = appendNumber(appendNumber(b, batch.ID), len(batch.Fixed))
	for _, fixed := range batch.Fixed {
		b = append(b, flag(fixed, 1))
	}
	return appendInts(appendInts(b, batch.Reads), batch.Out)
}

func (d *Decoder) readBatch() *engine.Batch {
	b := &d.batch
	b.ID = d.number()
	b.Fixed = resize(b.Fixed, d.count())
	for i := range b.Fixed {
		b.Fixed[i] = d.byte() != 0
	}
	b.Reads = d.ints(b.Reads)
	b.Out = d.ints(b.Out)
	return b
}
