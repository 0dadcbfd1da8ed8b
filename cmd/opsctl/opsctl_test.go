//go:build unix

package main

import (
	"encoding/json"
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

	"github.com/opkit/opkit/internal/check/onnxtext"
	"github.com/opkit/opkit/internal/check/testplugin"
	"github.com/opkit/opkit/internal/kernel/cpu"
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

func numpyFiles() string {
	folder, _ := filepath.Abs("../../internal/format/tensorfile/testdata")
	return folder
}

func TestScripts(t *testing.T) {
	needVector(t)
	paddleLayers, _ := filepath.Abs("../../paddle/testdata/layers")
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(append(env.Vars, environment()...), "NUMPY="+numpyFiles(), "PADDLE="+paddleLayers)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "onnx": writeModel, "plugin": writePlugin(t)},
	})
}

// writeModel turns NAME.txt into NAME.onnx.
func writeModel(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args {
		ts.Check(os.WriteFile(ts.MkAbs(name+".onnx"), onnxtext.Model(ts.ReadFile(name+".txt")), 0o600))
	}
}

// writePlugin makes the file opkit-backend-NAME of a testplugin.Behaviour in JSON.
func writePlugin(t *testing.T) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, args []string) {
		var b testplugin.Behaviour
		ts.Check(json.Unmarshal([]byte(args[0]), &b))
		testplugin.Install(t, ts.MkAbs("."), b)
	}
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

func TestOutputStaysPlainText(t *testing.T) {
	t.Parallel()
	out := shell(t, t.TempDir(), `cp "$MATRIX" "$NAME.npy"
		for flag in --json --json=false; do
			opsctl run abs x="$NAME.npy" -o "$NAME.npz" $flag
			! opsctl run abs x="no$NAME" $flag
		done`, "OPKIT_BACKEND_PATH=", "NAME=a\x1b[2J\u009b\u202e", "MATRIX="+filepath.Join(numpyFiles(), "matrix.npy"))
	if strings.ContainsAny(out, "\x1b\u009b\u202e") || strings.Count(out, `[2J\u009b\u202e`) != 5 {
		t.Errorf("got %q", out)
	}
}
