//go:build unix

package soak_test

import (
	"context"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/soak"
	"github.com/opkit/opkit/kernelapi"
)

func open(t *testing.T, options ...opkit.Option) (*opkit.Runtime, *soak.Load) {
	rt, err := opkit.Open(t.Context(), options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { rt.Close() })
	load, err := soak.NewLoad(t.Context(), rt, "", 1)
	if err != nil {
		t.Fatal(err)
	}
	return rt, load
}

func TestNoCallIsLostToAnyFault(t *testing.T) {
	built := t.TempDir()
	if out, err := exec.Command("go", "build", "-o", built, "../../../cmd/opkit-backend-generic", "../../../cmd/opkit-backend-avx2", "../../../cmd/opkit-backend-neon").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	source, _ := open(t, opkit.WithBackendFolders(built))
	chaos, err := soak.NewChaos(source.Backends())
	if source.Close(); err != nil {
		t.Fatal(err)
	}
	defer chaos.Close()
	rt, load := open(t, opkit.WithBackendFolders(chaos.Folder), opkit.WithFreezeTimeout(time.Second))
	before := soak.Measure(rt)

	running, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	callers.Go(func() { load.Run(running, 8, 1) })
	err = chaos.Run(t.Context(), rt, load, 25, 1) // the last removes a file
	stop()
	callers.Wait()

	counts := load.Counts()
	faults, calm := chaos.Report()
	if calm.Count == 0 || calm.MaxNS < calm.MedianNS {
		t.Errorf("the spells with no fault gave %+v", calm)
	}
	if err != nil || load.Problem() != nil || counts.Calls == 0 || len(counts.ByBackend) < 2 || len(faults) != 6 {
		t.Fatalf("got %+v and the faults %v: %v, %v", counts, faults, err, load.Problem())
	}
	unaccounted := counts.Calls
	for _, calls := range counts.ByBackend {
		unaccounted -= calls
	}
	if unaccounted != 0 {
		t.Errorf("the backends' calls do not add up: %+v", counts)
	}
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		const slack = 4 // a restart may still be under way
		after := soak.Measure(rt)
		if after.Descriptors <= before.Descriptors+slack && after.Goroutines <= before.Goroutines+slack &&
			after.Processes == before.Processes && after.TensorBytes <= before.TensorBytes {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("the host used %+v before, and %+v after", before, after)
		}
	}
}

func TestLoadNoticesOutputLeftUnwritten(t *testing.T) {
	lazy := kernelapi.Kernel{Op: "add", DType: attr.Float32, Run: func(*kernelapi.Call) error { return nil }}
	_, load := open(t, opkit.WithBackendFolders(), opkit.WithBackend(kernelapi.Description{Name: "lazy", Priority: 200, Kernels: []kernelapi.Kernel{lazy}}))
	for deadline := time.Now().Add(20 * time.Second); load.Counts().Wrong == 0; {
		if time.Now().After(deadline) {
			t.Fatalf("no result was found wrong: %+v", load.Counts())
		}
		brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		load.Run(brief, 2, 1)
		cancel()
	}
}

func TestAModelLoadNoticesWrongAndLateRuns(t *testing.T) {
	for _, c := range []struct {
		name          string
		kernel        func(*kernelapi.Call) error // for attention
		deadline      time.Duration
		wrong, failed bool
	}{
		{"sound", nil, time.Minute, false, false},
		{"wrong", func(c *kernelapi.Call) error { clear(c.Out[0].Data); return nil }, time.Minute, true, false},
		{"late", nil, time.Nanosecond, false, true},
	} {
		backend := kernelapi.Description{Name: "mine", Priority: 200}
		if c.kernel != nil {
			backend.Kernels = []kernelapi.Kernel{{Op: "attention", DType: attr.Float32, Run: c.kernel}}
		}
		rt, _ := open(t, opkit.WithBackendFolders(), opkit.WithBackend(backend))
		load, err := soak.NewModelLoad(t.Context(), rt, soak.Model{Layers: 2, Tokens: 8, Heads: 2, HeadWidth: 8}, c.deadline, "", 1)
		if err != nil {
			t.Fatal(err)
		}
		for load.Counts().Calls == 0 {
			brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			load.Run(brief, 2, 1)
			cancel()
		}
		if counts := load.Counts(); (counts.Wrong > 0) != c.wrong || (counts.Failed > 0) != c.failed {
			t.Errorf("%s: got %+v, %v", c.name, counts, load.Problem())
		}
	}
}
