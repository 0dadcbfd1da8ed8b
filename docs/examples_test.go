package docs_test

// The Go code on the pages is taken from this file, less the checks of errors.

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/native"
	"github.com/opkit/opkit/embedder"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/p2p"
	"github.com/opkit/opkit/tensorio"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want(t *testing.T, got *opkit.Tensor, values ...float32) {
	t.Helper()
	if !slices.Equal(must(opkit.Values[float32](got)), values) {
		t.Errorf("got %v; want %v", got, values)
	}
}

// open gives a Runtime with no plugins, in an empty working folder, and the tensor [[1 -2] [3 4]].
func open(t *testing.T) (context.Context, *opkit.Runtime, *opkit.Tensor) {
	t.Setenv("OPKIT_BACKEND_PATH", "")
	t.Chdir(t.TempDir())
	rt := must(opkit.Open(t.Context()))
	t.Cleanup(func() { _ = rt.Close() })
	return t.Context(), rt, must(opkit.FromSlice(rt, []float32{1, -2, 3, 4}, 2, 2))
}

func TestCalls(t *testing.T) {
	ctx, rt, x := open(t)
	z, err := rt.Scale(ctx, x, 2, opkit.Attr("bias", 1))
	check(t, err)
	outputs, err := rt.Run(ctx, "scale", opkit.Input("x", x), opkit.Attr("scale", 2), opkit.Attr("bias", 1))
	check(t, err)
	want(t, z, 3, -3, 7, 9)
	want(t, outputs[0], 3, -3, 7, 9)
}

func TestProgram(t *testing.T) {
	ctx, rt, weight := open(t)
	batch := must(opkit.FromSlice(rt, []float32{3, 1}, 1, 2))
	bias := must(opkit.FromSlice(rt, []float32{-2, 1}))
	check(t, tensorio.SaveAll("model.safetensors", map[string]*opkit.Tensor{"weight": weight, "bias": bias}))

	weights, err := tensorio.LoadAll(rt, "model.safetensors")
	check(t, err)
	b := rt.NewBuilder()
	x := b.Input("x", attr.Float32, meta.Unknown, 2)
	y := b.Linear(x, b.Weight(weights, "weight"), b.Weight(weights, "bias"), opkit.TransposeWeight())
	program, err := b.Build(ctx, b.Multiply(b.Relu(y), b.Number(0.5)))
	check(t, err)
	outputs, err := program.Run(ctx, opkit.Input("x", batch))
	check(t, err)
	want(t, outputs[0], 0, 7)
}

func covariance(ctx context.Context) error {
	rt, err := opkit.Open(ctx, opkit.WithBackend(native.New()))
	if err != nil {
		return err
	}
	defer rt.Close()
	s := rt.NewScope(ctx)
	defer s.Close()

	x := s.Tensor([][]float64{{1, 10}, {2, 30}, {3, 20}})
	centred := s.Subtract(x, s.Mean(x, opkit.Axis(0)))
	covariance := s.Divide(s.MatMul(centred, centred, opkit.TransposeX()), s.Dim(x, 0)-1)
	if err := s.Err(); err != nil {
		return err
	}
	fmt.Printf("%.1f\n", covariance)
	return nil
}

func Example_covariance() {
	if err := covariance(context.Background()); err != nil {
		fmt.Println(err)
	}
	// Output:
	// [[  1.0   5.0]
	//  [  5.0 100.0]]
}

func TestJSON(t *testing.T) {
	_, rt, x := open(t)
	document, err := json.Marshal(x)
	check(t, err)
	y, err := rt.FromJSON(document)
	check(t, err)
	want(t, y, 1, -2, 3, 4)
}

func TestTensorFiles(t *testing.T) {
	_, rt, saved := open(t)
	check(t, tensorio.Save("x.npy", saved))
	check(t, tensorio.SaveAll("model.safetensors", map[string]*opkit.Tensor{"encoder.weight": saved}))

	x, err := tensorio.Load(rt, "x.npy")
	check(t, err)
	weights, err := tensorio.LoadAll(rt, "model.safetensors")
	check(t, err)
	err = tensorio.Save("y.npy", x)
	check(t, err)
	err = tensorio.SaveAll("weights.npz", weights)
	check(t, err)
	want(t, must(tensorio.Load(rt, "y.npy")), 1, -2, 3, 4)
	want(t, must(tensorio.Load(rt, "weights.npz")), 1, -2, 3, 4)

	f, err := tensorio.Open("model.safetensors")
	check(t, err)
	defer f.Close()
	infos, err := f.List()
	check(t, err)
	w, err := f.Load(rt, "encoder.weight")
	check(t, err)
	if want(t, w, 1, -2, 3, 4); len(infos) != 1 || infos[0].Name != "encoder.weight" {
		t.Errorf("it lists %v", infos)
	}
}

func TestRanks(t *testing.T) {
	ctx := t.Context()
	listeners := []net.Listener{must(net.Listen("tcp", "127.0.0.1:0")), must(net.Listen("tcp", "127.0.0.1:0"))}
	t.Setenv("OPKIT_BACKEND_PATH", "")
	t.Setenv("OPKIT_ENDPOINTS", fmt.Sprintf("%v,%v", listeners[0].Addr(), listeners[1].Addr()))
	join := func(rank int) *opkit.Runtime {
		t.Setenv("OPKIT_RANK", fmt.Sprint(rank))
		config, err := p2p.FromEnvironment()
		check(t, err)
		config.Listener = listeners[rank]
		rt, err := opkit.Open(ctx, p2p.Join(config))
		check(t, err)
		t.Cleanup(func() { _ = rt.Close() })
		return rt
	}
	rt, receiver := join(0), join(1)
	x, err := opkit.FromSlice(rt, []float32{1, 2})
	check(t, err)
	err = p2p.Send(ctx, rt, x, 1)
	check(t, err)
	rt = receiver
	y, err := p2p.Recv(ctx, rt, 0, attr.Float32)
	check(t, err)
	want(t, y, 1, 2)
}

func TestEmbedder(t *testing.T) {
	tiny := os.DirFS(must(filepath.Abs("../embedder/testdata/bert")))
	ctx, _, _ := open(t)
	check(t, os.CopyFS("all-MiniLM-L6-v2", tiny))

	rt, err := opkit.Open(ctx, opkit.WithBackend(native.New()))
	check(t, err)
	defer rt.Close()
	model, err := embedder.Load(ctx, rt, os.DirFS("all-MiniLM-L6-v2"))
	check(t, err)
	defer model.Close()
	vectors, err := model.Encode(ctx, []string{"A cat sleeps.", "Stocks fell."})
	check(t, err)
	if len(vectors) != 2 || len(vectors[0]) != model.Dim() || slices.Equal(vectors[0], vectors[1]) {
		t.Errorf("got %v", vectors)
	}
}

func TestEvents(t *testing.T) {
	_, rt, _ := open(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var logged strings.Builder
	log := log.New(writerFunc(func(line []byte) { logged.Write(line); stop() }), "", 0)
	check(t, os.WriteFile("opkit-backend-notes", []byte("text"), 0o600))
	go func() { // until the loop below is listening
		for ctx.Err() == nil {
			_, _ = rt.Load(ctx, "opkit-backend-notes")
		}
	}()
	for event := range rt.Events(ctx) {
		log.Printf("%s %s %s", event.Backend, event.Kind, event.Reason)
	}
	if !strings.HasPrefix(logged.String(), "notes refused it is neither a program") {
		t.Errorf("got %q", &logged)
	}
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}
