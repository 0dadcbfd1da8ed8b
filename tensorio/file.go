// Package tensorio reads and writes tensors as .npy, .npz and .safetensors
// files, straight into and out of a Runtime's memory.
//
// Reading finds the format by content; writing chooses it by extension. Files
// do not record a layout, so a loaded tensor has the default one.
package tensorio

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/nearest"
	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/internal/format/tensorfile"
	"github.com/opkit/opkit/meta"
)

// Errors of this package wrap one of these, an error of the file system, or an
// error of the Runtime.
var (
	// ErrInvalid means that a file is damaged, or is not a tensor file.
	ErrInvalid = tensorfile.ErrInvalid
	// ErrUnsupported means that opkit or the chosen format cannot hold a
	// dtype, a name or the like.
	ErrUnsupported = tensorfile.ErrUnsupported
	// ErrNotFound means that a name does not pick one tensor of a file.
	ErrNotFound = errors.New("tensor not found")
)

// Load reads the only tensor of the file at path.
func Load(rt *opkit.Runtime, path string) (*opkit.Tensor, error) {
	f, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Load(rt, "")
}

// LoadAll reads every tensor of the file at path.
func LoadAll(rt *opkit.Runtime, path string) (map[string]*opkit.Tensor, error) {
	f, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.LoadAll(rt)
}

// A File is an open tensor file. It is safe for concurrent use.
type File struct {
	path    string
	closer  io.Closer // nil if the caller owns the input
	entries []tensorfile.Entry
	byName  map[string]tensorfile.Entry
}

// Info describes a tensor in a File.
type Info struct {
	// Name is empty in a .npy file. It is as the file has it: quote it for a terminal.
	Name string
	// DType is attr.Undefined, and Shape nil, if opkit cannot load the tensor.
	DType attr.DataType
	Shape []int
}

// Open opens the file at path and checks its header. The path may be a pipe,
// such as /dev/stdin; the tensor of a piped .npy can be loaded only once.
func Open(path string) (*File, error) {
	input, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return adopt(path, input)
}

// OpenFS is Open for a file of fsys, such as an embed.FS.
func OpenFS(fsys fs.FS, name string) (*File, error) {
	if fsys == nil {
		return nil, isNil("the file system")
	}
	input, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	return adopt(name, input)
}

// NewFile is Open for the first size bytes of r, which Close leaves open.
func NewFile(r io.ReaderAt, size int64) (*File, error) {
	if r == nil {
		return nil, isNil("the reader")
	}
	entries, err := tensorfile.Scan(r, size)
	if err != nil {
		return nil, err
	}
	return newFile("", nil, entries), nil
}

func adopt(path string, input fs.File) (*File, error) {
	entries, err := scan(input)
	if err != nil {
		input.Close()
		return nil, inFile("read", path, err)
	}
	return newFile(path, input, entries), nil
}

func scan(input fs.File) ([]tensorfile.Entry, error) {
	info, err := input.Stat()
	if err != nil {
		return nil, err
	}
	if r, ok := input.(io.ReaderAt); ok && info.Mode().IsRegular() {
		return tensorfile.Scan(r, info.Size())
	}
	return tensorfile.ScanStream(input)
}

func newFile(path string, closer io.Closer, entries []tensorfile.Entry) *File {
	f := &File{path: path, closer: closer, entries: entries, byName: make(map[string]tensorfile.Entry, len(entries))}
	for _, e := range entries {
		f.byName[e.Name] = e
	}
	return f
}

// Close closes the file. The tensors loaded from it stay valid. Closing nil does nothing.
func (f *File) Close() error {
	if f == nil || f.closer == nil {
		return nil
	}
	return f.closer.Close()
}

// List describes the file's tensors, sorted by name, without loading them.
func (f *File) List() ([]Info, error) {
	if f == nil {
		return nil, isNil("the File")
	}
	infos := make([]Info, len(f.entries))
	for i, e := range f.entries {
		infos[i].Name = e.Name
		switch r, err := e.Open(); {
		case err == nil:
			infos[i].DType, infos[i].Shape = r.DType, append([]int{}, r.Dims...)
		case !errors.Is(err, ErrUnsupported):
			return nil, inFile("read", f.path, tensorfile.InTensor(e.Name, err))
		}
	}
	slices.SortFunc(infos, func(a, b Info) int { return strings.Compare(a.Name, b.Name) })
	return infos, nil
}

// Load reads the named tensor. The name may be empty if the file has only one.
func (f *File) Load(rt *opkit.Runtime, name string) (*opkit.Tensor, error) {
	e, err := f.find(name)
	if err != nil {
		return nil, err
	}
	return f.load(rt, e)
}

// Stat describes the tensor that Load would read.
func (f *File) Stat(name string) (Info, error) {
	e, err := f.find(name)
	if err != nil {
		return Info{}, err
	}
	r, err := e.Open()
	if err != nil {
		return Info{}, inFile("read", f.path, tensorfile.InTensor(e.Name, err))
	}
	return Info{Name: e.Name, DType: r.DType, Shape: append([]int{}, r.Dims...)}, nil
}

func (f *File) find(name string) (tensorfile.Entry, error) {
	if f == nil {
		return tensorfile.Entry{}, isNil("the File")
	}
	if e, ok := f.byName[name]; ok {
		return e, nil
	}
	if name == "" && len(f.entries) == 1 {
		return f.entries[0], nil
	}
	return tensorfile.Entry{}, inFile("read", f.path, f.notFound(name))
}

// LoadAll reads every tensor, by name. If one fails, it keeps none.
func (f *File) LoadAll(rt *opkit.Runtime) (map[string]*opkit.Tensor, error) {
	if f == nil {
		return nil, isNil("the File")
	}
	tensors := make(map[string]*opkit.Tensor, len(f.entries))
	for _, e := range f.entries {
		t, err := f.load(rt, e)
		if err != nil {
			for _, t := range tensors {
				t.Release()
			}
			return nil, err
		}
		tensors[e.Name] = t
	}
	return tensors, nil
}

func (f *File) load(rt *opkit.Runtime, e tensorfile.Entry) (*opkit.Tensor, error) {
	t, err := readTensor(rt, e)
	return t, inFile("read", f.path, tensorfile.InTensor(e.Name, err))
}

func readTensor(rt *opkit.Runtime, e tensorfile.Entry) (*opkit.Tensor, error) {
	r, err := e.Open()
	if err != nil {
		return nil, err
	}
	return rt.NewTensor(meta.Tensor{DType: r.DType, Dims: r.Dims}, r.Read)
}

func (f *File) notFound(name string) error {
	const maxShown = 8
	var shown []string
	for _, e := range f.entries[:min(len(f.entries), maxShown)] {
		shown = append(shown, tensorfile.Quote(e.Name))
	}
	has := strings.Join(shown, ", ")
	switch {
	case len(f.entries) == 0:
		return fmt.Errorf("%w: the file has none", ErrNotFound)
	case len(f.entries) > maxShown:
		has += fmt.Sprintf(" and %d more", len(f.entries)-maxShown)
	case has == `""`:
		has = "one tensor, with no name"
	}
	if name == "" {
		return fmt.Errorf("%w: give a name, as the file has %s", ErrNotFound, has)
	}
	if len(f.entries) > maxShown {
		has += "; " + nearest.Phrase(name, maps.Keys(f.byName))
	}
	return fmt.Errorf("%w: no %s in the file, which has %s", ErrNotFound, tensorfile.Quote(name), has)
}

func isNil(what string) error { return fmt.Errorf("%w: %s is nil", opkit.ErrInvalid, what) }

// inFile adds a path, if there is one, to an error that lacks it.
func inFile(verb, path string, err error) error {
	if err == nil || path == "" {
		return err
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok && e.Path == path {
		return err
	}
	return fmt.Errorf("%s %s: %w", verb, printable.Line(path, 4096), err)
}
