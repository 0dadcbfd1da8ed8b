//go:build unix

package launch

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/opkit/opkit/internal/handshake"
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

// lockFolder takes the lock on a folder of this user's. It lasts until the file is closed or the process dies.
func lockFolder(path string) (*os.File, error) {
	folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		var info syscall.Stat_t
		if err = syscall.Lstat(path, &info); err == nil && int(info.Uid) != os.Geteuid() {
			err = os.ErrPermission
		}
	}
	if err != nil {
		closeAll(folder)
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return folder, nil
}

func sweepFolder(path string) {
	if lock, err := lockFolder(path); err == nil {
		_ = os.RemoveAll(path)
		closeAll(lock)
	}
}
