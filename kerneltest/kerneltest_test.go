package kerneltest_test

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/guard"
	"github.com/opkit/opkit/internal/proto/handshake"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/kernelapi/serve"
	"github.com/opkit/opkit/kerneltest"
)

// The test program is its own plugin.
func TestMain(m *testing.M) {
	if os.Getenv(handshake.CookieKey) != "" {
		serve.Serve(faulty())
		return
	}
	m.Run()
}

type runner func(kerneltest.Options) (*kerneltest.Report, error)

// inEveryPlace runs test on the faulty backend linked in, and as a plugin at each transport level.
func inEveryPlace(t *testing.T, test func(t *testing.T, run runner, linked bool)) {
	t.Run("linked", func(t *testing.T) {
		backend := faulty()
		backend.Kernels = slices.DeleteFunc(backend.Kernels, func(k kernelapi.Kernel) bool {
			return slices.ContainsFunc(plants(), func(p plant) bool { return p.fatal && p.kernel.Op == k.Op && p.kernel.DType == k.DType })
		})
		test(t, func(o kerneltest.Options) (*kerneltest.Report, error) { return kerneltest.Run(t.Context(), backend, o) }, true)
	})
	for _, level := range []string{"", "shared", "inline"} {
		t.Run("plugin "+level, func(t *testing.T) {
			t.Setenv("OPKIT_TRANSPORT", level)
			test(t, func(o kerneltest.Options) (*kerneltest.Report, error) {
				return kerneltest.RunFile(t.Context(), os.Args[0], o)
			}, false)
		})
	}
}

func mustRun(t *testing.T, run runner, options kerneltest.Options) *kerneltest.Report {
	t.Helper()
	report, err := run(options)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func resultOf(t *testing.T, r *kerneltest.Report, op string, dtype attr.DataType) kerneltest.Result {
	t.Helper()
	i := slices.IndexFunc(r.Results, func(r kerneltest.Result) bool { return r.Op == op && r.DType == dtype })
	if i < 0 {
		t.Fatalf("there is no result for %s on %v", op, dtype)
	}
	return r.Results[i]
}

func TestEachPlantedFaultIsCaughtAndNamed(t *testing.T) {
	if !guard.Faults {
		t.Skip("this system has no guard pages")
	}
	inEveryPlace(t, func(t *testing.T, run runner, linked bool) {
		options := kerneltest.Options{Seed: 5}
		for _, p := range plants() {
			options.Ops = append(options.Ops, p.kernel.Op)
		}
		report := mustRun(t, run, options)
		if report.Err() == nil {
			t.Error("the report has no error")
		}
		for _, p := range plants() {
			// Sent inline, a tensor has no neighbours and does not come back.
			if p.fatal && linked || p.needsArena && os.Getenv("OPKIT_TRANSPORT") == "inline" {
				continue
			}
			f := resultOf(t, report, p.kernel.Op, p.kernel.DType).Failure
			if f == nil || f.Fault != p.fault || !strings.Contains(f.Detail, p.detail) || p.onCase != "" && f.Case != p.onCase {
				t.Errorf("%s: want %q with %q on case %q, got %v", p.name, p.fault, p.detail, p.onCase, f)
				continue
			}
			if !linked {
				continue
			}
			replayed := mustRun(t, run, kerneltest.Options{Seed: 5, Ops: []string{p.kernel.Op}, Case: f.Case})
			if again := resultOf(t, replayed, p.kernel.Op, p.kernel.DType); again.Cases != 0 || again.Failure == nil || again.Failure.Fault != f.Fault {
				t.Errorf("%s: the replay gave %v", p.name, again)
			}
		}
		if sound := resultOf(t, report, "twice", attr.Float32); sound.Status != kerneltest.Passed {
			t.Errorf("after the faults, a sound kernel gave %v", sound)
		}
	})
}

func TestWithinABoundOnlyThreadsMayNotChangeTheBits(t *testing.T) {
	for want, nudge := range map[kerneltest.Status]func(*kernelapi.Call) bool{
		kerneltest.Passed: func(c *kernelapi.Call) bool { return c.In[0].Constant != 0 },
		kerneltest.Failed: func(c *kernelapi.Call) bool { return c.Threads() > 1 },
	} {
		tanh := kernelapi.Kernel{Op: "tanh", DType: attr.Float32, Run: func(c *kernelapi.Call) error {
			x, out := kernelapi.Values[float32](c.In[0]), kernelapi.Values[float32](c.Out[0])
			for i := range out {
				if out[i] = float32(math.Tanh(float64(x[i]))); nudge(c) {
					out[i] = math.Nextafter32(out[i], 0)
				}
			}
			return nil
		}}
		report, err := kerneltest.Run(t.Context(), kernelapi.Description{Name: "near", Kernels: []kernelapi.Kernel{tanh}}, kerneltest.Options{})
		if err != nil || report.Results[0].Status != want {
			t.Errorf("want %s, got %v, %v", want, report.Results, err)
		}
	}
}

func TestAFailingCaseIsShrunk(t *testing.T) {
	report, err := kerneltest.Run(t.Context(), faulty(), kerneltest.Options{Seed: 5, Ops: []string{"add_relu"}})
	if err != nil {
		t.Fatal(err)
	}
	// With this seed, the first of the op's own cases to fail has 1031 elements.
	if f := report.Results[0].Failure; f == nil || !strings.Contains(f.Call, "opsctl run add_relu x='float32:[") {
		t.Errorf("the case is too long to write out: %v", f)
	}
}

func TestTheKitCarriesOnAfterAHang(t *testing.T) {
	const timeout = 300 * time.Millisecond
	inEveryPlace(t, func(t *testing.T, run runner, _ bool) {
		report := mustRun(t, run, kerneltest.Options{Ops: []string{"abs"}, Case: "x=[5]", Timeout: timeout})
		if f := resultOf(t, report, "abs", attr.Int8).Failure; f == nil || f.Fault != "hang" {
			t.Errorf("got %v, want a hang", f)
		}
		// On a loaded machine even the sound kernel may miss the timeout.
		if next := resultOf(t, report, "abs", attr.Uint8); next.Status != kerneltest.Passed && next.Elapsed < timeout {
			t.Errorf("the next kernel gave %v", next)
		}
	})
}

func TestAKernelWithNoCasesIsNeverPassed(t *testing.T) {
	backend := faulty()
	picky := kernelapi.Binary("add", add[float32])
	picky.Accept = func(*kernelapi.Call) error { return errors.New("not today") }
	backend.Kernels = []kernelapi.Kernel{picky, kernelapi.Unary("twice", twice[int32]), kernelapi.Unary("unheard_of", twice[float32])}
	report, err := kerneltest.Run(t.Context(), backend, kerneltest.Options{})
	if err != nil || report.Skipped != 3 || report.Passed != 0 || report.Err() == nil {
		t.Fatalf("got %v, %v", report, err)
	}
	if reason := report.Results[0].Reason; !strings.Contains(reason, "not today") {
		t.Errorf("the reason is %q", reason)
	}
	var junit bytes.Buffer
	if err := kerneltest.WriteJUnit(&junit, report); err != nil || !strings.Contains(junit.String(), `failures="1"`) {
		t.Errorf("JUnit has no failure: %s, %v", &junit, err)
	}
}

func TestACustomCaseChecksInferMeta(t *testing.T) {
	op := twiceOp()
	op.Cases[0].Want[0].Dims = []int{1, 3}
	backend := kernelapi.Description{Name: "flat", Ops: []kernelapi.CustomOp{op}, Kernels: []kernelapi.Kernel{kernelapi.Unary("twice", twice[float32])}}
	report, err := kerneltest.Run(t.Context(), backend, kerneltest.Options{})
	if err != nil || report.Failed != 1 || report.Results[0].Failure.Fault != "wrong shape" {
		t.Errorf("got %v, %v", report.Results, err)
	}
}

func TestABackendsTextStaysText(t *testing.T) {
	report, err := kerneltest.Run(t.Context(), faulty(), kerneltest.Options{Ops: []string{"add"}, Case: "x=uint64[3] y=uint64[3]"})
	if err != nil {
		t.Fatal(err)
	}
	var text bytes.Buffer
	var junit struct {
		Failures []string `xml:"testsuite>testcase>failure"`
	}
	if err := errors.Join(kerneltest.WriteJUnit(&text, report), xml.Unmarshal(text.Bytes(), &junit)); err != nil {
		t.Fatal(err)
	}
	if len(junit.Failures) != 1 || !strings.Contains(junit.Failures[0], `\x1b[2J</failure>`) {
		t.Errorf("the failures are %q", junit.Failures)
	}
}

func TestWhatCannotRunIsAnError(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	run := func(ctx context.Context, backend kernelapi.Backend, o kerneltest.Options) error {
		_, err := kerneltest.Run(ctx, backend, o)
		return err
	}
	_, missing := kerneltest.RunFile(t.Context(), t.TempDir()+"/none", kerneltest.Options{})
	for i, test := range []struct{ got, want error }{
		{run(t.Context(), faulty(), kerneltest.Options{Ops: []string{"times"}}), attr.ErrInvalid},
		{run(t.Context(), faulty(), kerneltest.Options{Case: "x=[1]"}), attr.ErrInvalid},
		{run(t.Context(), faulty(), kerneltest.Options{Ops: []string{"add"}, Case: "x=[2] y=[3]"}), attr.ErrInvalid},
		{run(t.Context(), kernelapi.Description{Name: "both", Features: []string{"avx2", "neon"}}, kerneltest.Options{}), kerneltest.ErrUnsupported},
		{run(cancelled, faulty(), kerneltest.Options{}), context.Canceled},
		{missing, os.ErrNotExist},
	} {
		if !errors.Is(test.got, test.want) {
			t.Errorf("%d: got %v, want %v", i, test.got, test.want)
		}
	}
}

func TestCheck(t *testing.T) {
	kerneltest.Check(t, kernelapi.Description{Name: "sound", Kernels: []kernelapi.Kernel{kernelapi.Binary("add", add[float32])}})
}
