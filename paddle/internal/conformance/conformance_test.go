package conformance

import (
	"cmp"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/compare"
	"github.com/opkit/opkit/paddle"
	"github.com/opkit/opkit/paddle/internal/ops"
	"github.com/opkit/opkit/tensorio"
)

var (
	programs = flag.String("programs", "../../testdata", "a `folder` that zoo/export.py has written")
	backends = flag.String("backends", "", "a `folder` of plugins to load")
	update   = flag.Bool("update", false, "rewrite the table of ops in docs/paddle.md")
)

// bound limits the norm of an output's difference from Paddle's, relative to the norm of that.
const bound = 5e-4

func TestPrograms(t *testing.T) {
	var options []opkit.Option
	if *backends != "" {
		options = append(options, opkit.WithBackendFolders(*backends))
	}
	rt, err := opkit.Open(t.Context(), options...)
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()
	paths, _ := fs.Glob(os.DirFS(*programs), "*/*/model.json")
	if len(paths) == 0 {
		t.Fatalf("there are no programs in %s", *programs)
	}
	for _, path := range paths {
		folder := strings.TrimSuffix(path, "/model.json")
		t.Run(folder, func(t *testing.T) {
			program, err := paddle.LoadFile(t.Context(), rt, filepath.Join(*programs, path))
			if err != nil {
				t.Fatal(err)
			}
			defer program.Close()
			for _, set := range []string{"0", "1"} {
				checkSet(t, rt, program, filepath.Join(*programs, folder, set))
			}
		})
	}
}

func checkSet(t *testing.T, rt *opkit.Runtime, program *opkit.Program, folder string) {
	var args []opkit.Arg
	for name, input := range read(t, rt, filepath.Join(folder, "inputs.npz")) {
		args = append(args, opkit.Input(name, input))
	}
	got, err := program.Run(t.Context(), args...)
	want := read(t, rt, filepath.Join(folder, "outputs.npz"))
	if err != nil || len(got) != len(want) {
		t.Fatalf("%s: got %d outputs and the error %v; want %d", folder, len(got), err, len(want))
	}
	worst := 0.0
	for i := range got {
		distance, err := compare.RelativeDistance(elements(t, got[i]), elements(t, want[fmt.Sprint("arr_", i)]))
		if err != nil {
			t.Errorf("%s: output %d: %v", folder, i, err)
		} else if worst = max(worst, distance); !(distance <= bound) {
			t.Errorf("%s: output %d is off by %.2g; the bound is %.2g", folder, i, distance, bound)
		}
	}
	t.Logf("set %s is within %.2g", filepath.Base(folder), worst)
}

func read(t *testing.T, rt *opkit.Runtime, path string) map[string]*opkit.Tensor {
	tensors, err := tensorio.LoadAll(rt, path)
	if err != nil {
		t.Fatal(err)
	}
	return tensors
}

func elements(t *testing.T, tensor *opkit.Tensor) attr.Literal {
	defer tensor.Release()
	l, err := attr.Snapshot(tensor)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestTheManualListsTheOps(t *testing.T) {
	const page, start, end = "../../../docs/paddle.md", "<!-- ops -->\n", "<!-- /ops -->"
	rows := map[string][]string{}
	for _, key := range slices.Sorted(maps.Keys(ops.Table())) {
		row, name, inDialect := strings.Cut(key, ":")
		if !inDialect {
			row, name = key[:1], key
		}
		rows[row] = append(rows[row], name)
	}
	want := "| | Supported ops |\n|---|---|\n"
	for _, row := range slices.SortedFunc(maps.Keys(rows), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }) {
		want += fmt.Sprintf("| %s | %s |\n", row, strings.Join(rows[row], ", "))
	}
	text, err := os.ReadFile(page)
	before, rest, _ := strings.Cut(strings.ReplaceAll(string(text), "\r\n", "\n"), start)
	got, after, found := strings.Cut(rest, end)
	switch {
	case !found:
		t.Fatalf("%s has no table of ops: %v", page, err)
	case *update:
		if err := os.WriteFile(page, []byte(before+start+want+end+after), 0o644); err != nil {
			t.Fatal(err)
		}
	case got != want:
		t.Errorf("%s is out of date; run `make generate`", page)
	}
}
