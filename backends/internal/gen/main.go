// Command gen writes the assembly of package simd. Run it in its own folder.
package main

import (
	"log"
	"maps"
	"os"
	"path/filepath"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

const outputDir = "../simd"

func main() {
	log.SetFlags(0)
	files, err := generate()
	if err != nil {
		log.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(outputDir, name), text, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// generate returns every family's files, by name.
func generate() (map[string][]byte, error) {
	all := map[string][]byte{}
	for name, describe := range families() {
		family := vm.NewFile(name)
		describe(family)
		files, err := family.Generate("simd")
		if err != nil {
			return nil, err
		}
		maps.Copy(all, files)
	}
	return all, nil
}
