//go:build unix

package soak

import "syscall"

func signalFaults() []fault {
	return []fault{
		signalFault("SIGKILL", 3, syscall.SIGKILL),
		signalFault("SIGSEGV", 2, syscall.SIGSEGV),
		signalFault("SIGSTOP", 1, syscall.SIGSTOP),
	}
}
