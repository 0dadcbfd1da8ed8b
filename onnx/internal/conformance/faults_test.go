//go:build unix

package conformance

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/onnx"
	"github.com/opkit/opkit/onnx/internal/onnxtest"
)

// TestModelsOutliveTheirBackend disturbs models with several segments, at points all along a run.
func TestModelsOutliveTheirBackend(t *testing.T) {
	if *models == "" || *backends == "" {
		t.Skip("run `make conformance`")
	}
	faults := map[string]func(*testing.T, *opkit.Runtime, opkit.BackendInfo) error{
		"kill": func(_ *testing.T, _ *opkit.Runtime, b opkit.BackendInfo) error {
			return syscall.Kill(b.Pid, syscall.SIGKILL)
		},
		"replace": func(t *testing.T, rt *opkit.Runtime, b opkit.BackendInfo) error {
			_, err := rt.Reload(t.Context(), b.Name)
			return err
		},
	}
	for _, name := range []string{"silero", "piper"} {
		for fault, cause := range faults {
			t.Run(name+"/"+fault, func(t *testing.T) {
				for _, share := range []float64{0, 0.3, 0.6} {
					checkDisturbed(t, filepath.Join(*models, name), share, cause)
				}
			})
		}
	}
}

// checkDisturbed causes a fault once plugins have served that share of their steps in a run.
func checkDisturbed(t *testing.T, dir string, share float64, cause func(*testing.T, *opkit.Runtime, opkit.BackendInfo) error) {
	var rt *opkit.Runtime
	served, due, caused := 0, -1, false
	hook := func(call opkit.CallInfo) {
		for _, b := range rt.Backends() {
			if b.Name != call.Backend || b.Pid == 0 {
				continue
			}
			if served++; served == due {
				if caused = true; cause(t, rt, b) != nil {
					t.Errorf("could not disturb %s", b.Name)
				}
			}
		}
	}
	rt = onnxtest.Open(t, opkit.WithBackendFolders(*backends), opkit.WithCallHook(hook))
	defer rt.Close()
	program, err := onnx.LoadFile(t.Context(), rt, filepath.Join(dir, "model.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	inputs := filepath.Join(dir, "1", "inputs.npz") // a small set, as generic may have to finish the run
	runSet(t, rt, program, inputs)
	served = 0
	want := runSet(t, rt, program, inputs)
	served, due = 0, 1+int(share*float64(served))
	distance, output := worstDistance(t, runSet(t, rt, program, inputs), want)
	if !caused || !(distance <= floatBound) {
		t.Errorf("after step %d, %q is off by %.2g; the fault was caused: %v", due, output, distance, caused)
	}
}
