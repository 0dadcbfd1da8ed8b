package p2p

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opkit/opkit/internal/check/loopback"
)

// tool runs opsctl as real processes, in a folder of their own.
type tool struct {
	path, dir string
	endpoints []string
}

func (o tool) command(ctx context.Context, rank, line string) *exec.Cmd {
	command := exec.CommandContext(ctx, o.path, strings.Fields(line)...)
	command.Dir = o.dir
	command.Env = []string{"OPKIT_BACKEND_PATH=", "OPKIT_RANK=" + rank, "OPKIT_ENDPOINTS=" + strings.Join(o.endpoints, ",")}
	return command
}

// run checks the exit status, and that the output has want in it.
func (o tool) run(ctx context.Context, rank, line string, status int, want string) error {
	command := o.command(ctx, rank, line)
	output, err := command.CombinedOutput()
	if command.ProcessState.ExitCode() != status || !strings.Contains(string(output), want) {
		return fmt.Errorf("opsctl %s: got %q (%w); want status %d and %q", line, output, err, status, want)
	}
	return nil
}

func TestOpsctl(t *testing.T) {
	if testing.Short() {
		t.Skip("builds opsctl")
	}
	o := tool{dir: t.TempDir(), endpoints: must(loopback.Endpoints(2))}
	o.path = filepath.Join(o.dir, "opsctl.exe")
	if output, err := exec.Command("go", "build", "-o", o.path, "../cmd/opsctl").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	ctx := t.Context()
	send := func(line string) <-chan error {
		return background(func() error { return o.run(ctx, "0", "run "+line, 0, "ran on p2p") })
	}

	t.Run("with no rank", func(t *testing.T) {
		for line, want := range map[string]string{
			"list":                              "p_recv_array",
			"describe p_send":                   "p_send(x, peer)",
			"infer p_recv peer=0 out_shape=2,3": "float32[2,3]",
			"infer p_send x=float32[-1] peer=0 --json": `{"outputs":[]}`,
			"explain p_recv peer=0":                    "would run on p2p",
		} {
			check(t, o.run(ctx, "", line, 0, want))
		}
		check(t, o.run(ctx, "", "run p_recv peer=0", 1, "OPKIT_RANK is not set"))
		check(t, o.run(ctx, "", "run p_recv peer=0 --timeout 0s", 2, "--timeout"))
	})

	t.Run("a bad -o loses nothing", func(t *testing.T) {
		check(t, o.run(ctx, "", "run uniform shape=300,400 -o a.npy", 0, "a.npy"))
		check(t, os.Mkdir(filepath.Join(o.dir, "folder.npy"), 0o700))
		sent := send("p_send x=a.npy peer=1")
		for line, want := range map[string]string{
			"p_recv -o b.txt": "b.txt", "p_recv -o none/b.npy": "none", "p_recv -o folder.npy": "folder.npy",
			"p_recv dtype=bfloat16 -o b.npy": "b.npy", "p_recv -o b.npy -o c.npy": "files is 2",
			"p_recv_array out_shape=1 -o b.npy -o c.npy": "files is 2",
		} {
			check(t, o.run(ctx, "1", "run "+line+" peer=0", 1, want))
		}
		check(t, o.run(ctx, "1", "run p_recv peer=0 dtype=float32 dynamic_shape=true -o b.npy", 0, "float32[300,400]"))
		check(t, <-sent)
		if !bytes.Equal(must(os.ReadFile(filepath.Join(o.dir, "a.npy"))), must(os.ReadFile(filepath.Join(o.dir, "b.npy")))) {
			t.Error("the files differ")
		}
	})

	t.Run("arrays, mismatch and deadline", func(t *testing.T) {
		sent := send("p_send_array x=[1,2] x=[[3]] peer=1")
		check(t, o.run(ctx, "1", "run p_recv_array peer=0 out_shape=1,1 --json", 0, `"values":[[3]]`))
		check(t, <-sent)
		sent = send("p_send x=int64:[1,2] peer=1")
		check(t, o.run(ctx, "1", "run p_recv peer=0 dynamic_shape=true", 1, "rank 0 sent int64[2], but the call wants float32"))
		check(t, <-sent)
		check(t, o.run(ctx, "1", "run p_recv peer=0 --timeout 50ms", 1, "rank 0 at "+o.endpoints[0]))
	})
}
