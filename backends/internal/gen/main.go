// Command gen writes the assembly of package simd. Run it in its own folder, with
// the names of the families to write, or with none for all.
package main

import (
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

const outputDir = "../simd"

// families holds the kernel families, by the name of their output files.
var families = map[string]func(*vm.File){}

// family adds one. The file that describes it calls this from init.
func family(name string, describe func(*vm.File)) {
	if families[name] != nil {
		panic("two families are named " + name)
	}
	families[name] = describe
}

func main() {
	log.SetFlags(0)
	files, err := generate(os.Args[1:]...)
	if err != nil {
		log.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(outputDir, name), text, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// generate returns the files of the named families, or of all, by name.
func generate(names ...string) (map[string][]byte, error) {
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(families))
	}
	files, errs := make([]map[string][]byte, len(names)), make([]error, len(names))
	var group sync.WaitGroup
	for i, name := range names {
		if families[name] == nil {
			errs[i] = fmt.Errorf("no family is named %s", name)
			continue
		}
		group.Go(func() {
			f := vm.NewFile(name)
			families[name](f)
			files[i], errs[i] = f.Generate("simd")
		})
	}
	group.Wait()
	all := map[string][]byte{}
	for _, some := range files {
		maps.Copy(all, some)
	}
	return all, errors.Join(errs...)
}
