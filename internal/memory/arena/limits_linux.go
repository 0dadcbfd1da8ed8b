package arena

import (
	"io/fs"
	"math"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// memoryLimit returns the memory of the machine or the cgroup, or 0 if unknown.
func memoryLimit() uint64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return 0
	}
	return min(uint64(info.Totalram)*uint64(info.Unit), cgroupLimit(os.DirFS("/"))) //nolint:unconvert // 32 bits on some CPUs
}

// cgroupLimit returns the lowest memory limit of this process's cgroup and its
// ancestors. A container sees its own cgroup as the root, whatever its path.
func cgroupLimit(root fs.FS) uint64 {
	limit := uint64(math.MaxUint64)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // No file, no limit.
	for line := range strings.Lines(string(groups)) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(line, ":")
		// Past memory.high the system throttles the group almost to a halt.
		mount, files := "sys/fs/cgroup", []string{"memory.max", "memory.high"}
		if slices.Contains(strings.Split(controllers, ","), "memory") {
			mount, files = "sys/fs/cgroup/memory", []string{"memory.limit_in_bytes"}
		} else if controllers != "" {
			continue
		}
		for group = path.Clean("/" + group); ; group = path.Dir(group) {
			for _, file := range files {
				if n, ok := readNumber(root, path.Join(mount, group, file)); ok {
					limit = min(limit, n)
				}
			}
			if group == "/" {
				break
			}
		}
	}
	return limit
}

// freeAddressSpace returns what `ulimit -v` still allows.
func freeAddressSpace() uint64 {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &limit) != nil || limit.Cur == unix.RLIM_INFINITY {
		return math.MaxUint64
	}
	pages, _ := readNumber(os.DirFS("/"), "proc/self/statm")
	return limit.Cur - min(limit.Cur, pages*uint64(os.Getpagesize()))
}

// threadReserve returns the address space that threads yet to start are likely to
// take. Go's own threads take next to none, but with cgo the C library makes them.
func threadReserve() uint64 {
	if runtime.NumCgoCall() == 0 { // With cgo, the runtime makes a call as it starts.
		return 0
	}
	stack := unix.Rlimit{Cur: unix.RLIM_INFINITY}
	if _ = unix.Getrlimit(unix.RLIMIT_STACK, &stack); stack.Cur == unix.RLIM_INFINITY {
		stack.Cur = 8 << 20
	}
	heaps, err := strconv.ParseUint(os.Getenv("MALLOC_ARENA_MAX"), 10, 32)
	if err != nil || heaps == 0 {
		heaps = 8 * uint64(runtime.NumCPU())
	}
	return threadCost(readMetric("/sched/threads/total:threads"), uint64(runtime.GOMAXPROCS(0))+blockedThreads, stack.Cur, heaps)
}

// blockedThreads is about how many threads a host with plugins has in system calls.
const blockedThreads = 14

// threadCost returns the address space that it takes to go from running to wanted
// threads. Glibc gives each a stack and, up to a limit, a heap for malloc.
func threadCost(running, wanted, stack, heaps uint64) uint64 {
	const heapSize = 64 << 20
	wanted = max(wanted, running)
	return (wanted-running)*stack + (min(wanted, heaps)-min(running, heaps))*heapSize
}

// readNumber returns the number that a file starts with.
func readNumber(root fs.FS, name string) (uint64, bool) {
	text, _ := fs.ReadFile(root, name) // No file, no number.
	first, _, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
	n, err := strconv.ParseUint(first, 10, 64)
	return n, err == nil
}
