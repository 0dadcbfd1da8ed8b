//go:build unix

package launch

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/opkit/opkit/internal/proto/handshake"
)

// group is a process group.
type group struct{ leader *os.Process }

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
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &group{cmd.Process}, nil
}

func (g *group) kill() {
	_ = syscall.Kill(-g.leader.Pid, syscall.SIGKILL)
	_ = g.leader.Kill() // in case it has left the group
}

func (*group) release() {}
