//go:build unix

package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/opkit/opkit/internal/cpu"
	"github.com/opkit/opkit/meta"
)

var (
	built  string // the folder with opsctl and its backends
	vector = map[string]string{"amd64": "avx2", "arm64": "neon"}[runtime.GOARCH]
)

func TestMain(m *testing.M) {
	var err error
	if built, err = os.MkdirTemp("", "opsctl-test-"); err != nil {
		panic(err)
	}
	status := 1
	flag.Parse()
	if flag.Lookup("test.fuzz").Value.String() != "" { // no target needs the programs
		status = m.Run()
	} else if out, err := exec.Command("go", "build", "-o", built, ".", "../opkit-backend-generic", "../opkit-backend-"+vector).CombinedOutput(); err != nil {
		fmt.Printf("%v\n%s", err, out)
	} else {
		status = m.Run()
	}
	os.RemoveAll(built)
	os.Exit(status)
}

func environment() []string {
	return []string{
		"PATH=" + built + string(os.PathListSeparator) + os.Getenv("PATH"),
		"XDG_CACHE_HOME=" + filepath.Join(built, "cache"), "BUILT=" + built, "VECTOR=" + vector,
	}
}

func needVector(t *testing.T) {
	if features, err := cpu.Detect(); err != nil || features.Check([]string{vector}) != nil {
		t.Skipf("this CPU lacks %s", vector)
	}
}

func TestScripts(t *testing.T) {
	needVector(t)
	numpyFiles, _ := filepath.Abs("../../internal/tensorfile/testdata")
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(append(env.Vars, environment()...), "NUMPY="+numpyFiles)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits runs a command, and checks its exit status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	if failure, ok := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...)); ok {
		status = failure.ExitCode()
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("the exit status is %d; want %s", status, args[0])
	}
}

func shell(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir, command.Env = dir, append(append(environment(), "HOME="+dir), env...)
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func TestSignalEndsARunThatWaitsForInput(t *testing.T) {
	t.Parallel()
	// Opening the pipe for writing returns once opsctl is reading it.
	out := shell(t, t.TempDir(), `mkfifo pipe
		opsctl run scale x=pipe -o out.npy &
		exec 3>pipe
		kill $!
		wait $! || echo "status $?"
		test ! -e out.npy`, "OPKIT_BACKEND_PATH=")
	if !strings.Contains(out, "signal") || !strings.Contains(out, "status 1\n") {
		t.Errorf("got %q", out)
	}
}

func TestEveryOpsExampleRuns(t *testing.T) {
	t.Parallel()
	var script strings.Builder
	for _, op := range meta.Ops() {
		fmt.Fprintf(&script, "opsctl run %s %s\n", op.Name, op.Example)
	}
	out := shell(t, t.TempDir(), script.String(), "OPKIT_BACKEND_PATH=")
	if ran := strings.Count(out, " ran on "); ran != len(meta.Ops()) {
		t.Errorf("%d of %d examples ran:\n%s", ran, len(meta.Ops()), out)
	}
}

// In a console block, each "$ " line is run, and the lines under it must be
// among what it prints. "..." stands for anything.
func TestCommandsInTheDocs(t *testing.T) {
	t.Parallel()
	needVector(t)
	for _, page := range []string{"README.md", "docs/opsctl.md"} {
		text, err := os.ReadFile(filepath.Join("../..", page))
		if err != nil {
			t.Fatal(err)
		}
		dir, out := t.TempDir(), ""
		blocks := strings.Split(strings.ReplaceAll(string(text), "avx2", vector), "```console\n")[1:]
		if len(blocks) == 0 {
			t.Errorf("%s has no console block", page)
		}
		for _, block := range blocks {
			block, _, _ = strings.Cut(block, "```")
			for line := range strings.Lines(block) {
				if command, ok := strings.CutPrefix(line, "$ "); ok {
					out = strings.Join(strings.Fields(shell(t, dir, strings.ReplaceAll(command, "bin/opsctl", "opsctl"))), " ")
					continue
				}
				for part := range strings.SplitSeq(strings.Join(strings.Fields(line), " "), "...") {
					if !strings.Contains(out, part) {
						t.Errorf("%s shows %q, but the command printed %q", page, line, out)
					}
				}
			}
		}
	}
}
