package discover

import (
	"debug/macho"
	"debug/pe"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// importsOf lists the libraries that a program for macOS or Windows is linked against. The system is left to judge
// a file that cannot be parsed.
func importsOf(content io.ReaderAt, system string) (libraries []string) {
	defer func() { _ = recover() }() // these parsers may panic on a damaged file
	switch system {
	case "darwin":
		if program, err := macho.NewFile(content); err == nil {
			libraries, _ = program.ImportedLibraries()
		} else if universal, err := macho.NewFatFile(content); err == nil {
			libraries, _ = universal.Arches[0].ImportedLibraries()
		}
	case "windows":
		if program, err := pe.NewFile(content); err == nil {
			symbols, _ := program.ImportedSymbols() // its ImportedLibraries is not implemented
			for _, symbol := range symbols {
				libraries = append(libraries, symbol[strings.LastIndexByte(symbol, ':')+1:])
			}
		}
	}
	return slices.Compact(libraries)
}

// importsNeighbour reports whether the loader would look for any of the libraries from the program's own folder.
func importsNeighbour(libraries []string, folder string) bool {
	return slices.ContainsFunc(libraries, func(library string) bool {
		_, err := os.Stat(filepath.Join(folder, library))
		return err == nil && !filepath.IsAbs(library) || strings.HasPrefix(library, "@") // as in @rpath/libblas.dylib
	})
}
