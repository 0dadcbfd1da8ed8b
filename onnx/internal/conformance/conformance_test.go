package conformance

import (
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/onnx/internal/onnxtest"
)

var (
	suites   = flag.String("suites", "", "the `folder` onnx/backend/test/data of the onnx package")
	random   = flag.String("random", "", "a `folder` that oracle/write_cases.py has written")
	only     = flag.String("only", "", "run only the cases whose names match this `regexp`, and list those that are refused")
	docs     = flag.String("docs", "", "the `page` whose tables to rewrite")
	backends = flag.String("backends", "", "a `folder` of plugins to load")
)

func open(t *testing.T) *opkit.Runtime {
	if *backends == "" {
		return onnxtest.Open(t)
	}
	return onnxtest.Open(t, opkit.WithBackendFolders(*backends))
}

func find(t *testing.T, root string, names ...string) (cases []folder) {
	if root == "" {
		t.Skip("run `make conformance`")
	}
	chosen := regexp.MustCompile(*only)
	for _, name := range names {
		paths, _ := filepath.Glob(filepath.Join(root, name, "*", "model.onnx"))
		if len(paths) == 0 {
			t.Fatalf("there are no cases in %s", filepath.Join(root, name))
		}
		for _, path := range paths {
			if dir := filepath.Dir(path); chosen.MatchString(filepath.Base(dir)) {
				cases = append(cases, folder(dir))
			}
		}
	}
	return cases
}

// unmatchable gives the cases whose expected values no correct engine gives. They count as not passed.
var unmatchable = map[string]string{
	`^test_(bernoulli.*|training_dropout(_default)?(_mask)?)$`: "The expected values come from NumPy's random generator",
	`^test_qlinearmatmul_[23]D_int8_float(16|32)$`:             "QLinearMatMul: the expected int8 values wrap, where ONNX Runtime and later releases of the standard saturate",
}

// excuse returns why a case may end with err, or "".
func excuse(name string, err error) string {
	if refused, ok := errors.AsType[refusal](err); ok {
		return string(refused)
	}
	for pattern, reason := range unmatchable {
		if errors.Is(err, errWrong) && regexp.MustCompile(pattern).MatchString(name) {
			return reason
		}
	}
	return ""
}

// TestSuites wants more cases passed than ONNX Runtime 1.32 passes, and every other one refused.
func TestSuites(t *testing.T) {
	page := report{refused: map[string]int{}}
	for _, group := range []struct {
		suites          []string
		counted, target int
	}{
		{[]string{"node"}, 1442, 1380},
		{[]string{"pytorch-converted", "pytorch-operator", "simple"}, 132, 98},
	} {
		cases, rt := find(t, *suites, group.suites...), open(t)
		var counted, passed, others int
		for _, c := range cases {
			name, counts := filepath.Base(string(c)), c.counted()
			if counts {
				counted++
			}
			switch err := c.check(t.Context(), rt); {
			case err == nil && c.expectsNoise():
				page.refused["The expected values hold rounding noise that is above the tolerance"]++
			case err == nil && counts:
				passed++
			case err == nil:
				others++
			case excuse(name, err) == "":
				t.Errorf("%s: %v", name, err)
			case *only != "":
				t.Logf("%s: %v", name, err)
			case counts:
				page.refused[excuse(name, err)]++
			}
		}
		t.Logf("%v: passed %d of the %d cases that count, and %d of the other %d", group.suites, passed, counted, others, len(cases)-counted)
		page.suites = append(page.suites, fmt.Sprintf("| `%s` | %d | %d |", strings.Join(group.suites, "`, `"), counted, passed))
		if *only == "" && (counted != group.counted || passed < group.target) {
			t.Errorf("%v: want at least %d of %d", group.suites, group.target, group.counted)
		}
	}
	t.Log(page.refusals())
	if *docs != "" && *only == "" && !t.Failed() {
		if err := page.write(*docs); err != nil {
			t.Fatal(err)
		}
	}
}

// TestRandomNodes wants ONNX Runtime's result for every case.
func TestRandomNodes(t *testing.T) {
	cases, rt := find(t, *random, "*"), open(t)
	passed := 0
	for _, c := range cases {
		if err := c.check(t.Context(), rt); err != nil {
			t.Errorf("%s: %v", c, err)
		} else {
			passed++
		}
	}
	t.Logf("passed %d of %d", passed, len(cases))
}
