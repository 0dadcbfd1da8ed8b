// Package scaffold writes the project of a new backend, which is a Go module even if its kernels are in C.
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

// Write makes the project of the named backend in dir, which must be empty or not
// yet exist. The language is "go" or "c". After an error it leaves dir as it was.
func Write(dir, name, language string, opkit Source) (err error) {
	if err := CheckName(name); err != nil {
		return err
	}
	files, err := opkit.moduleFiles(name)
	if err != nil {
		return err
	}
	if err := render(files, name, language); err != nil {
		return err
	}

	mkdirErr := os.Mkdir(dir, 0o777)
	if mkdirErr != nil && !errors.Is(mkdirErr, fs.ErrExist) {
		return mkdirErr
	}
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		return fmt.Errorf("%s already exists; choose another name, or remove it", dir)
	}
	for file, text := range files {
		path := filepath.Join(dir, file)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, text, 0o666))
	}
	if err != nil {
		for file := range files {
			top, _, _ := strings.Cut(file, "/")
			os.RemoveAll(filepath.Join(dir, top))
		}
		if mkdirErr == nil {
			os.Remove(dir)
		}
	}
	return err
}

// render adds a language's files, under their paths in the project.
func render(files map[string][]byte, name, language string) error {
	root := "files/" + language
	values := map[string]string{"Name": name, "Program": Program(name, runtime.GOOS), "Opkit": modulePath}
	return fs.WalkDir(templates, root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		var text bytes.Buffer
		err = template.Must(template.ParseFS(templates, path)).Execute(&text, values)
		file := strings.TrimSuffix(strings.TrimPrefix(path, root+"/"), ".tmpl")
		files[strings.Replace(file, "gitignore", ".gitignore", 1)] = text.Bytes()
		return err
	})
}
