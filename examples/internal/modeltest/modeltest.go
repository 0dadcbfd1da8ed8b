// Package modeltest helps to test the examples that run a model.
package modeltest

import (
	"encoding/json"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/opkit/opkit/examples/internal/modelcli"
)

// NeedRealModels skips a test that downloads a model, unless OPKIT_REAL_MODELS is 1.
func NeedRealModels(t *testing.T) {
	if os.Getenv("OPKIT_REAL_MODELS") != "1" {
		t.Skip("downloads a model; set OPKIT_REAL_MODELS=1")
	}
}

// Run runs the command, on no installed plugin.
func Run(t *testing.T, c *modelcli.Command, args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	c.SetOut(&out)
	c.SetErr(&errs)
	status = c.Status(t.Context(), append([]string{"--linked"}, args...))
	return status, out.String(), errs.String()
}

// RunJSON runs a command that must succeed, and decodes its result.
func RunJSON[T any](t *testing.T, c *modelcli.Command, args ...string) (result T) {
	t.Helper()
	status, stdout, stderr := Run(t, c, append([]string{"--json"}, args...)...)
	if err := json.Unmarshal([]byte(stdout), &result); status != 0 || err != nil {
		t.Fatalf("%q: status %d, %v: %s", args, status, err, stderr)
	}
	return result
}

// CheckFailure checks the status and the message of a command that must fail, with --json.
func CheckFailure(t *testing.T, c *modelcli.Command, want int, says string, args ...string) {
	t.Helper()
	status, stdout, stderr := Run(t, c, append(args, "--json")...)
	var result struct{ Error string }
	err := json.Unmarshal([]byte(stdout), &result)
	if status != want || err != nil || !strings.Contains(result.Error, says) || !strings.Contains(stderr, says) {
		t.Errorf("%q: got status %d, %q and %q; want status %d and %q", args, status, stdout, stderr, want, says)
	}
}

// ReadJSON decodes a file.
func ReadJSON[T any](t *testing.T, path string) (result T) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &result)
	}
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// CheckNear checks that no element is further than tolerance from the one that is wanted.
func CheckNear(t *testing.T, got, want []float32, tolerance float64) {
	t.Helper()
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("got %d values; want %d", len(got), len(want))
	}
	worst := 0.0
	for i := range got {
		worst = max(worst, math.Abs(float64(got[i]-want[i])))
	}
	if t.Logf("the largest difference is %.2g", worst); worst > tolerance || math.IsNaN(worst) {
		t.Errorf("want at most %g", tolerance)
	}
}
