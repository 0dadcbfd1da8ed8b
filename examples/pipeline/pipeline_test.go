package main

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// TestMain lets the test binary be a rank.
func TestMain(m *testing.M) {
	if os.Getenv("PIPELINE_TEST_RANK") != "" {
		main()
		return
	}
	m.Run()
}

// mpirun runs it in a network that has only loopback, since it listens on every
// interface whatever it is told.
func mpirun(ctx context.Context, args ...string) *exec.Cmd {
	const script = `PATH=$PATH:/usr/sbin ip link set lo up && exec mpirun --allow-run-as-root "$@"`
	return exec.CommandContext(ctx, "unshare", append([]string{"--map-root-user", "--net", "sh", "-c", script, "sh"}, args...)...)
}

func TestUnderMpirun(t *testing.T) {
	if output, err := mpirun(t.Context(), "--version").CombinedOutput(); err != nil {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop("needs Debian's openmpi-bin and iproute2, and network namespaces: %v\n%s", err, output)
	}
	command := mpirun(t.Context(), "--oversubscribe", "--bind-to", "none", "--host", "localhost",
		"--mca", "plm", "isolated", "--timeout", "120", "-n", "3", os.Args[0])
	command.Env = append(os.Environ(), "PIPELINE_TEST_RANK=1", "OPKIT_RANK=", "OPKIT_BACKEND_PATH=",
		"OPKIT_ENDPOINTS=localhost:7000,localhost:7001,localhost:7002")
	output, err := command.CombinedOutput()
	if want := "8 batches through 6 layers on 3 ranks: the same bits"; err != nil || strings.Count(string(output), want) != 1 {
		t.Fatalf("got %v and\n%s\nwant %q, once", err, output, want)
	}
}
