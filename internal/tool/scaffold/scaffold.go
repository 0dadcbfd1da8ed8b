// Package scaffold writes the Go module of a new backend.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"text/template"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/plugin/discover"
)

//go:embed files
var templates embed.FS

// CheckName reports whether name can be that of a new backend, and of its folder and module.
func CheckName(name string) error {
	if !regexp.MustCompile(`^[a-z0-9]+([-_.][a-z0-9]+)*$`).MatchString(name) {
		return fmt.Errorf("%w: %.80q is not a backend's name; want lower-case letters and digits, joined by '-', '_' or '.'", attr.ErrInvalid, name)
	}
	if name == "builtin" {
		return fmt.Errorf("%w: every host already has a backend named builtin", attr.ErrInvalid)
	}
	return (&engine.Description{Name: name}).Validate()
}

// Program returns the name of the file that the named backend is built into on a system.
func Program(name, goos string) string {
	if goos == "windows" {
		name += ".exe"
	}
	return discover.Prefix + name
}

// Write makes the module of the named backend in dir, which must be empty or not
// yet exist. After an error it leaves dir as it was.
func Write(dir, name string, opkit Source) (err error) {
	if err := CheckName(name); err != nil {
		return err
	}
	files, err := opkit.moduleFiles(name)
	if err != nil {
		return err
	}
	for _, t := range template.Must(template.ParseFS(templates, "files/*")).Templates() {
		var text bytes.Buffer
		if err := t.Execute(&text, map[string]string{"Name": name, "Program": Program(name, runtime.GOOS), "Opkit": modulePath}); err != nil {
			return err
		}
		files[strings.Replace(strings.TrimSuffix(t.Name(), ".tmpl"), "gitignore", ".gitignore", 1)] = text.Bytes()
	}

	mkdirErr := os.Mkdir(dir, 0o777)
	if mkdirErr != nil && !errors.Is(mkdirErr, fs.ErrExist) {
		return mkdirErr
	}
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		return fmt.Errorf("%s already exists; choose another name, or remove it", dir)
	}
	for file, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, file), text, 0o666))
	}
	if err != nil {
		for file := range files {
			os.Remove(filepath.Join(dir, file))
		}
		if mkdirErr == nil {
			os.Remove(dir)
		}
	}
	return err
}
