//go:build unix

package onnx_test

import (
	"sync"
	"syscall"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/check/onnxtext"
	"github.com/opkit/opkit/internal/check/testplugin"
	"github.com/opkit/opkit/onnx"
	"github.com/opkit/opkit/onnx/internal/onnxtest"
)

func TestARunOutlivesItsBackend(t *testing.T) {
	// The slice's size depends on the data, so each turn has two segments.
	file := onnxtext.Model(`opset 13
		input n int64[]
		input x float32[k]
		y,sums = Loop n _ x body={
			` + turnInputs + `input v
			next = Add v x
			first = Slice next int64:[0] int64:[1]
			end = Cast first to=7
			front = Slice wide int64:[0] end
			twice = Add front front
			sum = ReduceSum twice keepdims=0
			output go
			output next
			output sum
		}
		wide = Expand float32:[1] int64:[64]
		output y
		output sums`)
	const in = "n=int64:4 x=[1,10]"
	for _, fault := range []string{"kill", "reload"} {
		t.Run(fault, func(t *testing.T) {
			dir := t.TempDir()
			testplugin.Install(t, dir, testplugin.Behaviour{Name: "adder"})
			var rt *opkit.Runtime
			var once sync.Once
			served := 0
			hook := func(c opkit.CallInfo) {
				if c.Backend != "adder" {
					return
				}
				if served++; served < 3 {
					return
				}
				once.Do(func() {
					for _, b := range rt.Backends() {
						if b.Name == "adder" && fault == "kill" {
							check(t, syscall.Kill(b.Pid, syscall.SIGKILL))
						} else if b.Name == "adder" {
							_, err := rt.Reload(t.Context(), b.Name)
							check(t, err)
						}
					}
				})
			}
			rt = onnxtest.Open(t, opkit.WithBackendFolders(dir), opkit.WithCallHook(hook))
			program, err := onnx.LoadBytes(t.Context(), rt, file)
			check(t, err)
			defer program.Close()
			got, err := onnxtest.Run(t, rt, program, in)
			check(t, err)
			check(t, onnxtest.Compare(got[0], onnxtest.Literal(t, "[5,50]"), 0, 0))
			check(t, onnxtest.Compare(got[1], onnxtest.Literal(t, "[4,6,8,10]"), 0, 0))
			if served < 3 {
				t.Errorf("the backend served only %d steps, so it was never disturbed", served)
			}
		})
	}
}
