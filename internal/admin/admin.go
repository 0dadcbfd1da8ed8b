// Package admin is both ends of the socket on which a running host answers opsctl.
//
// The protocol is HTTP on a Unix socket. A request is POST /v1/NAME with a JSON argument, and the answer is a JSON
// document, or else an error status with the cause as plain text. Within a version, requests and fields are only added.
package admin

import (
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/opkit/opkit/internal/kernel/cpu"
)

const version = "v1"

// Request names something that a host can be asked.
type Request string

// The requests, with their arguments and answers.
const (
	AskHost     Request = "host"     // gives a Host
	AskBackends Request = "backends" // gives []opkit.BackendInfo
	AskFolders  Request = "folders"  // gives []opkit.FolderInfo
	AskKernels  Request = "kernels"  // gives []registry.Key
	AskStats    Request = "stats"    // gives opkit.Stats
	AskEvents   Request = "events"   // gives the latest []opkit.Event
	AskTimes    Request = "times"    // takes the nanoseconds for which to go on timing calls, and gives []Time
	AskOps      Request = "ops"      // takes an op's name, or "" for all, and gives []Op
	AskExplain  Request = "explain"  // takes a Call, and gives an opkit.Explanation
	DoReload    Request = "reload"   // takes a backend's name, and gives an opkit.BackendInfo
	DoUnload    Request = "unload"   // takes a backend's name, and gives null
)

// Host describes a host's process and its machine.
type Host struct {
	Pid         int      `json:"pid"`
	Program     string   `json:"program"`
	Platform    string   `json:"platform"`
	CPU         string   `json:"cpu"`
	Features    []string `json:"features"`
	Threads     int      `json:"threads"`
	Environment []string `json:"environment"` // opkit's own variables
	Accelerated bool     `json:"accelerated"`
}

// Runtime is what Describe needs of an opkit.Runtime.
type Runtime interface {
	CPUFeatures() []string
	Threads() int
	Accelerated() bool
}

// Describe describes the host in this process.
func Describe(rt Runtime) Host {
	program, _ := os.Executable() // the pid will do
	return Host{
		Pid: os.Getpid(), Program: program, Platform: runtime.GOOS + "/" + runtime.GOARCH, CPU: cpu.Brand(),
		Features: rt.CPUFeatures(), Threads: rt.Threads(), Accelerated: rt.Accelerated(),
		Environment: slices.DeleteFunc(os.Environ(), func(pair string) bool { return !strings.HasPrefix(pair, "OPKIT_") }),
	}
}
