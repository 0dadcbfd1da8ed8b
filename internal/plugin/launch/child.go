package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	// A file stays open for writing in any process that was forked while we wrote it, until that process execs.
	busyRetries, busyPause = 20, 10 * time.Millisecond
	// drainLimit bounds the wait for a dead plugin's output to end, which a descendant outside its group can prevent.
	drainLimit = 250 * time.Millisecond
)

// child is an operating-system process together with its descendants.
type child struct {
	pid      int
	output   *output
	lifeline *os.File
	exited   chan struct{}
	status   string // set before exited closes

	mu    sync.Mutex
	group *group // nil once the ids in it may be reused
}

func startChild(ctx context.Context, spec Spec, pluginEnv []string, out *output) (*child, error) {
	for attempt := 0; ; attempt++ {
		c := &child{output: out, exited: make(chan struct{})}
		started := make(chan error)
		go c.run(spec, pluginEnv, started)
		err := <-started
		switch {
		case err == nil:
			return c, nil
		case !errors.Is(err, syscall.ETXTBSY) || attempt == busyRetries:
			return nil, fmt.Errorf("cannot run it: %w", err)
		case closedWithin(ctx.Done(), busyPause):
			return nil, context.Cause(ctx)
		}
	}
}

// run lasts as long as the process does. It keeps its thread, because Linux sends the parent-death signal when the
// thread that forked ends.
func (c *child) run(spec Spec, pluginEnv []string, started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	argv := slices.Concat(spec.Launcher, []string{spec.Path})
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = slices.Concat(spec.Environment(), pluginEnv)
	stdout, stderr, err := c.start(cmd, spec.Files)
	started <- err
	if err != nil {
		return
	}

	var readers sync.WaitGroup
	readers.Go(func() { drain(c.output.stdout(), stdout) })
	readers.Go(func() { drain(c.output.stream(), stderr) })
	drained := make(chan struct{})
	go func() {
		readers.Wait()
		c.output.end()
		close(drained)
	}()

	_ = cmd.Wait() // ProcessState has the outcome
	c.status = cmd.ProcessState.String()
	c.mu.Lock()
	c.group.kill()
	c.group.release()
	c.group = nil
	c.mu.Unlock()
	// The output ends when the last descendant has died, and with it the real plugin behind a wrapper script.
	closedWithin(drained, drainLimit)
	close(c.exited)
	closeAll(stdout, stderr, c.lifeline)
}

// start makes the child's pipes and starts it.
func (c *child) start(cmd *exec.Cmd, files map[string]*os.File) (stdout, stderr *os.File, err error) {
	stdout, childStdout, err1 := os.Pipe()
	stderr, childStderr, err2 := os.Pipe()
	childLifeline, lifeline, err3 := os.Pipe()
	defer closeAll(childStdout, childStderr, childLifeline)
	if err = errors.Join(err1, err2, err3); err == nil {
		cmd.Stdout, cmd.Stderr = childStdout, childStderr
		c.group, err = startGroup(cmd, files, childLifeline)
	}
	if err != nil {
		closeAll(stdout, stderr, lifeline)
		return nil, nil, err
	}
	c.pid, c.lifeline = cmd.Process.Pid, lifeline
	return stdout, stderr, nil
}

func (c *child) kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.group != nil {
		c.group.kill()
	}
}

func (c *child) cutLifeline() { closeAll(c.lifeline) }

func (c *child) result() Exit {
	var exit Exit
	if isClosed(c.exited) {
		exit.Status = c.status
	}
	exit.Stderr = c.output.tail()
	return exit
}

func drain(lines *lineWriter, pipe io.Reader) {
	_, _ = io.Copy(lines, pipe)
	lines.flush()
}

// closeAll closes files, some of which may be nil or closed already.
func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
