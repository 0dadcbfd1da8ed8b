//go:build cgo && unix

package probe

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit/kerneltest"
)

func passes(t *testing.T, path string, ops ...string) *kerneltest.Report {
	t.Helper()
	report := must(kerneltest.RunFile(t.Context(), path, kerneltest.Options{Ops: ops, Seed: 1}))
	for _, op := range ops {
		if !slices.ContainsFunc(report.Results, func(r kerneltest.Result) bool { return r.Op == op && r.Status == kerneltest.Passed }) {
			t.Errorf("%s did not pass", op)
		}
	}
	for _, r := range report.Results {
		if r.Failure != nil {
			t.Errorf("%s: %+v", r.Op, r.Failure)
		}
	}
	return report
}

func TestKernelsPassTheKit(t *testing.T) {
	for _, transport := range []string{"", "shared", "inline"} {
		t.Setenv("OPKIT_TRANSPORT", transport)
		passes(t, probe(t, ""), "abs", "multiply", "where", "full", "probe.attrs", "probe.copies", "probe.reverse")
	}
}

func TestKernelsDeclineAndWithdraw(t *testing.T) {
	if full := passes(t, probe(t, ""), "full").Results[0]; full.Declined == 0 {
		t.Errorf("got %+v; want some cases declined", full)
	}
	report, _ := kerneltest.RunFile(t.Context(), probe(t, ""), kerneltest.Options{Ops: []string{"sin"}})
	if len(report.Results) != 1 || !strings.Contains(report.Results[0].Reason, "the library lacks sin") {
		t.Errorf("got %+v", report)
	}
}

func TestAStrayAccessNamesItsTensor(t *testing.T) {
	for behaviour, want := range map[string][2]string{
		"past x":     {"out of bounds", "past the end of x, at byte "},
		"before out": {"out of bounds", "before the start of out, at byte -4"},
		"own thread": {"out of bounds", "past the end of x, at byte "},
		"null":       {"crash", "SIGSEGV"},
	} {
		report := must(kerneltest.RunFile(t.Context(), probe(t, behaviour), kerneltest.Options{Ops: []string{"abs", "probe.reverse"}}))
		if report.Failed != 1 || report.Passed != 1 {
			t.Fatalf("%s: got %+v; want the kit to go on after one failure", behaviour, report)
		}
		for _, r := range report.Results {
			if f := r.Failure; f != nil && (f.Fault != want[0] || !strings.Contains(f.Detail, want[1])) {
				t.Errorf("%s: got %+v; want %q", behaviour, f, want)
			}
		}
	}
}

func TestMistakesInADescriptionAreNamed(t *testing.T) {
	for behaviour, want := range map[string]string{
		"size":        "an opkit_kernel has the struct_size 0; set it to sizeof(opkit_kernel)",
		"later field": "an opkit_kernel sets a field of a later opkit.h",
		"dtype":       "a kernel for cos: 266 is not a dtype",
		"no run":      `kernel for "cos" has no Run function`,
		"no name":     `the backend's name is ""`,
		"flags":       "op probe.reverse: input y has the flags 0x40, which no input can have",
		"default":     "op probe.reverse: the default of k: ",
		"case":        `the case "z=[1]": z: there is no such argument; the op takes (x, weight)`,
	} {
		if out, err := exec.Command(probe(t, behaviour)).CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: got %v, %s; want %s", behaviour, err, out, want)
		}
	}
}

func TestRust(t *testing.T) {
	need(t, "make", "cc", "rustc")
	dir := project("rusty", "*.rs")
	command(dir, "rustc", "-O", "--edition=2021", "--crate-type=staticlib", "-Cpanic=abort", "src/reciprocal.rs")
	command(dir, "make", "ARCHIVES=libreciprocal.a")
	passes(t, filepath.Join(dir, "opkit-backend-rusty"), "reciprocal")
}
