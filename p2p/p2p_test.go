package p2p

import (
	"context"
	"errors"
	"os"
	"runtime"
	"testing"

	"pgregory.net/rapid"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

func TestEveryTensorArrivesAsSent(t *testing.T) {
	a, b := pair(t)
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		dtype := rapid.SampledFrom(attr.DataTypes()).Draw(t, "dtype")
		var sent []*opkit.Tensor
		for _, dims := range rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, 3), 0, attr.MaxRank), 1, 4).Draw(t, "dims") {
			m := meta.Tensor{DType: dtype, Dims: dims, Layout: rapid.SampledFrom([]attr.Layout{attr.NCHW, attr.NHWC}).Draw(t, "layout")}
			if len(dims) > 0 && rapid.Bool().Draw(t, "lod") {
				m.LoD = meta.LoD{{0, 2}, {0, dims[0] / 2, dims[0]}}
			}
			sent = append(sent, randomTensor(a, m))
		}
		check(t, SendArray(ctx, a, sent, 1))
		for i, got := range must(RecvArray(ctx, b, 0, dtype, len(sent))) {
			checkSame(t, got, sent[i])
		}
		check(t, Send(ctx, a, sent[0], 1))
		target := must(b.NewTensor(meta.Tensor{DType: dtype, Dims: sent[0].Shape()}, nil))
		must(Recv(ctx, b, 0, dtype, Shape(sent[0].Shape()...), opkit.Into(target)))
		checkSame(t, target, sent[0])
	})
}

func TestSizesAroundAChunk(t *testing.T) {
	a, b := pair(t)
	for _, size := range []int{1, 1024, chunkSize - 1, chunkSize, chunkSize + 1, 2*windowSize + 3} {
		x := randomTensor(a, meta.Tensor{DType: attr.Uint8, Dims: []int{size}})
		check(t, Send(t.Context(), a, x, 1))
		checkSame(t, must(Recv(t.Context(), b, 0, attr.Uint8)), x)
	}
}

func TestAllRanksSendFirstAndOrderHolds(t *testing.T) {
	const ranks, count = 3, 40
	var done []<-chan error
	for rank, config := range configs(t, ranks) {
		rt := join(t, config)
		done = append(done, background(func() (err error) {
			for i := range ranks * count {
				x := must(rt.Full(t.Context(), []int{10_000}, 1000*rank+i))
				err = errors.Join(err, Send(t.Context(), rt, x, i%ranks))
			}
			for peer := range ranks {
				for i := range count {
					got := must(opkit.Values[float32](must(Recv(t.Context(), rt, peer, attr.Float32))))
					if want := float32(1000*peer + i*ranks + rank); got[0] != want || got[len(got)-1] != want {
						t.Errorf("rank %d got %v from rank %d; want %v", rank, got[0], peer, want)
					}
				}
			}
			return err
		}))
	}
	for _, d := range done {
		check(t, <-d)
	}
}

func TestMismatchNamesBothAndLosesNothing(t *testing.T) {
	a, b := pair(t)
	ctx, x := t.Context(), floats(a, 2, 3)
	check(t, Send(ctx, a, x, 1))
	_, wrongDType := Recv(ctx, b, 0, attr.Int64)
	_, wrongCount := RecvArray(ctx, b, 0, attr.Float32, 2)
	_, noShape := b.Run(ctx, "p_recv", opkit.Attr("peer", 0))
	for want, err := range map[string]error{
		"int64[...]": wrongDType, "wants 2": wrongCount, "wants float32[]": noShape,
		"float32[3,2]": recvError(ctx, b, 0, Shape(3, 2)),
		"float32[6]":   recvError(ctx, b, 0, opkit.Into(floats(b, 6))),
	} {
		checkError(t, err, "rank 0", "float32[2,3]", want)
		if !errors.As(err, new(*MismatchError)) || !errors.Is(err, opkit.ErrInvalid) {
			t.Errorf("%v is no MismatchError", err)
		}
	}
	checkSame(t, must(Recv(ctx, b, 0, attr.Float32)), x)
}

func TestSlowReceiverPushesBack(t *testing.T) {
	c := configs(t, 2)
	c[1].Buffer = 1 << 20
	a, b := join(t, c[0]), join(t, c[1])
	ctx, small, large := t.Context(), floats(a, 200_000), floats(a, 2_000_000)
	check(t, Send(ctx, a, small, 1))
	for _, x := range []*opkit.Tensor{small, large} {
		err := Send(briefly(t), a, x, 1)
		if checkBlames(t, err, 1); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v; want the deadline", err)
		}
	}
	if peak := b.Stats().Memory.Peak; peak > c[1].Buffer {
		t.Errorf("the receiver took %d bytes, with a buffer of %d", peak, c[1].Buffer)
	}
	// The failed sends are not repeated, and what exceeds the buffer passes when asked for.
	tiny := floats(a, 1)
	check(t, Send(ctx, a, tiny, 1))
	sent := background(func() error { return Send(ctx, a, large, 1) })
	for _, want := range []*opkit.Tensor{small, tiny, large} {
		checkSame(t, must(Recv(ctx, b, 0, attr.Float32)), want)
	}
	check(t, <-sent)
}

func TestRanksStartInAnyOrder(t *testing.T) {
	c := configs(t, 2)
	c[1].Listener.Close()
	c[1].Listener = nil
	a := join(t, c[0])
	x := floats(a, 5)
	checkBlames(t, eventually(t, "could not be reached", func(ctx context.Context) error { return Send(ctx, a, x, 1) }), 1, c[0].Endpoints[1])
	checkBlames(t, recvError(briefly(t), a, 1), 1, "deadline")
	sent := background(func() error { return Send(t.Context(), a, x, 1) })
	checkSame(t, must(Recv(t.Context(), join(t, c[1]), 0, attr.Float32)), x)
	check(t, <-sent)
}

func TestMessagesOutliveTheirSender(t *testing.T) {
	a, b := pair(t)
	check(t, Send(t.Context(), a, floats(a, 7), 1))
	a.Close()
	checkSame(t, must(Recv(t.Context(), b, 0, attr.Float32)), floats(b, 7))
	checkBlames(t, recvError(t.Context(), b, 0), 0, "the connection ended")
}

func TestPeerThatNeverSentIsMissed(t *testing.T) {
	a, b := pair(t)
	check(t, Send(t.Context(), a, floats(a, 7), 1))
	waiting := background(func() error { return recvError(t.Context(), a, 1) })
	b.Close()
	checkBlames(t, <-waiting, 1, "the connection ended")
}

func TestCloseAndTimeoutEndCalls(t *testing.T) {
	c := configs(t, 2)
	c[0].Timeout = 1
	a, b := join(t, c[0]), join(t, c[1])
	if err := recvError(context.Background(), a, 1); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v; want the deadline", err)
	}
	waiting := background(func() error { return recvError(t.Context(), b, 1) })
	checkBlames(t, recvError(briefly(t), b, 0), 0, "deadline")
	b.Close()
	if err := <-waiting; !errors.Is(err, opkit.ErrClosed) {
		t.Errorf("got %v; want ErrClosed", err)
	}
}

func TestOneCallCannotBeItsOwnPeer(t *testing.T) {
	config := configs(t, 2)[0]
	config.OneCall = true
	rt := join(t, config)
	checkError(t, Send(briefly(t), rt, floats(rt, 1), 0), "peer", "want another rank")
}

func TestOneCallProcessesTakeTurns(t *testing.T) {
	const count = 10
	c := configs(t, 2)
	for i := range c {
		c[i].Listener.Close()
		c[i].Listener, c[i].OneCall = nil, true
	}
	sent := background(func() (err error) {
		for i := range count {
			rt := join(t, c[0])
			err = errors.Join(err, Send(t.Context(), rt, floats(rt, i), 1), rt.Close())
		}
		return err
	})
	for i := range count {
		rt := join(t, c[1])
		checkSame(t, must(Recv(t.Context(), rt, 0, attr.Float32)), floats(rt, i))
	}
	check(t, <-sent)
}

func TestBadArguments(t *testing.T) {
	a, _ := pair(t)
	ctx, x := t.Context(), floats(a, 2)
	_, noCount := RecvArray(ctx, a, 1, attr.Float32, -1)
	_, zeroEntry := a.Run(ctx, "p_recv_array", opkit.Attr("peer", 1), opkit.Attr("out_shape", []int{2, 0}))
	alone := must(opkit.Open(ctx, opkit.WithBackendFolders(), Offline()))
	defer alone.Close()
	for want, err := range map[string]error{
		"peer: got 2; want a rank from 0 to 1": Send(ctx, a, x, 2),
		"peer: got -1":                         Send(ctx, a, x, -1),
		"missing":                              SendArray(ctx, a, nil, 1),
		"want one dtype":                       SendArray(ctx, a, []*opkit.Tensor{x, must(opkit.FromValue(a, true))}, 1),
		"out_shape: shape [-2]":                recvError(ctx, a, 1, Shape(-2)),
		"out_shape is []":                      recvError(ctx, a, 1, Shape(), opkit.Into(x)),
		"count: a message of -1":               noCount,
		"each at least 1":                      zeroEntry,
		"has not joined":                       recvError(ctx, alone, 0),
	} {
		if checkError(t, err, want); !errors.Is(err, opkit.ErrInvalid) {
			t.Errorf("%v does not match ErrInvalid", err)
		}
	}
}

func TestOver4GiB(t *testing.T) {
	if os.Getenv("OPKIT_HUGE_TESTS") == "" {
		t.Skip("needs 9 GiB of memory; set OPKIT_HUGE_TESTS=1")
	}
	c := configs(t, 2)
	c[0].Timeout, c[1].Timeout = 0, 0
	a, b := join(t, c[0], opkit.WithMemoryBudget(5<<30)), join(t, c[1], opkit.WithMemoryBudget(5<<30))
	x := randomTensor(a, meta.Tensor{DType: attr.Uint8, Dims: []int{4<<30 + 12345}})
	sent := background(func() error { return Send(t.Context(), a, x, 1) })
	checkSame(t, must(Recv(t.Context(), b, 0, attr.Uint8)), x)
	check(t, <-sent)
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	extra := b.Stats().Memory.Peak - x.Len() + int(heap.HeapSys)
	if t.Logf("beyond the tensors, both ranks together took %d MiB", extra>>20); extra > 128<<20 {
		t.Error("want at most 128 MiB")
	}
}
