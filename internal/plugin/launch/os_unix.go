//go:build unix

package launch

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/opkit/opkit/internal/proto/handshake"
)

// group is a process group, which ends when the host does.
type group struct {
	leader *os.Process
	tether [2]*os.File // the ends of a pipe that closes with the host, however that dies
}

func startGroup(cmd *exec.Cmd, files map[string]*os.File, lifeline *os.File) (*group, error) {
	pass := func(name string, file *os.File) {
		cmd.Env = append(cmd.Env, fmt.Sprintf("%s=%d", handshake.FileVariable(name), syscall.Stderr+1+len(cmd.ExtraFiles)))
		cmd.ExtraFiles = append(cmd.ExtraFiles, file)
	}
	pass(handshake.Lifeline, lifeline)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if files[name] != nil {
			pass(name, files[name])
		}
	}
	cmd.SysProcAttr = processAttributes()
	read, write, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		closeAll(read, write)
		if errors.Is(err, syscall.EBADF) { // the child moves descriptors above the highest, which may be past the limit
			err = fmt.Errorf("%w: %w", err, syscall.EMFILE)
		}
		return nil, err
	}
	g := &group{cmd.Process, [2]*os.File{read, write}}
	g.killWhenTetherCloses()
	return g, nil
}

func (g *group) kill() {
	_ = syscall.Kill(-g.leader.Pid, syscall.SIGKILL)
	_ = g.leader.Kill() // in case it has left the group
}

func (g *group) release() { closeAll(g.tether[:]...) }
