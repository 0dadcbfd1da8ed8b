// Package hub presents a model on Hugging Face as a file system. Each file is
// downloaded when it is first opened, and from then on needs no network.
package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
)

// Hub is a server of models, and the folder that caches them.
type Hub struct {
	Endpoint, Token string
	Cache           string    // by default, opkit/models in the user's cache folder
	Offline         bool      // only the cache is used
	Progress        io.Writer // hears of large downloads, and of waits
}

// FromEnvironment reads HF_ENDPOINT, HF_TOKEN, HF_HUB_OFFLINE and OPKIT_MODEL_CACHE.
func FromEnvironment(progress io.Writer) Hub {
	return Hub{
		Endpoint: strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"),
		Token:    strings.TrimSpace(os.Getenv("HF_TOKEN")),
		Cache:    os.Getenv("OPKIT_MODEL_CACHE"),
		Offline:  slices.Contains([]string{"1", "on", "true", "yes"}, strings.ToLower(strings.TrimSpace(os.Getenv("HF_HUB_OFFLINE")))),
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
	absentFolder = ".absent" // a mark for each file that the server lacked: empty, until it has said so twice
)

type model struct {
	Hub
	ctx          context.Context
	name, folder string
	unreachable  atomic.Bool
}

func (m *model) Open(name string) (fs.File, error) {
	local, err := filepath.Localize(name)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	path := filepath.Join(m.folder, local)
	if !exists(path) {
		if err := m.fetch(name, local); errors.Is(err, errAbsent) {
			return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
		} else if err != nil {
			return nil, err
		}
	}
	return os.Open(path)
}

// fetch brings a file into the cache, or returns errAbsent.
func (m *model) fetch(name, local string) error {
	absent := filepath.Join(m.folder, absentFolder, local)
	// The weights are read last, so a model that has them has run with just the settings that are here.
	isSetting := slices.Contains([]string{".json", ".txt"}, filepath.Ext(local))
	if exists(absent) || isSetting && exists(filepath.Join(m.folder, "model.safetensors")) {
		if !m.hasAppeared(name, absent) {
			return errAbsent
		}
		_ = os.Remove(absent) // a mark that stays only costs a request
	}
	if m.Offline {
		return fmt.Errorf("%s is not in %s, and HF_HUB_OFFLINE forbids downloading it", name, m.folder)
	}
	err := m.download(name, filepath.Join(m.folder, local))
	switch {
	case err == nil:
		return nil
	case !errors.Is(err, errAbsent):
		return fmt.Errorf("downloading %s: %w", name, err)
	case exists(filepath.Join(m.folder, commitFile)):
		return cmp.Or(writeText(absent, ""), errAbsent)
	}
	// Until one file has come, it may be the whole model that is missing. Every model has one of these.
	for _, usual := range []string{"config.json", "tokenizer.json"} {
		if err := m.download(usual, filepath.Join(m.folder, usual)); err == nil {
			return m.fetch(name, local)
		} else if !errors.Is(err, errAbsent) {
			return fmt.Errorf("downloading %s: %w", usual, err)
		}
	}
	return fmt.Errorf("there is no such folder, and %s has no such model", m.server())
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// write makes a file appear whole or not at all.
func write(path string, fill func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.Create(path + "." + rand.Text() + ".partial")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := cmp.Or(fill(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func writeText(path, text string) error {
	return write(path, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}
