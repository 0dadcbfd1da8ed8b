package p2p

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/p2p/internal/pb"
)

// Limits of the protocol.
const (
	maxTensors = 1 << 16 // in a message
	maxRequest = 4 << 20 // bytes; only a header with a vast LoD comes near it
)

// Tuning. The window and the socket buffers are all that a connection holds
// outside the arena.
const (
	chunkSize    = 256<<10 - chunkPrefix // with its prefix, a size that gRPC pools
	windowSize   = 2 << 20
	socketBuffer = 256 << 10
	pingInterval = 10 * time.Second // the least that gRPC allows
	pingTimeout  = 20 * time.Second
)

// The keys of a stream's metadata.
const (
	keyFrom    = "opkit-from"
	keyTo      = "opkit-to"
	keyRanks   = "opkit-ranks"
	keyOneCall = "opkit-one-call"
)

func encodeHeader(tensors []*opkit.Tensor) *pb.DeliverRequest {
	header := &pb.Header{}
	for _, t := range tensors {
		m := t.Meta()
		encoded := &pb.Tensor{Dtype: m.DType.String(), Layout: m.Layout.String(), Dims: converted[int64](m.Dims)}
		for _, level := range m.LoD {
			encoded.Lod = append(encoded.Lod, &pb.Level{Offsets: converted[int64](level)})
		}
		header.Tensors = append(header.Tensors, encoded)
	}
	return &pb.DeliverRequest{Part: &pb.DeliverRequest_Header{Header: header}}
}

// decodeHeader checks what a peer claims, and says how much memory it would take.
func decodeHeader(header *pb.Header, budget int) (tensors []meta.Tensor, cost int, err error) {
	if err := checkCount("", len(header.GetTensors())); err != nil {
		return nil, 0, err
	}
	for _, encoded := range header.GetTensors() {
		m, err := decodeTensor(encoded)
		if err != nil {
			return nil, 0, err
		}
		size := m.Len() * m.DType.Size()
		if size > budget {
			return nil, 0, fmt.Errorf("%v has %d bytes, which takes the message past the receiver's memory budget", m, size)
		}
		budget -= size
		// Descriptions count too, so that a flood of empty tensors is bounded.
		cost += size + 512
		for _, level := range m.LoD {
			cost += 24 + 8*len(level)
		}
		tensors = append(tensors, m)
	}
	return tensors, cost, nil
}

func decodeTensor(encoded *pb.Tensor) (m meta.Tensor, err error) {
	if m.DType, err = attr.ParseDataType(encoded.GetDtype()); err != nil {
		return m, err
	}
	if m.Layout, err = attr.ParseLayout(encoded.GetLayout()); err != nil {
		return m, err
	}
	m.Dims = converted[int](encoded.GetDims())
	for _, level := range encoded.GetLod() {
		m.LoD = append(m.LoD, converted[int](level.GetOffsets()))
	}
	if err := m.Check(meta.Config{Runtime: true}); err != nil {
		return m, err
	}
	return m, m.LoD.Check(m.Dims)
}

func converted[To, From int | int64](values []From) []To {
	result := make([]To, len(values))
	for i, v := range values {
		result[i] = To(v)
	}
	return result
}

// unfilled is the rest of a tensor. Receiving into it fills its start, and shortens it.
type unfilled []byte

// chunk is sent as a DeliverRequest with data.
type chunk []byte

const (
	dataTag     = 2<<3 | byte(protowire.BytesType) // of DeliverRequest.data
	chunkPrefix = 1 + binary.MaxVarintLen32
)

// codec is protobuf, but moves tensors' bytes between the arena and gRPC's pooled
// buffers with one copy and no garbage.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(grpcproto.Name)} }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	data, ok := v.(chunk)
	if !ok {
		return c.CodecV2.Marshal(v)
	}
	// gRPC may read a buffer after a send has failed, when the tensor may be gone.
	pool := mem.DefaultBufferPool()
	buffer := pool.Get(chunkPrefix + len(data))
	*buffer = protowire.AppendBytes(append((*buffer)[:0], dataTag), data)
	return mem.BufferSlice{mem.NewBuffer(buffer, pool)}, nil
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	rest, ok := v.(*unfilled)
	if !ok {
		return c.CodecV2.Unmarshal(data, v)
	}
	r := data.Reader()
	defer r.Close()
	if tag, err := r.ReadByte(); err != nil || tag != dataTag {
		return errors.New("want the data of a tensor")
	}
	size, err := binary.ReadUvarint(r)
	if err != nil || size == 0 || size != uint64(r.Remaining()) || size > uint64(len(*rest)) {
		return fmt.Errorf("got %d bytes of data; want 1 to %d", r.Remaining(), len(*rest))
	}
	n, err := r.Read((*rest)[:size])
	*rest = (*rest)[n:]
	return err
}
