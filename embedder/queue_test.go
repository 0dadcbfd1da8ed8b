package embedder

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/backends/native"
)

var errBadText = errors.New("a bad text")

// gated is a queue whose runs end when the test says so. A text's result is its first id, and a negative one fails its batch.
type gated struct {
	*queue
	gate  chan struct{}
	lock  sync.Mutex
	sizes []int // of the batches that have started
}

func newGated(threads int) *gated {
	g := &gated{gate: make(chan struct{})}
	g.queue = newQueue(func(ctx context.Context, batch []sequence) (results [][]float32, err error) {
		g.lock.Lock()
		g.sizes = append(g.sizes, len(batch))
		g.lock.Unlock()
		select {
		case <-g.gate:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		for _, s := range batch {
			if s.ids[0] < 0 {
				return nil, errBadText
			}
			results = append(results, []float32{float32(s.ids[0])})
		}
		return results, nil
	}, threads, batchTokens)
	return g
}

var errWaiting = errors.New("it has not returned")

// start makes a call of one text, and lets it get as far as it can. The function gives its error so far.
func (g *gated) start(ctx context.Context, id int32, tokens int) func() error {
	var outcome atomic.Pointer[error]
	outcome.Store(&errWaiting)
	go func() {
		results, err := g.run(ctx, []sequence{{ids: slices.Repeat([]int32{id}, tokens)}})
		if err == nil && results[0][0] != float32(id) {
			err = errors.New("it got another's result")
		}
		outcome.Store(&err)
	}()
	synctest.Wait()
	return func() error {
		synctest.Wait()
		return *outcome.Load()
	}
}

func (g *gated) endRun() {
	g.gate <- struct{}{}
	synctest.Wait()
}

func (g *gated) wantBatches(t *testing.T, want ...int) {
	t.Helper()
	synctest.Wait()
	g.lock.Lock()
	defer g.lock.Unlock()
	if !slices.Equal(g.sizes, want) {
		t.Errorf("got batches of %v; want %v", g.sizes, want)
	}
}

func wantErrors(t *testing.T, want error, calls ...func() error) {
	t.Helper()
	for i, outcome := range calls {
		if err := outcome(); !errors.Is(err, want) {
			t.Errorf("call %d: got %v; want %v", i, err, want)
		}
	}
}

func TestCallersShareARun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGated(2)
		calls := []func() error{g.start(t.Context(), 100, 8)}
		g.wantBatches(t, 1) // no time has passed
		for id := range int32(20) {
			calls = append(calls, g.start(t.Context(), id, 8+int(id%2)))
		}
		g.wantBatches(t, 1)
		close(g.gate)
		wantErrors(t, nil, calls...)
		g.wantBatches(t, 1, 20)
	})
}

func TestManyThreadsTakeSeveralRunsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGated(64)
		var calls []func() error
		for id := range int32(16 + 3*32 + 5) {
			calls = append(calls, g.start(t.Context(), id, 8))
		}
		started := append(slices.Repeat([]int{1}, 16), 32, 32, 32) // full batches wait for nothing
		g.wantBatches(t, started...)
		close(g.gate)
		wantErrors(t, nil, calls...)
		g.wantBatches(t, append(started, 5)...)
	})
}

func TestNoCallWaitsBehindALargeOrLaterOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGated(1)
		large, first := g.start(t.Context(), 1, smallCall+1), g.start(t.Context(), 2, 8)
		g.wantBatches(t, 1, 1)
		odd := g.start(t.Context(), 3, 2)
		later := []func() error{g.start(t.Context(), 4, 100), g.start(t.Context(), 5, 100)}
		g.endRun()
		g.endRun()
		g.wantBatches(t, 1, 1, 1)
		close(g.gate)
		wantErrors(t, nil, append(later, large, first, odd)...)
		g.wantBatches(t, 1, 1, 1, 2)
	})
}

func TestACallerThatGivesUpHarmsNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGated(1)
		var calls []func() error
		var cancels []context.CancelFunc
		for id := range int32(4) {
			ctx, cancel := context.WithCancel(t.Context())
			calls, cancels = append(calls, g.start(ctx, id, 8)), append(cancels, cancel)
		}
		for _, i := range []int{1, 0, 2} { // one that waits, one that runs alone, and one that shares a run
			cancels[i]()
			wantErrors(t, context.Canceled, calls[i])
		}
		wantErrors(t, errWaiting, calls[3])
		g.endRun()
		wantErrors(t, nil, calls[3])
		g.wantBatches(t, 1, 2)
	})
}

func TestARunStopsWhenAllItsCallersHaveGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGated(1)
		ctx, cancel := context.WithCancel(t.Context())
		g.start(t.Context(), 0, 8)
		calls := []func() error{g.start(ctx, 1, 8), g.start(ctx, 2, 8)}
		g.endRun()
		cancel()
		wantErrors(t, context.Canceled, calls...)
		g.close() // which would wait for the run
		g.wantBatches(t, 1, 2)
	})
}

func TestABadTextFailsOnlyItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGated(1)
		first, before, bad, after := g.start(t.Context(), 0, 8), g.start(t.Context(), 1, 8), g.start(t.Context(), -1, 8), g.start(t.Context(), 2, 8)
		close(g.gate)
		wantErrors(t, nil, first, before, after)
		wantErrors(t, errBadText, bad)
	})
}

func TestCloseWaitsForRunsAndFailsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGated(1)
		running, waiting, alsoWaiting := g.start(t.Context(), 0, 8), g.start(t.Context(), 1, 8), g.start(t.Context(), 2, 8)
		var closed atomic.Bool
		go func() {
			g.close()
			closed.Store(true)
		}()
		if synctest.Wait(); closed.Load() {
			t.Error("close did not wait")
		}
		if g.endRun(); !closed.Load() {
			t.Error("close did not return")
		}
		wantErrors(t, nil, running)
		wantErrors(t, errClosed, waiting, alsoWaiting, g.start(t.Context(), 3, 8))
		g.wantBatches(t, 1)
	})
}

func TestConcurrentCallersGetWhatTheyWouldAlone(t *testing.T) {
	rt := open(t, opkit.WithBackend(native.New()))
	for _, file := range []string{"model.safetensors", "model.onnx", "fixed.onnx", "quantized.onnx"} {
		model := must(LoadWith(t.Context(), rt, files(t, "exports"), WithFile(file)))
		var texts []string
		var alone [][]float32
		for i := range 24 {
			texts = append(texts, strings.Repeat(string(rune('a'+i))+" ", i%7))
			alone = append(alone, must(model.Encode(t.Context(), texts[i:]))...)
		}
		var callers sync.WaitGroup
		for i := range texts {
			callers.Go(func() {
				if got, err := model.Encode(t.Context(), texts[i:i+1]); !near(got, alone[i:i+1]) {
					t.Errorf("%s, text %d: got %v, %v; want %v", file, i, got, err, alone[i])
				}
			})
		}
		callers.Wait()
		model.Close()
	}
}

// BenchmarkCallers gives the throughput on short texts, of the model whose folder OPKIT_BENCH_MODEL names.
func BenchmarkCallers(b *testing.B) {
	folder := os.Getenv("OPKIT_BENCH_MODEL")
	if folder == "" {
		folder = "testdata/bert"
	}
	rt := must(opkit.Open(b.Context(), opkit.WithBackend(native.New()), opkit.WithBackendFolders()))
	defer rt.Close()
	model := must(Load(b.Context(), rt, os.DirFS(folder)))
	defer model.Close()
	words := strings.Fields("how do I reset the password of my old account when the phone is lost")
	texts := make([]string, 512)
	for i := range texts {
		texts[i] = strings.Join(words[:4+i*7%11], " ")
	}
	for _, c := range []struct {
		name             string
		callers, perCall int
	}{{"lone", 1, 1}, {"4 callers", 4, 1}, {"16 callers", 16, 1}, {"64 callers", 64, 1}, {"batch", 1, len(texts)}} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				err := forEach(b.Context(), len(texts)/c.perCall, c.callers, func(ctx context.Context, i int) error {
					_, err := model.Encode(ctx, texts[i*c.perCall:][:c.perCall])
					return err
				})
				if err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N*len(texts))/b.Elapsed().Seconds(), "texts/s")
		})
	}
}
