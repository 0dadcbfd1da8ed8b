package kerneltest

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/conform"
	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/internal/kernel/engine"
)

// Report is the outcome of a run. Whatever text in it came from the backend has
// had its control characters escaped.
type Report struct {
	Backend string `json:"backend"`
	Seed    uint64 `json:"seed"`
	// Passed, Failed and Skipped count kernels, and Cases the cases that passed.
	Passed  int      `json:"passed"`
	Failed  int      `json:"failed"`
	Skipped int      `json:"skipped"`
	Cases   int      `json:"cases"`
	Results []Result `json:"results"`
	// Graphs counts the random graphs that a kernelapi.Compiler passed. If that check
	// fails or is skipped, it adds one to Failed or Skipped.
	Graphs int `json:"graphs,omitempty"`
}

// Status is the verdict on a kernel.
type Status string

// The verdicts. A kernel that ran no case is Skipped.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Result is the outcome for one kernel.
type Result struct {
	Op     string        `json:"op"`
	DType  attr.DataType `json:"dtype"`
	Layout attr.Layout   `json:"layout"`
	// Variant names the features and the precision that set the kernel apart from the backend's plain one.
	Variant  string        `json:"variant,omitempty"`
	Status   Status        `json:"status"`
	Cases    int           `json:"cases"`    // how many passed
	Declined int           `json:"declined"` // cases that its Accept refused
	Elapsed  time.Duration `json:"elapsed_ns"`
	Reason   string        `json:"reason,omitempty"` // why it was skipped, or a call was left unchecked
	Failure  *Failure      `json:"failure,omitempty"`
	// Unchecked counts the recorded calls that are too large for the kit, or for which it drew no valid values.
	Unchecked int `json:"unchecked,omitempty"`
	// Withdrawn says that it was skipped because it is withdrawn, or cannot run on this machine.
	Withdrawn bool `json:"withdrawn,omitempty"`
}

// Failure describes the smallest case on which a kernel fails.
type Failure struct {
	// Fault is one of: wrong value, wrong NaN handling, wrong in place, wrong
	// shape, output left unwritten, changed input, out of bounds, depends on
	// threads, not repeatable, unexpected error, missing error, panic, crash,
	// hang, bad case.
	Fault  string `json:"fault"`
	Case   string `json:"case"`
	How    string `json:"how,omitempty"` // how the case was run, such as "3 threads, in place"
	Detail string `json:"detail"`        // such as the expected and actual values
	Replay string `json:"replay"`        // the opsctl command that repeats the check
	// Call is the opsctl command that makes the call, if its inputs are short enough to write out.
	Call string `json:"call,omitempty"`
}

func (f *Failure) String() string {
	text := f.Fault + "\n  case:   " + f.Case
	if f.How != "" {
		text += " (" + f.How + ")"
	}
	text += "\n  " + strings.ReplaceAll(f.Detail, "\n", "\n  ") + "\n  replay: " + f.Replay
	if f.Call != "" {
		text += "\n  call:   " + f.Call
	}
	return text
}

// String gives one line, or several for a failure.
func (r Result) String() string {
	switch name := r.Op + " " + r.variety(); r.Status {
	case Failed:
		return fmt.Sprintf("FAIL %s: %v", name, r.Failure)
	case Skipped:
		return fmt.Sprintf("SKIP %s: %s", name, r.Reason)
	default:
		text := fmt.Sprintf("ok   %s: %s", name, count(r.Cases, "case"))
		if r.Unchecked > 0 {
			text += fmt.Sprintf(", and %s left unchecked: %s", count(r.Unchecked, "call"), r.Reason)
		}
		return text
	}
}

// variety tells the kernels of one op apart.
func (r Result) variety() string {
	if r.Op == batchesOp {
		return "random graphs"
	}
	text := r.DType.String()
	if r.Layout != attr.AnyLayout {
		text += "@" + r.Layout.String()
	}
	if r.Variant != "" {
		text += " (" + r.Variant + ")"
	}
	return text
}

// String sums the report up in one line.
func (r *Report) String() string {
	checked := count(r.Cases, "case")
	if r.Graphs > 0 {
		checked += ", " + count(r.Graphs, "graph")
	}
	return fmt.Sprintf("%s: %s passed, %d failed, %d skipped (%s, seed %d)",
		r.Backend, count(r.Passed, "kernel"), r.Failed, r.Skipped, checked, r.Seed)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Err is nil if some kernel passed and none failed.
func (r *Report) Err() error {
	switch {
	case r.Failed > 0:
		return fmt.Errorf("%s of backend %s failed", count(r.Failed, "kernel"), r.Backend)
	case r.Passed == 0:
		return errors.New("no case ran, so nothing is known about backend " + r.Backend)
	}
	return nil
}

func (r *Report) add(k *engine.Kernel, outcome conform.Outcome, source string, elapsed time.Duration) Result {
	result := Result{Op: k.Op, DType: k.DType, Layout: k.Layout, Variant: k.Variant(), Cases: outcome.Passed, Declined: outcome.Declined, Elapsed: elapsed}
	result.Unchecked, result.Reason, result.Withdrawn = outcome.Unchecked, plain(outcome.WhyUnchecked), k.Withdrawn != ""
	switch {
	case outcome.Failure != nil:
		result.Status, result.Failure = Failed, r.describe(k, outcome.Failure, source)
		r.Failed++
	case outcome.Skipped != "":
		result.Status, result.Reason = Skipped, plain(outcome.Skipped)
		r.Skipped++
	default:
		result.Status = Passed
		r.Passed++
	}
	r.Cases += outcome.Passed
	r.Results = append(r.Results, result)
	return result
}

func (r *Report) describe(k *engine.Kernel, f *conform.Failure, source string) *Failure {
	op, text := f.Case.Op.Name, f.Case.Text
	failure := &Failure{
		Fault: string(f.Fault), Case: plain(text), How: f.How, Detail: plainLines(f.Err.Error()),
		Replay: plain(fmt.Sprintf("opsctl test --backend %s --op %s --seed %d --case %s", printable.ShellWord(source), op, r.Seed, printable.ShellWord(text))),
	}
	if args, exact := f.Case.Args(); exact && f.How != "" {
		failure.Call = plain(fmt.Sprintf("opsctl run %s %s --backend %s", op, args, r.Backend))
		if k.Precision != 0 {
			failure.Call += " --precision " + k.Precision.String()
		}
	}
	return failure
}

func plain(text string) string { return printable.Line(text, 8<<10) }

func plainLines(text string) string { return printable.Lines(text, 60, 4<<10) }
