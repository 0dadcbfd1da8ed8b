package tensorfile

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"
)

type tensor struct {
	DType string
	Shape []int
	Data  []byte
}

func (a *tensor) equal(b *tensor) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.DType == b.DType && slices.Equal(a.Shape, b.Shape) && bytes.Equal(a.Data, b.Data)
}

func testdata(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func expectedFiles(t testing.TB) (files map[string]map[string]*tensor) {
	t.Helper()
	if err := json.Unmarshal(testdata(t, "expected.json"), &files); err != nil || len(files) == 0 {
		t.Fatal("no files: ", err)
	}
	return files
}

var errOverBudget = errors.New("over the test's budget")

// readEntries reads every tensor. An unsupported one is nil.
func readEntries(entries []Entry, err error) (map[string]*tensor, error) {
	if err != nil {
		return nil, err
	}
	tensors := map[string]*tensor{}
	for _, e := range entries {
		r, err := e.Open()
		if tensors[e.Name] = nil; errors.Is(err, ErrUnsupported) {
			continue
		} else if err != nil {
			return nil, err
		}
		size, _ := r.size()
		if size > 32<<20 {
			return nil, errOverBudget
		}
		tensors[e.Name] = &tensor{r.DType.String(), r.Dims, bytes.Repeat([]byte{0xAA}, int(size))}
		if err := r.Read(tensors[e.Name].Data); err != nil {
			return nil, err
		}
	}
	return tensors, nil
}

func readFile(file []byte) (map[string]*tensor, error) {
	return readEntries(Scan(bytes.NewReader(file), int64(len(file))))
}

func readStream(file []byte) (map[string]*tensor, error) {
	return readEntries(ScanStream(iotest.HalfReader(bytes.NewReader(file))))
}

// expectTensors reads a file, both at random and as a stream.
func expectTensors(t interface{ Fatalf(string, ...any) }, file []byte, want map[string]*tensor) {
	for _, read := range []func([]byte) (map[string]*tensor, error){readFile, readStream} {
		got, err := read(file)
		if err != nil || len(got) != len(want) {
			t.Fatalf("read %d tensors, want %d: %v", len(got), len(want), err)
		}
		for name := range want {
			if tensor, ok := got[name]; !ok || !tensor.equal(want[name]) {
				t.Fatalf("%q: got %.300s, want %.300s", name, fmt.Sprint(tensor), fmt.Sprint(want[name]))
			}
		}
	}
}

func npyFile(dict string, data []byte) []byte {
	return slices.Concat(binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(dict))), []byte(dict), data)
}

func npyOfShape(shape string, data []byte) []byte {
	return npyFile("{'descr': '|u1', 'fortran_order': False, 'shape': "+shape+"}", data)
}

func safetensorsFile(header string, data string) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header+data...)
}

// zipFile makes a compressed archive, whose headers edit may then falsify.
func zipFile(content []byte, edit func(*zip.FileHeader), names ...string) []byte {
	var honest, file bytes.Buffer
	w := zip.NewWriter(&honest)
	for _, name := range names {
		member, _ := w.Create(name)
		_, _ = member.Write(content)
	}
	w.Close()
	r, _ := zip.NewReader(bytes.NewReader(honest.Bytes()), int64(honest.Len()))
	w = zip.NewWriter(&file)
	for _, member := range r.File {
		raw, _ := member.OpenRaw()
		header := member.FileHeader
		edit(&header)
		out, _ := w.CreateRaw(&header)
		_, _ = io.Copy(out, raw)
	}
	w.Close()
	return file.Bytes()
}

func TestReadsWhatPythonWrites(t *testing.T) {
	for name, want := range expectedFiles(t) {
		t.Run(name, func(t *testing.T) { expectTensors(t, testdata(t, name), want) })
	}
}

func TestReadsOtherWritersHeaders(t *testing.T) {
	want := &tensor{"uint8", []int{1, 2}, []byte("ab")}
	for _, dict := range []string{
		`{'shape':(1,2),'fortran_order':False,'descr':'u1'}`,
		`{"descr": "uint8", "fortran_order": True, "shape": (1, 2,),}` + "\r\n",
		`{u'descr': u'=u1', u'fortran_order': False, u'shape': (1L, 2L), }`,
	} {
		expectTensors(t, npyFile(dict, []byte("ab")), map[string]*tensor{"": want})
	}
	for _, header := range []string{
		`{"a":{"dtype":"U8","shape":[1,2],"data_offsets":[0,2]}}`, // unpadded
		` {"__metadata__":null, "\u0061": {"data_offsets":[0,2],"extra":[{}],"shape":[1,2],"dtype":"U8"}}` + "\n",
	} {
		expectTensors(t, safetensorsFile(header, "ab"), map[string]*tensor{"a": want})
	}
}

func TestBoolsBecomeZeroOrOne(t *testing.T) {
	file := npyFile(`{'descr': '|b1', 'fortran_order': False, 'shape': (3,)}`, []byte{0, 2, 255})
	expectTensors(t, file, map[string]*tensor{"": {"bool", []int{3}, []byte{0, 1, 1}}})
}

type refusal struct {
	file []byte
	kind error
	text string
}

func refusals(t testing.TB) []refusal {
	record := func(name, shape, offsets string) string {
		return fmt.Sprintf(`%q:{"dtype":"U8","shape":%s,"data_offsets":%s}`, name, shape, offsets)
	}
	records := func(data string, records ...string) []byte {
		return safetensorsFile("{"+strings.Join(records, ",")+"}", data)
	}
	small, terabyte := npyOfShape("(2,)", []byte("ab")), npyOfShape("(1099511627776,)", nil)
	endless := slices.Concat(small, make([]byte, 1<<20))
	honest := func(*zip.FileHeader) {}
	return []refusal{
		{nil, ErrInvalid, "it is empty"},
		{testdata(t, "array.pkl"), ErrInvalid, "a pickle"},
		{testdata(t, "checkpoint.pt"), ErrInvalid, "PyTorch checkpoint"},
		{testdata(t, "table.csv"), ErrInvalid, "it is text"},
		{[]byte("\xff\xfe1\x00,\x002\x00{\x00"), ErrInvalid, "it is text"},
		{testdata(t, "matrix.npy.gz"), ErrInvalid, "decompress"},
		{[]byte("version https://git-lfs.github.com/spec/v1\n"), ErrInvalid, "git lfs pull"},
		{make([]byte, 100), ErrInvalid, "unknown format"},

		{testdata(t, "objects.npy"), ErrUnsupported, "a pickle"},
		{testdata(t, "strings.npy"), ErrUnsupported, "strings"},
		{testdata(t, "structured.npy"), ErrUnsupported, "structured"},
		{testdata(t, "twice.npy"), ErrInvalid, "numpy.savez"},
		{[]byte(npyMagic + "\x04\x00"), ErrUnsupported, "version 4.0"},
		{[]byte(npyMagic + "\x02\x00\xff\xff\xff\xff"), ErrInvalid, "the limit is"},
		{terabyte, ErrInvalid, "needs 1099511627776 bytes, but 0 are left"},
		{npyOfShape("(1099511627776, 1099511627776)", nil), ErrInvalid, "too large"},
		{npyOfShape("(-1,)", nil), ErrInvalid, "negative"},
		{npyOfShape("("+strings.Repeat("1,", 65)+")", []byte{1}), ErrInvalid, "65 dimensions"},
		{npyOfShape(strings.Repeat("(", 60000), nil), ErrInvalid, "want a dimension"},
		{npyOfShape("(), 'shape': (1,)", []byte{1}), ErrInvalid, `one "shape" only`},
		{npyFile("{'descr': '<f4', 'shape': ()}", nil), ErrInvalid, "all of descr"},
		{npyFile("{'descr': '\x1b[2J', 'fortran_order': False, 'shape': ()}", nil), ErrUnsupported, `\x1b[2J`},

		{zipFile(small, honest, "book.xml"), ErrInvalid, "no .npy file"},
		{zipFile(small, honest, "a.npy", "a.npy"), ErrInvalid, `two tensors are named "a"`},
		{zipFile(endless, honest, "a.npy"), ErrInvalid, "more data follows"},
		{zipFile(endless, func(h *zip.FileHeader) { h.UncompressedSize64 = uint64(len(small)) }, "a.npy"), ErrInvalid, "damaged"},
		{zipFile(terabyte, func(h *zip.FileHeader) { h.UncompressedSize64 += 1 << 40 }, "a.npy"), ErrInvalid, "can hold"},
		{zipFile(small, func(h *zip.FileHeader) { h.CompressedSize64 = 1 << 40 }, "a.npy"), ErrInvalid, "more bytes than it has"},
		{zipFile(small, func(h *zip.FileHeader) { h.CRC32++ }, "a.npy"), ErrInvalid, "checksum"},

		{[]byte("\x00\x00\x00\x00\x00\x01\x00\x00{}"), ErrInvalid, "claims 1099511627776 bytes"},
		{records("", record("a", "[1099511627776]", "[0,1099511627776]")), ErrInvalid, "cut short"},
		{records("ab", record("a", "[1]", "[0,1]"), record("a", "[1]", "[1,2]")), ErrInvalid, "two tensors"},
		{records("ab", record("a", "[2]", "[0,2]"), record("b", "[1]", "[1,2]")), ErrInvalid, "overlap"},
		{records("ab", record("a", "[1]", "[1,2]")), ErrInvalid, "gap"},
		{records("ab", record("a", "[1]", "[0,1]")), ErrInvalid, "1 bytes follow"},
		{records("ab", record("a\n", "[3]", "[0,2]")), ErrInvalid, `"a\n": invalid tensor file: uint8[3] takes 3 bytes`},
		{records("a", record("a", "null", "[0,1]")), ErrInvalid, "want a dtype, a shape"},
		{records("", `"a":`+strings.Repeat("[", 1_000_000)), ErrInvalid, "damaged"},
		{safetensorsFile("{}{}", ""), ErrInvalid, "follows the closing brace"},
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range refusals(t) {
		if _, err := readFile(c.file); !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("%.60q: got %v, want %q and %q", c.file, err, c.kind, c.text)
		}
		if _, err := readStream(c.file); !errors.Is(err, c.kind) && !errors.Is(err, errOverBudget) {
			t.Errorf("%.60q as a stream: got %v, want %q", c.file, err, c.kind)
		}
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	for _, name := range []string{"matrix.npy", "fortran.npy", "names.npz", "mixed.safetensors"} {
		file := testdata(t, name)
		for size := range file {
			_, fileErr := readFile(file[:size])
			_, streamErr := readStream(file[:size])
			for _, err := range []error{fileErr, streamErr} {
				if !errors.Is(err, ErrInvalid) || size > 8 && !strings.Contains(err.Error(), "cut short") {
					t.Fatalf("the first %d bytes of %s: %v", size, name, err)
				}
			}
		}
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestEndlessStreamsAreRefused(t *testing.T) {
	for _, start := range [][]byte{nil, testdata(t, "matrix.npy"), testdata(t, "names.npz"), testdata(t, "mixed.safetensors")} {
		_, err := readEntries(scanStream(io.MultiReader(bytes.NewReader(start), zeros{}), 1<<20))
		if !errors.Is(err, ErrInvalid) && !errors.Is(err, ErrUnsupported) {
			t.Errorf("%.10q: %v", start, err)
		}
	}
}

func FuzzNPY(f *testing.F)         { fuzz(f, npy) }
func FuzzNPZ(f *testing.F)         { fuzz(f, npz) }
func FuzzSafetensors(f *testing.F) { fuzz(f, safetensors) }

// fuzz checks that a file is refused with a plain, typed error, or else reads
// the same as a stream does.
func fuzz(f *testing.F, seeds format) {
	add := func(file []byte) {
		if format, _ := sniff(file); format == seeds && len(file) < 2000 {
			f.Add(file)
		}
	}
	for name := range expectedFiles(f) {
		add(testdata(f, name))
	}
	for _, c := range refusals(f) {
		add(c.file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		switch tensors, err := readFile(file); {
		case err == nil:
			expectTensors(t, file, tensors)
		case !errors.Is(err, ErrInvalid) && !errors.Is(err, ErrUnsupported) && !errors.Is(err, errOverBudget):
			t.Errorf("untyped error: %v", err)
		case len(err.Error()) > 2000 || strings.ContainsFunc(err.Error(), func(r rune) bool { return r != '\t' && !unicode.IsGraphic(r) }):
			t.Errorf("unprintable error: %q", err)
		}
	})
}
