package tensorfile

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/opkit/opkit/attr"
)

func itemOf(name string, t *tensor) Item {
	dtype, _ := attr.ParseDataType(t.DType)
	return Item{name, Header{dtype, t.Shape}, func(use func([]byte) error) error { return use(t.Data) }}
}

func randomTensor(dtype attr.DataType, dims []int) *tensor {
	size, _ := Header{dtype, dims}.size()
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	for i := 0; dtype == attr.Bool && i < len(data); i++ {
		data[i] &= 1
	}
	return &tensor{dtype.String(), dims, data}
}

func writeFirstNPY(w io.Writer, items []Item) error { return WriteNPY(w, items[0]) }

func TestWritesNPYAsNumPyDoes(t *testing.T) {
	for _, name := range []string{"matrix.npy", "vector.npy", "scalar.npy", "empty.npy"} {
		var got bytes.Buffer
		if err := WriteNPY(&got, itemOf("", expectedFiles(t)[name][""])); err != nil || !bytes.Equal(got.Bytes(), testdata(t, name)) {
			t.Errorf("%s: got %q (%v), want %q", name, got.Bytes(), err, testdata(t, name))
		}
	}
}

func TestRoundTrip(t *testing.T) {
	anyNames := rapid.SliceOfDistinct(rapid.StringMatching(`[^\x00]{0,8}`), rapid.ID)
	for name, c := range map[string]struct {
		write func(io.Writer, []Item) error
		names *rapid.Generator[[]string]
		lacks attr.DataType
	}{
		"npy":         {writeFirstNPY, rapid.Just([]string{""}), attr.BFloat16},
		"npz":         {WriteNPZ, anyNames, attr.BFloat16},
		"safetensors": {WriteSafetensors, anyNames, attr.Complex128},
	} {
		types := rapid.SampledFrom(slices.DeleteFunc(typeNames(), func(t typeName) bool { return t.dtype == c.lacks }))
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			want := map[string]*tensor{}
			var items []Item
			for _, name := range c.names.Draw(t, "names") {
				want[name] = randomTensor(types.Draw(t, "dtype").dtype, rapid.SliceOfN(rapid.IntRange(0, 12), 0, 4).Draw(t, "dims"))
				items = append(items, itemOf(name, want[name]))
			}
			var file bytes.Buffer
			if err := c.write(&file, items); err != nil {
				t.Fatal(err)
			}
			expectTensors(t, file.Bytes(), want)
		}))
	}
}

// A reader of a stream, such as Java's ZipInputStream, sees only the header before each member.
func TestNPZMembersStateTheirSizesFirst(t *testing.T) {
	var file bytes.Buffer
	if err := WriteNPZ(&file, []Item{itemOf("a", randomTensor(attr.Int8, []int{3})), itemOf("é", randomTensor(attr.Float32, nil))}); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"a.npy", "é.npy"} {
		h := readLocalHeader(t, &file)
		if got := string(file.Next(int(h.NameSize + h.ExtraSize))); got != name || h.Flags != 0x800 || h.Stored != h.Size {
			t.Fatalf("%s: got %q, %+v", name, got, h)
		}
		if sum := crc32.ChecksumIEEE(file.Next(int(h.Size))); sum != h.Sum {
			t.Errorf("%s has the checksum %x, and its header says %x", name, sum, h.Sum)
		}
	}
}

func TestAHugeNPZMemberStatesItsSizeFirst(t *testing.T) {
	const size = 5 << 30
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	if _, err := createMember(archive, "a", size, 0); err != nil || archive.Close() != nil {
		t.Fatal(err)
	}
	if r, err := zip.NewReader(bytes.NewReader(file.Bytes()), int64(file.Len())); err != nil || r.File[0].UncompressedSize64 != size {
		t.Errorf("the directory lacks the size: %v", err)
	}
	h := readLocalHeader(t, &file)
	if extra := file.Next(int(h.NameSize + h.ExtraSize))[1:]; h.Size != math.MaxUint32 || len(extra) != 20 || binary.LittleEndian.Uint64(extra[4:]) != size {
		t.Errorf("got %+v and %x", h, extra)
	}
}

type localHeader struct {
	Magic                              [4]byte
	Version, Flags, Method, Time, Date uint16
	Sum, Stored, Size                  uint32
	NameSize, ExtraSize                uint16
}

func readLocalHeader(t *testing.T, r io.Reader) (h localHeader) {
	if err := binary.Read(r, binary.LittleEndian, &h); err != nil || string(h.Magic[:]) != "PK\x03\x04" {
		t.Fatalf("got %+v, %v", h, err)
	}
	return h
}

func TestRefusesBeforeWritingAnything(t *testing.T) {
	for _, c := range []struct {
		write func(io.Writer, []Item) error
		name  string
		dtype attr.DataType
	}{
		{writeFirstNPY, "a", attr.BFloat16},
		{WriteNPZ, "a", attr.BFloat16},
		{WriteNPZ, "a\x00b", attr.Int8},
		{WriteSafetensors, "a", attr.Complex128},
		{WriteSafetensors, "\xff", attr.Int8},
		{WriteSafetensors, metadataKey, attr.Int8},
	} {
		var file bytes.Buffer
		if err := c.write(&file, []Item{itemOf(c.name, randomTensor(c.dtype, nil))}); !errors.Is(err, ErrUnsupported) || file.Len() > 0 {
			t.Errorf("%q as %v: wrote %d bytes: %v", c.name, c.dtype, file.Len(), err)
		}
	}
}

func TestLargeFileIsReadInPieces(t *testing.T) {
	want := randomTensor(attr.Uint8, []int{5<<20 + 1})
	expectTensors(t, npyOfShape(fmt.Sprintf("(%d,)", len(want.Data)), want.Data), map[string]*tensor{"": want})
}

// fortranFile stores a tensor column-major, one element at a time.
func fortranFile(dtype attr.DataType, t *tensor) []byte {
	size := dtype.Size()
	data := make([]byte, len(t.Data))
	for from := range len(data) / size {
		to, rest := 0, from
		for _, dim := range slices.Backward(t.Shape) {
			to, rest = to*dim+rest%dim, rest/dim
		}
		copy(data[to*size:][:size], t.Data[from*size:])
	}
	shape := strings.NewReplacer("[", "(", " ", ",", "]", ")").Replace(fmt.Sprint(t.Shape))
	return npyFile(fmt.Sprintf("{'descr': '<%s', 'fortran_order': True, 'shape': %s}", namesOf(dtype).numpy, shape), data)
}

func TestColumnMajor(t *testing.T) {
	check := func(t interface{ Fatalf(string, ...any) }, dtype attr.DataType, dims ...int) {
		want := randomTensor(dtype, dims)
		expectTensors(t, fortranFile(dtype, want), map[string]*tensor{"": want})
	}
	rapid.Check(t, func(t *rapid.T) {
		dtype := rapid.SampledFrom([]attr.DataType{attr.Int8, attr.Float16, attr.Int32, attr.Float64, attr.Complex128}).Draw(t, "dtype")
		check(t, dtype, rapid.SliceOfN(rapid.IntRange(0, 6), 0, 5).Draw(t, "dims")...)
	})
	check(t, attr.Complex128, 301, 299)    // several batches of columns
	check(t, attr.Complex128, 301, 299, 2) // a column longer than the buffer
}
