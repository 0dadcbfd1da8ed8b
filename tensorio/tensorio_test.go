package tensorio_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/tensorio"
)

// samples holds files made by NumPy and safetensors.
const samples = "../internal/format/tensorfile/testdata/"

// matrixText is NumPy's text for the float32 matrix in several of them.
const matrixText = "[[-9.25  -4.625  0.   ]\n [ 4.625  9.25  13.875]]"

func open(t testing.TB, options ...opkit.Option) *opkit.Runtime {
	t.Helper()
	t.Setenv("OPKIT_BACKEND_PATH", "")
	rt := must(opkit.Open(t.Context(), options...))
	t.Cleanup(func() { rt.Close() })
	return rt
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func expectError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q with %q", err, kind, text)
	}
}

func bytesOf(t *opkit.Tensor) (data []byte) {
	if err := t.ReadBytes(func(lent []byte) { data = slices.Clone(lent) }); err != nil {
		panic(err)
	}
	return data
}

func TestEveryKindOfInput(t *testing.T) {
	rt := open(t)
	for sample, name := range map[string]string{"matrix.npy": "", "names.npz": "couche 1/poids é", "dtypes.safetensors": "float32"} {
		content := must(os.ReadFile(samples + sample))
		inputs := map[string]func() (*tensorio.File, error){
			"fs.FS":    func() (*tensorio.File, error) { return tensorio.OpenFS(os.DirFS(samples), sample) },
			"ReaderAt": func() (*tensorio.File, error) { return tensorio.NewFile(bytes.NewReader(content), int64(len(content))) },
			"fs.FS without ReadAt": func() (*tensorio.File, error) {
				var archive bytes.Buffer
				w := zip.NewWriter(&archive)
				must(must(w.Create("x")).Write(content))
				w.Close()
				return tensorio.OpenFS(must(zip.NewReader(bytes.NewReader(archive.Bytes()), int64(archive.Len()))), "x")
			},
		}
		for _, file := range []string{"no extension", "données.NPY", "wrong.txt"} {
			inputs[file] = func() (*tensorio.File, error) {
				path := filepath.Join(t.TempDir(), file)
				if err := os.WriteFile(path, content, 0o600); err != nil {
					return nil, err
				}
				return tensorio.Open(path)
			}
		}
		if runtime.GOOS != "windows" {
			inputs["pipe"] = func() (*tensorio.File, error) {
				r, w, err := os.Pipe()
				if err != nil {
					return nil, err
				}
				defer r.Close()
				must(w.Write(content)) // It fits in the pipe.
				w.Close()
				return tensorio.Open(fmt.Sprint("/dev/fd/", r.Fd()))
			}
		}
		for kind, openInput := range inputs {
			t.Run(sample+"/"+kind, func(t *testing.T) {
				f := must(openInput())
				x := must(f.Load(rt, name))
				if err := f.Close(); err != nil || x.DType() != attr.Float32 || x.String() != matrixText {
					t.Errorf("got %v %v (%v)", x.DType(), x, err)
				}
			})
		}
	}
}

func TestUnsupportedTensorSparesTheOthers(t *testing.T) {
	rt := open(t)
	for sample, dtype := range map[string]attr.DataType{"mixed.safetensors": attr.BFloat16, "mixed.npz": attr.Float32} {
		f := must(tensorio.Open(samples + sample))
		want := []tensorio.Info{{Name: "bad"}, {Name: "good", DType: dtype, Shape: []int{2, 3}}}
		if got := must(f.List()); !reflect.DeepEqual(got, want) {
			t.Errorf("%s lists %v, want %v", sample, got, want)
		}
		must(f.Load(rt, "good")).Release()
		_, err := f.LoadAll(rt)
		expectError(t, err, tensorio.ErrUnsupported, sample+`: tensor "bad"`)
		f.Close()
	}
	if inUse := rt.Stats().Memory.InUse; inUse != 0 {
		t.Errorf("failed loads keep %d bytes", inUse)
	}
}

func TestLoadErrors(t *testing.T) {
	rt := open(t)
	for _, c := range []struct {
		file, name string
		kind       error
		text       string
	}{
		{"missing.npy", "", fs.ErrNotExist, "missing.npy"},
		{"table.csv", "", tensorio.ErrInvalid, "table.csv: invalid tensor file: it is text"},
		{"mixed.npz", "", tensorio.ErrNotFound, `give a name, as the file has "good", "bad"`},
		{"dtypes.npz", "x\x1b", tensorio.ErrNotFound, `no "x\x1b" in the file, which has "bool", `},
		{"dtypes.npz", "x", tensorio.ErrNotFound, "and 6 more"},
		{"dtypes.npz", "flaot32", tensorio.ErrNotFound, `the nearest are "float32", `},
		{"matrix.npy", "x", tensorio.ErrNotFound, "one tensor, with no name"},
		{"nothing.npz", "", tensorio.ErrNotFound, "has none"},
	} {
		f, err := tensorio.Open(samples + c.file)
		if err == nil {
			_, err = f.Load(rt, c.name)
			f.Close()
		}
		expectError(t, err, c.kind, c.text)
	}
	_, err := tensorio.Load(nil, samples+"matrix.npy")
	expectError(t, err, opkit.ErrInvalid, "nil")
}

func TestLoadKeepsToTheBudget(t *testing.T) {
	_, err := tensorio.LoadAll(open(t, opkit.WithMemoryBudget(100)), samples+"dtypes.npz")
	if _, ok := errors.AsType[*opkit.BudgetError](err); !ok {
		t.Errorf("got %v", err)
	}
}

func TestConcurrentLoads(t *testing.T) {
	rt := open(t)
	f := must(tensorio.Open(samples + "dtypes.npz"))
	defer f.Close()
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if all, err := f.LoadAll(rt); err != nil || all["float32"].String() != matrixText {
				t.Errorf("got %v (%v)", all["float32"], err)
			}
		})
	}
	wg.Wait()
}

func TestFilesRoundTrip(t *testing.T) {
	rt, dir := open(t), t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"a.npy", "a b.NPZ", "é.SafeTensors", "bare"}).Draw(t, "name")
		m := meta.Tensor{
			DType: rapid.SampledFrom(attr.DataTypes()).Draw(t, "dtype"),
			Dims:  rapid.SliceOfN(rapid.IntRange(0, 4), 0, 3).Draw(t, "dims"),
		}
		want := must(rt.NewTensor(m, func(data []byte) error {
			values := rapid.Byte()
			if m.DType == attr.Bool {
				values = rapid.ByteMax(1)
			}
			copy(data, rapid.SliceOfN(values, len(data), len(data)).Draw(t, "data"))
			return nil
		}))
		path := filepath.Join(dir, name)
		defer os.Remove(path)
		err := tensorio.Save(path, want)
		if safe := strings.HasSuffix(name, "Tensors"); safe && m.DType == attr.Complex128 || !safe && m.DType == attr.BFloat16 {
			if !errors.Is(err, tensorio.ErrUnsupported) {
				t.Fatalf("got %v", err)
			}
			return
		}
		got := must(tensorio.Load(rt, must(path, err)))
		if got.DType() != m.DType || !slices.Equal(got.Shape(), m.Dims) || !bytes.Equal(bytesOf(got), bytesOf(want)) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestFailedSaveKeepsTheOldFile(t *testing.T) {
	rt := open(t)
	t.Chdir(t.TempDir())
	good, released := must(opkit.FromValue(rt, int8(1))), must(opkit.FromValue(rt, int8(2)))
	released.Release()
	for _, c := range []struct {
		path  string
		other *opkit.Tensor
		kind  error
		text  string
	}{
		{"a.npy", good, tensorio.ErrUnsupported, "2 tensors in a .npy file"},
		{"a.csv", good, tensorio.ErrUnsupported, `write a.csv: unsupported: format ".csv"`},
		{"a.npz", released, opkit.ErrReleased, `tensor "other"`},
		{"a.npz", nil, opkit.ErrInvalid, "nil"},
		{"a.npz", must(opkit.FromValue(rt, attr.BF16(0))), tensorio.ErrUnsupported, "save it as .safetensors"},
	} {
		if err := os.WriteFile(c.path, []byte("old"), 0o600); err != nil {
			t.Fatal(err)
		}
		expectError(t, tensorio.SaveAll(c.path, map[string]*opkit.Tensor{"good": good, "other": c.other}), c.kind, c.text)
		if files, content := must(os.ReadDir(".")), must(os.ReadFile(c.path)); len(files) != 1 || string(content) != "old" {
			t.Errorf("left %v, with %q", files, content)
		}
		os.Remove(c.path)
	}
}

func TestWriteIsRepeatableAndReportsFailure(t *testing.T) {
	tensors := must(tensorio.LoadAll(open(t), samples+"dtypes.safetensors"))
	for _, format := range []tensorio.Format{tensorio.NPZ, tensorio.Safetensors} {
		var first, second bytes.Buffer
		err := errors.Join(tensorio.Write(&first, format, tensors), tensorio.Write(&second, format, tensors))
		if err != nil || !bytes.Equal(first.Bytes(), second.Bytes()) {
			t.Errorf("%s: two writes differ (%v)", format, err)
		}
		r, w := io.Pipe()
		r.Close()
		expectError(t, tensorio.Write(w, format, tensors), io.ErrClosedPipe, "")
	}
}

func BenchmarkFiles(b *testing.B) {
	rt := open(b)
	x := must(rt.NewTensor(meta.Tensor{DType: attr.Float32, Dims: []int{4096, 4096}}, nil))
	for _, format := range []tensorio.Format{tensorio.NPY, tensorio.NPZ, tensorio.Safetensors} {
		path := filepath.Join(b.TempDir(), "x"+string(format))
		must(path, tensorio.Save(path, x))
		b.Run("Load"+string(format), func(b *testing.B) {
			b.SetBytes(int64(4 * x.Len()))
			for b.Loop() {
				must(tensorio.Load(rt, path)).Release()
			}
		})
		b.Run("Save"+string(format), func(b *testing.B) {
			b.SetBytes(int64(4 * x.Len()))
			for b.Loop() {
				os.Remove(path)
				must(path, tensorio.Save(path, x))
			}
		})
	}
}
