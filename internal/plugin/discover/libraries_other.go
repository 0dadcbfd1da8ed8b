//go:build !linux

package discover

import (
	"os"
	"path/filepath"
	"strings"
)

// loadedLibraries cannot look into a process here. It lists what the program names by an absolute path, and the
// libraries beside the original.
func (p *Program) loadedLibraries(int) (paths []string, known bool) {
	for _, library := range p.imports {
		if _, err := os.Stat(library); err == nil && filepath.IsAbs(library) { // macOS keeps its own in no file
			paths = append(paths, library)
		}
	}
	neighbours, err := os.ReadDir(p.origin)
	for _, entry := range neighbours {
		if kind := strings.ToLower(filepath.Ext(entry.Name())); kind == ".dll" || kind == ".dylib" {
			paths = append(paths, filepath.Join(p.origin, entry.Name()))
		}
	}
	return paths, err == nil
}
