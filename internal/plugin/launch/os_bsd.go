//go:build unix && !linux

package launch

import (
	"os"
	"syscall"
)

func processAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func holdSocket(string) (*os.File, string) { return nil, "" }
