package callfile

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

const sample = Header + `12 fused_linear x=float32[2,3] formula=relu(x0)
  linear x=float32[2,3]
    matmul x=float32[2,3]
    add x=float32[2,4]
  relu x=float32[2,4]
3 ...
0 empty
`

func rewritten(calls []Call) string {
	counts := map[string]uint64{}
	for i := range calls {
		counts[calls[i].Text()] += calls[i].Count
	}
	return string(Append([]byte(Header), counts))
}

func TestFilesReadAsTheyAreSaved(t *testing.T) {
	windows := strings.ReplaceAll(sample, "\n", "\r\n")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	for _, text := range []string{
		sample, windows, wide, "\uFEFF" + sample, strings.TrimSpace(sample), "# a note\n\n" + sample, strings.ReplaceAll(sample, "  ", "\t"),
		strings.Replace(sample, "3 ...", "1 ...", 1) + Header + "2 ...\n",
	} {
		if calls, err := Parse([]byte(text)); err != nil || rewritten(calls) != sample {
			t.Errorf("%q gave %v and\n%s", text, err, rewritten(calls))
		}
	}
}

func TestAllYieldsTheParts(t *testing.T) {
	calls, _ := Parse([]byte(sample))
	var ops []string
	for call := range All(calls) {
		ops = append(ops, call.Op)
	}
	if got := strings.Join(ops, " "); got != "fused_linear linear matmul add relu ... empty" || len(calls[0].Parts) != 2 {
		t.Errorf("got %s", got)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                          "not a file of recorded calls",
		"1 add x=float32[1]\n":      "not a file of recorded calls",
		"opkit calls 2\n":           `line 1: the format has the version "2"`,
		Header + "add x=float32[1]": "line 2: got \"add x=float32[1]\"; want a count",
		Header + "\n-1 add":         "line 3: got",
		Header + "7\n":              "line 2: got",
		Header + "7 x=float32[1]":   "line 2: the op",
		Header + "  add":            "no call above it",
		Header + strings.Repeat("1 add\n", mostBytes/6+1): "16 MiB",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, ErrOtherFormat) == strings.HasPrefix(text, title) {
			t.Errorf("%.40q: got %v; want %q", text, err, want)
		}
	}
}

func TestAnAttributeIsOneWordAndShowsNoElements(t *testing.T) {
	op := &meta.Op{Name: "acme.blur", Attrs: []meta.Attr{{Name: "mode"}, {Name: "table"}}}
	secret, _ := attr.ParseLiteral("int32:[4711,4712]")
	got := Describe(op, &kernelapi.Call{Attrs: meta.Attrs{{Name: "mode", Value: attr.Of("a b\n7 add")}, {Name: "table", Value: attr.OfTensor(secret)}}})
	if want := `acme.blur mode="a\x20b\n7\x20add" table=int32[2]`; got != want {
		t.Errorf("got %s; want %s", got, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		calls, err := Parse([]byte(text))
		if err != nil {
			return
		}
		once := rewritten(calls)
		if again, err := Parse([]byte(once)); err != nil || rewritten(again) != once {
			t.Errorf("%q was read back as %v, %v", once, again, err)
		}
	})
}
