package discover

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// loadedLibraries lists the files whose code a process has mapped. That is not all that it depends on if it has
// started other programs.
func (*Program) loadedLibraries(pid int) (paths []string, known bool) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		if children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/children", pid, thread.Name())); len(children) > 0 {
			return nil, false
		}
	}
	mappings, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	for line := range strings.Lines(string(mappings)) {
		// addresses permissions offset device inode path
		if fields, path, isFile := strings.Cut(line, " /"); isFile && strings.Contains(fields, "x") {
			paths = append(paths, "/"+strings.TrimSuffix(path, "\n"))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), err == nil && len(paths) > 0
}
