package onnx_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/onnxtext"
	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/onnx"
	"github.com/opkit/opkit/onnx/internal/onnxtest"
)

type message = onnxtext.Message

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// giving is a model whose output is the tensor, which is named w.
func giving(tensor message) []byte {
	return onnxtext.Model("opset 21\n output w", onnxtext.Initializer(tensor))
}

func external(pairs ...string) []byte { return giving(onnxtext.Header("w", 1, 2).External(pairs...)) }

var oneAndTwo = attr.Bytes([]float32{1, 2})

func wantOutput(t *testing.T, rt *opkit.Runtime, program *opkit.Program, want string) {
	t.Helper()
	defer program.Close()
	got, err := onnxtest.Run(t, rt, program, "")
	check(t, err)
	check(t, onnxtest.Compare(got[0], onnxtest.Literal(t, want), 0, 0))
}

func varints(values ...int) (packed []byte) {
	for _, v := range values {
		packed = protowire.AppendVarint(packed, uint64(v))
	}
	return packed
}

func sparse(indices string, dims ...int) []byte {
	values, _ := attr.ParseLiteral("[5,7]")
	places, _ := attr.ParseLiteral(indices)
	tensor := message{}.Bytes(1, onnxtext.Tensor("w", values)).Bytes(2, onnxtext.Tensor("", places)).Bytes(3, varints(dims...))
	return onnxtext.Model("opset 13\n output w", message{}.Bytes(15, tensor))
}

func TestEveryFormOfTensor(t *testing.T) {
	rt, header := onnxtest.Open(t), onnxtext.Header
	widened := func(tensor message) []byte {
		return onnxtext.Model("opset 25\n y = Cast w to=6\n output y", onnxtext.Initializer(tensor))
	}
	for _, c := range []struct {
		want string
		file []byte
	}{
		{"[1,2]", giving(header("w", 1, 2).Bytes(4, oneAndTwo))},
		{"[1,2,3]", giving(header("w", 1, 3).Float(4, 1).Float(4, 2).Float(4, 3))},
		{"float64:[0.1]", giving(header("w", 11, 1).Bytes(10, attr.Bytes([]float64{0.1})))},
		{"complex64:[1+2j]", giving(header("w", 14, 1).Bytes(4, oneAndTwo))},
		{"float16:[1,-2]", giving(header("w", 10, 2).Bytes(5, varints(0x3c00, 0xc000)))},
		{"bfloat16:1", giving(header("w", 16).Int(5, 0x3f80))},
		{"int8:[-128,127,3]", giving(header("w", 3, 3).Bytes(5, varints(-128, 127)).Int(5, 3))},
		{"int64:[-9223372036854775808]", giving(header("w", 7, 1).Int(7, math.MinInt64))},
		{"uint32:[4294967295]", giving(header("w", 12, 1).Int(11, math.MaxUint32))},
		{"bool:[false,true,true]", giving(header("w", 9, 3).Bytes(9, []byte{0, 1, 255}))},
		{"float32[0,3]", giving(header("w", 1, 0, 3))},
		{"int32:[-8,7,-1]", widened(header("w", 22, 3).Bytes(9, []byte{0x78, 0x0f}))},
		{"int32:[8,7,15]", widened(header("w", 21, 3).Bytes(5, varints(0x78, 0x0f)))},
		{"int32:[0,1,-2,-1,1]", widened(header("w", 26, 5).Bytes(9, []byte{0b11100100, 1}))},
		{"[[0,5],[7,0]]", sparse("int64:[1,2]", 2, 2)},
		{"[[0,0,5],[0,7,0]]", sparse("int64:[[0,2],[1,1]]", 2, 3)},
	} {
		t.Run(c.want, func(t *testing.T) {
			program, err := onnx.LoadBytes(t.Context(), rt, c.file)
			check(t, err)
			wantOutput(t, rt, program, c.want)
		})
	}
}

func TestExternalData(t *testing.T) {
	rt := onnxtest.Open(t)
	files := fstest.MapFS{
		"net/model.onnx":  {Data: external("location", "./parts/w.bin", "offset", "3", "length", "8")},
		"net/parts/w.bin": {Data: append([]byte("pad"), oneAndTwo...)},
	}
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	check(t, errors.Join(w.AddFS(files), w.Close()))
	zipped, err := zip.NewReader(bytes.NewReader(archive.Bytes()), int64(archive.Len()))
	check(t, err)
	for _, fsys := range []fs.FS{files, zipped} {
		program, err := onnx.Load(t.Context(), rt, fsys, "net/model.onnx")
		check(t, err)
		wantOutput(t, rt, program, "[1,2]")
	}
}

func TestLinks(t *testing.T) {
	rt, cache := onnxtest.Open(t), t.TempDir()
	check(t, os.CopyFS(cache, fstest.MapFS{
		"blobs/1":         {Data: external("location", "model.onnx_data")},
		"blobs/2":         {Data: oneAndTwo},
		"snapshot/README": {},
		"other/real.onnx": {Data: external("location", "model.onnx_data")},
	}))
	for link, target := range map[string]string{"snapshot/model.onnx": "1", "snapshot/model.onnx_data": "2", "other/model.onnx_data": "2"} {
		if err := os.Symlink(filepath.Join("..", "blobs", target), filepath.Join(cache, link)); err != nil {
			t.Skip(err)
		}
	}
	program, err := onnx.Load(t.Context(), rt, os.DirFS(filepath.Join(cache, "snapshot")), "model.onnx")
	check(t, err)
	wantOutput(t, rt, program, "[1,2]")

	t.Chdir(filepath.Join(cache, "other"))
	program, err = onnx.LoadFile(t.Context(), rt, "../snapshot/model.onnx")
	check(t, err)
	wantOutput(t, rt, program, "[1,2]")

	if _, err := onnx.LoadFile(t.Context(), rt, "real.onnx"); err == nil || !strings.Contains(err.Error(), "leaves the model's folder") {
		t.Errorf("a link out of the folder gave %v", err)
	}
}

func nested(depth int) string {
	return "opset 13\n input c bool[]\n" + strings.Repeat("y = If c else_branch={\n output c\n } then_branch={\n", depth) +
		"y = Identity c\n" + strings.Repeat("output y\n }\n", depth) + "output y"
}

// doubling has functions that each call the one before twice.
func doubling(count int) string {
	text := "opset 13\n opset f 1\n input x float32[1]\n function f:F0 x {\n y = Identity x\n output y\n }\n"
	for i := 1; i <= count; i++ {
		text += fmt.Sprintf("function f:F%d x {\n h = f:F%d x\n y = f:F%[2]d h\n output y\n }\n", i, i-1)
	}
	return text + fmt.Sprintf("y = f:F%d x\n output y", count)
}

func TestBadFiles(t *testing.T) {
	const pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 12\n"
	rt, header := onnxtest.Open(t), onnxtext.Header
	text := func(text string) []byte { return onnxtext.Model("opset 13\n input x float32[2]\n" + text) }
	for _, c := range []struct {
		want string
		file []byte
	}{
		{"it is empty", nil},
		{"LFS", []byte(pointer)},
		{"not an ONNX file", []byte("<!DOCTYPE html><html>Not found</html>")},
		{"not an ONNX file", []byte("PK\x03\x04 a checkpoint")},
		{`data file "gone.bin": file does not exist`, external("location", "gone.bin")},
		{`data file "short.bin": it is cut short`, external("location", "short.bin")},
		{`data file "w.bin": it is cut short`, external("location", "w.bin", "offset", "9223372036854775807")},
		{`data file "pointer.bin": it is a Git LFS pointer`, external("location", "pointer.bin")},
		{"it has 4 bytes of data; float32[2] takes 8", external("location", "w.bin", "length", "4")},
		{"want a number of bytes", external("location", "w.bin", "offset", "-1")},
		{"not a regular file", external()},
		{"leaves the model's folder", external("location", "../secret.bin")},
		{"leaves the model's folder", external("location", `a\..\..\secret.bin`)},
		{"leaves the model's folder", external("location", "/secret.bin")},
		{"leaves the model's folder", external("location", `C:\secret.bin`)},
		{"overflows", giving(header("w", 1, 1<<32, 1<<32))},
		{"negative dim", giving(header("w", 1, -1))},
		{"rank 10 is above the limit", giving(header("w", 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1))},
		{"it has 8 bytes of data", giving(header("w", 1, 1<<40).Bytes(9, oneAndTwo))},
		{"does not have the 1099511627776 elements", giving(header("w", 1, 1<<40))},
		{"does not have the 3 elements", giving(header("w", 1, 3).Bytes(4, oneAndTwo))},
		{"does not have the 1 elements", giving(header("w", 1, 1).Bytes(4, oneAndTwo))},
		{"sparse index 4 is out of range", sparse("int64:[1,4]", 2, 2)},
		{"pass the limit of 1024 MiB when dense", sparse("int64:[1,2]", 1<<20, 1<<20)},
		{"cycle", text("a = Add x b\n b = Add a x\n output b")},
		{"cycle", text("a = If x then_branch={\n output a\n }\n output a")},
		{`"nowhere" is used, but`, text("a = Add x nowhere\n output a")},
		{`"a" is defined twice`, text("a = Add x x\n a = Add x x\n output a")},
		{"no outputs", text("")},
		{`Add node "make_a": `, text("a = Add x float32:[1,2,3]\n output a")},
		{"it lacks input 1", text("a = Add x\n output a")},
		{"nest past the limit of 64", onnxtext.Model(nested(200))},
		{"calls itself", text("function f:F x {\n y = f:F x\n output y\n }\n y = f:F x\n output y")},
		{"limit of 500000 nodes", onnxtext.Model(doubling(60))},
		{"limit of 256 MiB", message{}.Bytes(7, bytes.Repeat(message{}.Bytes(11, nil), 2<<20))},
		{`"\x1b[2J\n\u202e" is used`, onnxtext.Model("opset 13", message{}.Bytes(12, message{}.Text(1, "\x1b[2J\n\u202e")))},
	} {
		_, err := onnx.Load(t.Context(), rt, fstest.MapFS{
			"net/model.onnx": {Data: c.file}, "net/w.bin": {Data: oneAndTwo}, "net/short.bin": {Data: oneAndTwo[:7]},
			"net/pointer.bin": {Data: []byte(pointer)}, "secret.bin": {Data: oneAndTwo},
		}, "net/model.onnx")
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "net/model.onnx") {
			t.Errorf("got %v; want an error with the file's name and %q", err, c.want)
		} else if missing := strings.Contains(c.want, "exist"); errors.Is(err, fs.ErrNotExist) != missing ||
			!missing && c.want != "not a regular file" && !errors.Is(err, onnx.ErrInvalid) {
			t.Errorf("%v is of the wrong kind", err)
		}
	}
}

func TestEveryTruncationIsCutShort(t *testing.T) {
	rt, whole := onnxtest.Open(t), onnxtext.Model("opset 13\n input x float32[2]\n y = Add x float32:[1,2]\n output y")
	for size := 1; size < len(whole); size++ {
		if _, err := onnx.LoadBytes(t.Context(), rt, whole[:size]); !errors.Is(err, onnx.ErrInvalid) || !strings.Contains(err.Error(), "cut short") {
			t.Fatalf("%d of %d bytes: %v", size, len(whole), err)
		}
	}
}

func TestWeightsSkipTheHeap(t *testing.T) {
	const size = 16 << 20
	rt, path := onnxtest.Open(t), filepath.Join(t.TempDir(), "model.onnx")
	for field, name := range map[protowire.Number]string{9: "raw_data", 4: "float_data"} {
		weights := onnxtext.Initializer(onnxtext.Header("w", 1, size/4).Bytes(field, make([]byte, size)))
		check(t, os.WriteFile(path, onnxtext.Model("opset 13\n input x float32[1]\n y = Add x w\n output y", weights), 0o600))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		program, err := onnx.LoadFile(t.Context(), rt, path)
		runtime.ReadMemStats(&after)
		check(t, err)
		if program.Close(); after.TotalAlloc-before.TotalAlloc > size/4 {
			t.Errorf("%d bytes of %s took %d on the heap", size, name, after.TotalAlloc-before.TotalAlloc)
		}
	}
}

func TestNoWeightsAreLeftBehind(t *testing.T) {
	rt, weights := onnxtest.Open(t), onnxtext.Initializer(onnxtext.Header("w", 1, 1<<18).Bytes(9, make([]byte, 1<<20)))
	for _, last := range []string{"z = Add y y", "z = Unheard y", "z = Add y float32:[1,2]"} {
		program, _ := onnx.LoadBytes(t.Context(), rt, onnxtext.Model("opset 13\n input x float32[1]\n y = Add x w\n"+last+"\n output z", weights))
		if program.Close(); rt.Stats().Memory.InUse != 0 {
			t.Errorf("after %q: %+v", last, rt.Stats().Memory)
		}
	}
}

// badDisk has files that open, but cannot be read.
type badDisk struct{ fs.FS }

type badFile struct{ fs.File }

var errBadDisk = errors.New("input/output error")

func (d badDisk) Open(name string) (fs.File, error) {
	file, err := d.FS.Open(name)
	return badFile{file}, err
}

func (badFile) ReadAt([]byte, int64) (int, error) { return 0, errBadDisk }

func TestFaultsThatAreNotTheFiles(t *testing.T) {
	file := giving(onnxtext.Header("w", 1, 1<<21).Bytes(9, make([]byte, 8<<20)))
	rt := onnxtest.Open(t, opkit.WithMemoryBudget(4<<20))
	_, err := onnx.LoadBytes(t.Context(), rt, file)
	if _, ok := errors.AsType[*opkit.BudgetError](err); !ok || errors.Is(err, onnx.ErrInvalid) {
		t.Errorf("over the budget: %v", err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := onnx.LoadBytes(cancelled, rt, file); !errors.Is(err, context.Canceled) || errors.Is(err, onnx.ErrInvalid) {
		t.Errorf("cancelled: %v", err)
	}
	if _, err := onnx.Load(t.Context(), rt, nil, "model.onnx"); !errors.Is(err, opkit.ErrInvalid) {
		t.Errorf("with no file system: %v", err)
	}
	disk := badDisk{fstest.MapFS{"m.onnx": {Data: file}}}
	if _, err := onnx.Load(t.Context(), rt, disk, "m.onnx"); !errors.Is(err, errBadDisk) || errors.Is(err, onnx.ErrInvalid) {
		t.Errorf("on a bad disk: %v", err)
	}
	check(t, rt.Close())
	if _, err := onnx.LoadBytes(t.Context(), rt, file); !errors.Is(err, opkit.ErrClosed) {
		t.Errorf("closed: %v", err)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(onnxtext.Model(nested(2)))
	f.Add(onnxtext.Model(doubling(2)))
	f.Add(sparse("int64:[[0,2],[1,1]]", 2, 3))
	f.Add(external("location", "w.bin", "offset", "0"))
	for _, c := range append(controlCases, sequenceCases...) {
		f.Add(onnxtext.Model(c.Declarations(f)[0] + c.Model))
	}
	rt := onnxtest.Open(f, opkit.WithMemoryBudget(64<<20))
	f.Fuzz(func(t *testing.T, file []byte) {
		program, err := onnx.Load(t.Context(), rt, fstest.MapFS{"m.onnx": {Data: file}, "w.bin": {Data: oneAndTwo}}, "m.onnx")
		if program.Close(); (program == nil) == (err == nil) || err != nil && printable.Text(err.Error()) != err.Error() {
			t.Errorf("got %v and %q", program, err)
		}
	})
}
