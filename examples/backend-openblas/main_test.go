package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit/kerneltest"
)

// TestTiles has shapes that cross a tile's edge both ways, in every form of operand.
func TestTiles(t *testing.T) {
	m, n := tileSide+3, 2*tileSide+1
	for _, arguments := range []string{
		fmt.Sprintf("x=[2,1,%d,7] y=[2,7,%d]", m, n),
		fmt.Sprintf("x=[7,%d] y=[7,%d] transpose_x=true", m, n),
		fmt.Sprintf("x=[%d,7] y=[%d,7] transpose_y=true", m, n),
		fmt.Sprintf("x=[2,7,%d] y=[%d,7] transpose_x=true transpose_y=true", m, n),
		fmt.Sprintf("x=[600] y=[2,600,%d]", n),
		fmt.Sprintf("x=[600,1] y=[%d,600] transpose_x=true transpose_y=true", n),
		fmt.Sprintf("x=[2,%d,600] y=[600]", n),
		fmt.Sprintf("x=[600,%d] y=[600,1] transpose_x=true", n),
	} {
		report, err := kerneltest.Run(t.Context(), backend(), kerneltest.Options{Ops: []string{"matmul"}, Case: arguments, Seed: 1})
		if err != nil || report.Passed != 2 {
			t.Errorf("%s: %v, %+v; want both kernels to pass", arguments, err, report)
		}
	}
}

func TestServesAHostWithoutCgo(t *testing.T) {
	folder := t.TempDir()
	opsctl, plugin := filepath.Join(folder, "opsctl"), filepath.Join(folder, "opkit-backend-openblas")
	output := func(cmd *exec.Cmd, env ...string) []byte {
		t.Helper()
		var stderr strings.Builder
		cmd.Env, cmd.Stderr = append(os.Environ(), env...), &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%v: %v\n%s%s", cmd, err, out, &stderr)
		}
		return out
	}
	output(exec.Command("go", "build", "-o", plugin, "."))
	output(exec.Command("go", "build", "-C", "../..", "-o", opsctl, "./cmd/opsctl"), "CGO_ENABLED=0")
	ask := func(answer any, args ...string) {
		t.Helper()
		out := output(exec.Command(opsctl, append(args, "--json")...), "OPKIT_BACKEND_PATH="+folder, "XDG_CACHE_HOME="+t.TempDir())
		if err := json.Unmarshal(out, answer); err != nil {
			t.Fatalf("%v in %s", err, out)
		}
	}

	var run struct {
		Backend string
		Outputs []struct{ Values []float32 }
	}
	ask(&run, "run", "matmul", "x=[[1,2],[3,4]]", "y=[10,1]")
	if run.Backend != "openblas" || !slices.Equal(run.Outputs[0].Values, []float32{12, 34}) {
		t.Errorf("got %+v; want [12 34] from openblas", run)
	}
	var report struct{ Passed, Failed, Skipped int }
	ask(&report, "test", "--backend", plugin)
	if report.Passed != 2 || report.Failed+report.Skipped != 0 {
		t.Errorf("got %+v; want both kernels to pass", report)
	}
}
