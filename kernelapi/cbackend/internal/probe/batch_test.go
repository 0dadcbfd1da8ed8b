//go:build cgo && unix

package probe

import (
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
)

// round runs three steps, of whose values two are needed afterwards.
func round(t *testing.T, rt *opkit.Runtime) {
	t.Helper()
	b := rt.NewBuilder()
	x := b.Input("x", attr.Float32, 2)
	program := must(b.Build(t.Context(), b.Ceil(b.Floor(x)), b.Ceil(x)))
	defer program.Close()
	for range 3 {
		out := must(program.Run(t.Context(), opkit.Input("x", vector(rt, 1.5, -2.5))))
		holds(t, out[0], 1, -3)
		holds(t, out[1], 2, -2)
	}
}

func TestABatchIsCompiledOnceAndReleased(t *testing.T) {
	rt := open(t, "batches", opkit.WithoutQuickCheck())
	round(t, rt)
	if batches, steps := count(t, rt, compiled), count(t, rt, stepsCompiled); batches != 1 || steps != 3 {
		t.Errorf("it compiled %d batches, of %d steps", batches, steps)
	}
	await(t, rt, executablesReleased, 1)
}

func TestADeclinedBatchRunsElsewhere(t *testing.T) {
	rt := open(t, "decline")
	if round(t, rt); count(t, rt, compiled) != 0 {
		t.Error("it compiled a batch")
	}
}

func TestBatchesPassTheKit(t *testing.T) { passes(t, probe(t, "batches"), "floor", "ceil") }
