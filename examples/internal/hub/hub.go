// Package hub presents a model on Hugging Face as a file system. Each file is
// downloaded when it is first opened, and from then on needs no network.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/opkit/opkit/internal/format/atomicfile"
)

// Hub is a server of models, and the folder that caches them.
type Hub struct {
	Endpoint, Token string
	Cache           string    // by default, opkit/models in the user's cache folder
	Progress        io.Writer // hears of large downloads
}

// FromEnvironment reads HF_ENDPOINT, HF_TOKEN and OPKIT_MODEL_CACHE.
func FromEnvironment(progress io.Writer) Hub {
	return Hub{
		Endpoint: strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"),
		Token:    strings.TrimSpace(os.Getenv("HF_TOKEN")),
		Cache:    os.Getenv("OPKIT_MODEL_CACHE"),
		Progress: progress,
	}
}

var (
	modelName = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*$`)
	commitID  = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

// IsFolder reports whether Open would take nameOrFolder for a folder.
func IsFolder(nameOrFolder string) bool {
	info, err := os.Stat(nameOrFolder)
	return err == nil && info.IsDir()
}

// Open returns the files of a folder, or else of the model with that name. The
// context limits their downloads.
func (h Hub) Open(ctx context.Context, nameOrFolder string) (fs.FS, error) {
	if IsFolder(nameOrFolder) {
		return os.DirFS(nameOrFolder), nil
	}
	if !modelName.MatchString(nameOrFolder) {
		return nil, fmt.Errorf("%q is neither a folder nor a model's name, such as owner/model", nameOrFolder)
	}
	if h.Cache == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("set OPKIT_MODEL_CACHE to a folder for models: %w", err)
		}
		h.Cache = filepath.Join(base, "opkit", "models")
	}
	return &model{Hub: h, ctx: ctx, name: nameOrFolder, folder: filepath.Join(h.Cache, filepath.FromSlash(nameOrFolder))}, nil
}

// Beside a model's files, its folder in the cache has these.
const (
	commitFile   = ".commit" // the revision of the first download, which the others keep to
	absentFolder = ".absent" // an empty file for each one that the server lacks
)

type model struct {
	Hub
	ctx          context.Context
	name, folder string
}

func (m *model) Open(name string) (fs.File, error) {
	local, err := filepath.Localize(name)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	path, absent := filepath.Join(m.folder, local), filepath.Join(m.folder, absentFolder, local)
	if !exists(path) && !exists(absent) {
		err := m.download(name, path)
		// Until one file has come, it may be the whole model that is missing.
		if errors.Is(err, errAbsent) && exists(filepath.Join(m.folder, commitFile)) {
			err = writeText(absent, "")
		} else if errors.Is(err, errAbsent) {
			return m.openAfterConfig(name)
		}
		if err != nil {
			return nil, fmt.Errorf("downloading %s: %w", name, err)
		}
	}
	if !exists(path) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return os.Open(path)
}

// openAfterConfig tells a missing file from a missing model, by the one file that every model has.
func (m *model) openAfterConfig(name string) (fs.File, error) {
	const config = "config.json"
	if err := m.download(config, filepath.Join(m.folder, config)); errors.Is(err, errAbsent) {
		return nil, fmt.Errorf("there is no such folder, and %s has no such model", m.server())
	} else if err != nil {
		return nil, fmt.Errorf("downloading %s: %w", config, err)
	}
	return m.Open(name)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func write(path string, fill func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return atomicfile.Write(path, fill)
}

func writeText(path, text string) error {
	return write(path, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}
