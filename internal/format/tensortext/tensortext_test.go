package tensortext

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
)

var casesFile = flag.String("cases", "testdata/cases.jsonl", "the output of testdata/make_cases.py")

func TestPrintsLikeNumPy(t *testing.T) {
	lines, err := os.ReadFile(*casesFile)
	if err != nil || len(lines) == 0 {
		t.Fatal("no cases: ", err)
	}
	for line := range bytes.Lines(lines) {
		var c struct {
			DType, Text string
			Shape       []int
			Data        []byte
		}
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		dtype, err := attr.ParseDataType(c.DType)
		if err != nil {
			t.Fatal(err)
		}
		size := dtype.Size()
		for _, dim := range c.Shape {
			size *= dim
		}
		data := bytes.Repeat(c.Data, size/len(c.Data)+1)[:size]
		if got := Format(dtype, c.Shape, data); got != c.Text {
			t.Errorf("%s%v:\n%s\nwant\n%s", c.DType, c.Shape, got, c.Text)
		}
	}
}

// NumPy has no bfloat16 to compare with.
func TestBFloat16(t *testing.T) {
	if got, want := Format(attr.BFloat16, []int{3}, []byte{0x80, 0x3f, 0x49, 0xc0, 0xcd, 0x3d}), "[ 1.   -3.14  0.1 ]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for bits := 0; bits < 0x7f80; bits += 3 {
		data := []byte{byte(bits), byte(bits >> 8)}
		text := Format(attr.BFloat16, nil, data)
		if x, err := strconv.ParseFloat(text, 64); err != nil || attr.NewBF16(x) != attr.BF16(bits) {
			t.Fatalf("%#x prints as %s, which does not read back", bits, text)
		}
	}
}

func TestDataThatDoesNotFit(t *testing.T) {
	for _, dims := range [][]int{nil, {3}, {-2}, {1 << 30, 1 << 30, 1 << 30}} {
		if got := Format(attr.Float32, dims, make([]byte, 8)); !strings.Contains(got, "not a tensor") {
			t.Errorf("%v: %s", dims, got)
		}
	}
}
