package arena

import (
	"io/fs"
	"math"
	"os"
	"path"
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

// readNumber returns the number that a file starts with.
func readNumber(root fs.FS, name string) (uint64, bool) {
	text, _ := fs.ReadFile(root, name) // No file, no number.
	first, _, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
	n, err := strconv.ParseUint(first, 10, 64)
	return n, err == nil
}
