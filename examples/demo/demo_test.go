package main

import (
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestDemoLosesNoCall(t *testing.T) {
	built, vector := t.TempDir(), map[string]string{"amd64": "avx2", "arm64": "neon"}[runtime.GOARCH]
	build := exec.Command("go", "build", "-o", built, "./cmd/opkit-backend-generic", "./cmd/opkit-backend-avx512", "./cmd/opkit-backend-"+vector)
	build.Dir = "../.."
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	var out strings.Builder
	err := run(t.Context(), &out, built, 30*time.Millisecond)
	if err != nil && strings.Contains(out.String(), "CPU feature") {
		t.Skip(err)
	} else if err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	for _, want := range []string{"builtin (in the host)", vector + " (pid ", vector + " crashed", vector + " replaced", "generic (pid ", "times generic's speed", "calls, 0 failed."} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the demo does not say %q:\n%s", want, &out)
		}
	}
}
