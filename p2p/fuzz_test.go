package p2p

import (
	"bytes"
	"errors"
	"math/big"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/p2p/internal/pb"
)

func checkPlain(t *testing.T, err error) {
	t.Helper()
	if text := err.Error(); printable.Text(text) != text {
		t.Errorf("unprintable error: %q", text)
	}
}

// A header that is taken describes tensors that fit the budget, by arithmetic that cannot overflow.
func FuzzHeader(f *testing.F) {
	const budget = 1 << 20
	ragged := &pb.Tensor{Dtype: "int8", Layout: "NHWC", Dims: []int64{3, 1}, Lod: []*pb.Level{{Offsets: []int64{0, 2}}, {Offsets: []int64{0, 1, 3}}}}
	for _, tensors := range [][]*pb.Tensor{{ragged, floatsOf()}, {floatsOf(1<<40, 1<<40, 0)}, {floatsOf(1 << 17), floatsOf(2, 1<<16)}} {
		message, _ := proto.Marshal(&pb.Header{Tensors: tensors})
		f.Add(message)
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		var header pb.Header
		if proto.Unmarshal(message, &header) != nil {
			return
		}
		tensors, cost, err := decodeHeader(&header, budget)
		if err != nil {
			checkPlain(t, err)
			return
		}
		total := new(big.Int)
		for _, m := range tensors {
			size := big.NewInt(int64(m.DType.Size()))
			for _, dim := range m.Dims {
				size.Mul(size, big.NewInt(int64(dim)))
			}
			if total.Add(total, size); size.Sign() < 0 || m.DType.Size() == 0 {
				t.Errorf("%v was taken", m)
			}
		}
		if total.Cmp(big.NewInt(int64(min(budget, cost)))) > 0 {
			t.Errorf("%v take %v bytes, at a cost of %d", tensors, total, cost)
		}
	})
}

// However a chunk is cut into buffers, the codec reads of it what protobuf does.
func FuzzChunk(f *testing.F) {
	f.Add([]byte{dataTag, 3, 1, 2, 3}, uint8(3), uint8(5))
	f.Add([]byte{dataTag, 0x81, 0, 1}, uint8(2), uint8(1))
	f.Fuzz(func(t *testing.T, message []byte, cut, room uint8) {
		at, tensor := min(int(cut), len(message)), make([]byte, room)
		rest := unfilled(tensor)
		if newCodec().Unmarshal(mem.BufferSlice{mem.SliceBuffer(message[:at]), mem.SliceBuffer(message[at:])}, &rest) != nil {
			return
		}
		var want pb.DeliverRequest
		got := tensor[:len(tensor)-len(rest)]
		if err := proto.Unmarshal(message, &want); err != nil || len(got) == 0 || !bytes.Equal(got, want.GetData()) {
			t.Errorf("read %x; protobuf reads %x, %v", got, want.GetData(), err)
		}
	})
}

// With no TLS, the endpoints that are taken are all on loopback. No socket is opened.
func FuzzEndpoints(f *testing.F) {
	f.Add("1", "localhost:7000, 127.0.0.2:7000,[::1]:1")
	f.Add("0", "[::ffff:127.0.0.1]:80,node.example:80")
	f.Fuzz(func(t *testing.T, rank, endpoints string) {
		if strings.Contains(rank+endpoints, "\x00") { // which no environment can hold
			return
		}
		t.Setenv("OPKIT_RANK", rank)
		t.Setenv("OPKIT_ENDPOINTS", endpoints)
		config, err := FromEnvironment()
		if err == nil {
			err = config.check()
		}
		if err != nil {
			if checkPlain(t, err); !errors.Is(err, opkit.ErrInvalid) {
				t.Errorf("untyped error: %v", err)
			}
			return
		}
		for _, endpoint := range config.Endpoints {
			host, _, _ := net.SplitHostPort(socketAddress(endpoint))
			if host, _, _ = strings.Cut(host, "%"); !net.ParseIP(host).IsLoopback() || printable.Text(endpoint) != endpoint {
				t.Errorf("%q was taken", endpoint)
			}
		}
	})
}
