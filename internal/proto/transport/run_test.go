package transport_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/handshake"
	"github.com/opkit/opkit/internal/proto/transport"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func TestRun(t *testing.T) {
	atEachLevel(t, transport.Config{}, func(t *testing.T, r *rig) {
		for name, test := range map[string]func(*testing.T, *rig){
			"sizes": testSizes, "batch": testBatch, "outside the arena": testOutside, "failures": testFailures, "attributes": testAttributes,
			"constants": testConstants, "custom op": testCustomOp, "many callers": testManyCallers,
		} {
			t.Run(name, func(t *testing.T) { test(t, r) })
		}
		r.process.Stop()
		if exit := r.process.Exit(); exit.Status != "exit status 0" {
			t.Errorf("the plugin ended with %v", exit)
		}
	})
}

func testSizes(t *testing.T, r *rig) {
	for _, n := range []int{0, 1, 16, 4097, 600_001} {
		add := r.add(n)
		check(t, r.Run(t.Context(), add))
		wantRamp(t, output(add), 3)
	}
}

// The longest batch does not fit in the mailbox.
func testBatch(t *testing.T, r *rig) {
	for _, count := range []int{3, 500, 9000} {
		x, sum := r.tensor(8, 1), r.tensor(8, 0)
		batch := request(slices.Repeat([]engine.Step{r.step("add", sum, sum, x)}, count)...)
		batch.Profile = true
		for i := range batch.Steps {
			batch.Steps[i].Elapsed = -1
		}
		check(t, r.Run(t.Context(), batch))
		wantRamp(t, output(batch), float32(count))
		if i := slices.IndexFunc(batch.Steps, func(s engine.Step) bool { return s.Elapsed < 0 }); i >= 0 {
			t.Errorf("step %d of %d was not timed", i, count)
		}
	}
}

func testOutside(t *testing.T, r *rig) {
	add := request(r.step("add", kernelapi.NewTensor(make([]float32, 3), 3), r.tensor(3, 1), kernelapi.NewTensor([]float32{0, 2, 4}, 3)))
	check(t, r.Run(t.Context(), add))
	wantRamp(t, output(add), 3)
}

func testFailures(t *testing.T, r *rig) {
	add := r.add(4)
	declined := errorAs[*engine.DeclinedError](t, r.Run(t.Context(), request(add.Steps[0], r.step("decline", r.tensor(2, 0)))))
	if declined.Step != 1 || declined.Reason != "too large" {
		t.Errorf("got %+v", declined)
	}
	add.Probe = true
	check(t, r.Run(t.Context(), add))
	wantRamp(t, output(add), 0)

	failed := errorAs[*engine.KernelError](t, r.Run(t.Context(), request(add.Steps[0], r.step("fail", r.tensor(1, 0)))))
	if failed.Step != 1 || failed.Panicked || !strings.HasPrefix(failed.Message, `bad\x1b index`) {
		t.Errorf("got %#v", failed)
	}
	panicked := errorAs[*engine.KernelError](t, r.Run(t.Context(), r.alone("panic")))
	if !panicked.Panicked || panicked.Message != "boom" || !strings.Contains(panicked.Stack, "plugin_test.go") {
		t.Errorf("got %#v", panicked)
	}
	if version := r.Description().Version; version != `1\x1b[31m` {
		t.Errorf("the version is %q", version)
	}
}

func testAttributes(t *testing.T, r *rig) {
	attrs := meta.Attrs{{Name: "scale", Value: attr.Of(attr.ScalarOf(2))}, {Name: "novel", Value: attr.Of("yes")}}
	for op, want := range map[string]string{
		"scale":     "[{scale 2} {bias 0} {bias_after_scale true}]",
		"undefined": "[{scale 2} {novel yes}]",
	} {
		call := r.alone(op)
		call.Steps[0].Call.Attrs = attrs
		if got := errorAs[*engine.KernelError](t, r.Run(t.Context(), call)).Message; got != want {
			t.Errorf("%s was given %s; want %s", op, got, want)
		}
	}
	count := r.alone("count")
	count.Steps[0].Call.Attrs = meta.Attrs{{Name: "list", Value: attr.Of(attr.Ints(make([]int, 300_000)...))}}
	check(t, r.Run(t.Context(), count))
	if got := output(count)[0]; got != 300_000 {
		t.Errorf("a list of 300000 arrived with %v items", got)
	}
}

func testConstants(t *testing.T, r *rig) {
	weights := r.tensor(4, 1)
	weights.Constant = 7
	pack := request(r.step("pack", r.tensor(1, 0), weights))
	packs := func() float32 {
		check(t, r.Run(t.Context(), pack))
		return output(pack)[0]
	}
	if first, second := packs(), packs(); first != 1 || second != 1 {
		t.Fatalf("the counts of packs are %v and %v; want 1 and 1", first, second)
	}
	r.Forget([]uint64{7})
	eventually(t, "the constant is packed again", func() bool { return packs() == 2 })
}

func inferStack(r *rig, c *meta.Call, n int, times int64) error {
	c.Reset(&r.Description().Ops[0].Op, meta.Config{Runtime: true})
	c.In[0] = &meta.Tensor{DType: attr.Float32, Layout: attr.NCHW, Dims: []int{n}}
	return errors.Join(c.SetAttr("times", attr.Of(times)), c.Infer())
}

func testCustomOp(t *testing.T, r *rig) {
	var c meta.Call
	for _, want := range [][]int{{2, 5, 1}, {2, 6, 2}, {2, 5, 1}} {
		check(t, inferStack(r, &c, want[1], -2))
		if !slices.Equal(c.Out[0].Dims, want) || c.Attrs.Int("times") != 2 {
			t.Errorf("got %v and %v; want %v and times=2", c.Out[0], c.Attrs, want)
		}
	}
	if work := c.Work(); work != 77 {
		t.Errorf("the work is %d", work)
	}
	if got := errorAs[*meta.ArgError](t, inferStack(r, &c, 5, 0)).Error(); got != "stack: times: got 0; want any other number" {
		t.Errorf("got %q", got)
	}
}

// There are more callers than the mailbox has slots.
func testManyCallers(t *testing.T, r *rig) {
	var callers sync.WaitGroup
	for i := range 100 {
		add := r.add([]int{16, 1000, 70_000}[i%3])
		callers.Go(func() {
			for range 3 {
				clear(output(add))
				if err := r.Run(t.Context(), add); err != nil {
					t.Error(err)
				}
				wantRamp(t, output(add), 3)
			}
		})
	}
	callers.Wait()
}

func TestThreadBudgets(t *testing.T) {
	for _, threads := range []int{1, 7} {
		r := start(t, transport.Config{Threads: threads})
		testSizes(t, r)
		testManyCallers(t, r)
	}
}

func TestBestLevelThatWorksIsChosen(t *testing.T) {
	all := levels()
	for i, withheld := range [][]string{{handshake.Arena}, {handshake.Mailbox}, nil}[:len(all)] {
		r := start(t, transport.Config{}, withheld...)
		if r.Level() != all[i] {
			t.Errorf("without %v the level is %v; want %v", withheld, r.Level(), all[i])
		}
		check(t, r.Run(t.Context(), r.add(16)))
	}
}

func TestForcedLevelIsStrict(t *testing.T) {
	if _, err := transport.New(transport.Config{Level: transport.Shared}); err == nil {
		t.Error("the shared level was offered with no arena")
	}
	if len(levels()) == 1 {
		return
	}
	r := launchPlugin(t, transport.Config{Level: transport.Shared}, handshake.Arena)
	check(t, r.Connect(t.Context(), r.process))
	if err := r.Start(t.Context()); err == nil || !strings.Contains(err.Error(), "OPKIT_FD_ARENA") {
		t.Errorf("got %v; want an error that names the missing file", err)
	}
}

func TestParseLevel(t *testing.T) {
	for text, want := range map[string]transport.Level{"": transport.Auto, "inline": transport.Inline, "Mailbox": transport.Mailbox} {
		if got, err := transport.ParseLevel(text); got != want || err != nil {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	if _, err := transport.ParseLevel("fast"); err == nil {
		t.Error("an unknown level was taken")
	}
}
