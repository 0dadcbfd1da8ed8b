//go:build unix && !linux

package launch

import (
	"os"
	"os/exec"
	"syscall"
)

func processAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// killWhenTetherCloses leaves a shell in the group to do it. If that cannot start, the plugin still has its lifeline.
func (g *group) killWhenTetherCloses() {
	guard := exec.Command("/bin/sh", "-c", "trap '' HUP; read line; kill -KILL 0")
	guard.Env, guard.Stdin = []string{}, g.tether[0]
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.leader.Pid}
	if guard.Start() == nil {
		go guard.Wait() //nolint:errcheck // it is killed with the group
	}
}

func holdSocket(string) (*os.File, string) { return nil, "" }
