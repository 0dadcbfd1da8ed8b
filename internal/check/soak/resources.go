package soak

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/opkit/opkit"
)

// Resources are what a leak would use up. Descriptors and Processes are 0 where there is no /proc.
type Resources struct {
	Descriptors int `json:"descriptors"`
	Goroutines  int `json:"goroutines"`
	Processes   int `json:"processes"` // the host's children, zombies included
	HeapBytes   int `json:"heap_bytes"`
	TensorBytes int `json:"tensor_bytes"`
}

// Measure collects garbage, and takes stock.
func Measure(rt *opkit.Runtime) Resources {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	descriptors, _ := os.ReadDir("/proc/self/fd")
	r := Resources{
		Descriptors: len(descriptors), Goroutines: runtime.NumGoroutine(),
		HeapBytes: int(memory.HeapAlloc), TensorBytes: rt.Stats().Memory.InUse,
	}
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list) // the thread may have ended
		r.Processes += len(strings.Fields(string(children)))
	}
	return r
}
