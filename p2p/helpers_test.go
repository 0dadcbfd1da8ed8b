package p2p

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t fataler, err error) {
	if t.Helper(); err != nil {
		t.Fatalf("%v", err)
	}
}

// configs describes ranks whose loopback ports are open already.
func configs(t *testing.T, ranks int) []Config {
	all, endpoints := make([]Config, ranks), make([]string, ranks)
	for rank := range all {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		t.Cleanup(func() { listener.Close() })
		endpoints[rank] = listener.Addr().String()
		all[rank] = Config{Rank: rank, Endpoints: endpoints, Listener: listener, Timeout: 30 * time.Second}
	}
	return all
}

func join(t *testing.T, config Config, options ...opkit.Option) *opkit.Runtime {
	t.Helper()
	rt, err := opkit.Open(t.Context(), append(options, opkit.WithBackendFolders(), Join(config))...)
	check(t, err)
	t.Cleanup(func() { rt.Close() })
	return rt
}

func pair(t *testing.T) (first, second *opkit.Runtime) {
	c := configs(t, 2)
	return join(t, c[0]), join(t, c[1])
}

func randomTensor(rt *opkit.Runtime, m meta.Tensor) *opkit.Tensor {
	return must(rt.NewTensor(m, func(data []byte) error {
		_, err := rand.NewChaCha8([32]byte{byte(m.Len())}).Read(data)
		return err
	}))
}

func floats(rt *opkit.Runtime, dims ...int) *opkit.Tensor {
	return randomTensor(rt, meta.Tensor{DType: attr.Float32, Dims: dims})
}

func checkSame(t fataler, got, want *opkit.Tensor) {
	t.Helper()
	if g, w := got.Meta(), want.Meta(); g.String() != w.String() || !reflect.DeepEqual(g.LoD, w.LoD) {
		t.Fatalf("got %v with LoD %v; want %v with %v", g, g.LoD, w, w.LoD)
	}
	same := false
	check(t, got.ReadBytes(func(g []byte) {
		check(t, want.ReadBytes(func(w []byte) { same = bytes.Equal(g, w) }))
	}))
	if !same {
		t.Fatalf("the bytes of %v differ", got.Meta())
	}
}

func checkError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v; want one with %q", err, part)
		}
	}
}

func checkBlames(t *testing.T, err error, peer int, parts ...string) {
	t.Helper()
	if e, ok := errors.AsType[*PeerError](err); !ok || e.Peer != peer {
		t.Fatalf("got the error %v; want a PeerError for rank %d", err, peer)
	}
	checkError(t, err, parts...)
}

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 150*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func background(work func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return done
}

func recvError(ctx context.Context, rt *opkit.Runtime, peer int, args ...opkit.Arg) error {
	_, err := Recv(ctx, rt, peer, attr.Float32, args...)
	return err
}

// eventually repeats a call, which is limited by a short deadline, until its error tells the cause.
func eventually(t *testing.T, cause string, call func(context.Context) error) (err error) {
	t.Helper()
	for range 200 {
		if err = call(briefly(t)); err == nil || strings.Contains(err.Error(), cause) {
			break
		}
	}
	checkError(t, err, cause)
	return err
}
