package tokenizer_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit/tokenizer"
)

var (
	python = flag.String("python", "", "the `path` of a Python that has tokenizers and huggingface_hub")
	models = flag.String("models", "google-bert/bert-base-multilingual-cased,FacebookAI/roberta-base,FacebookAI/xlm-roberta-base,"+
		"openai-community/gpt2,google-t5/t5-small", "the `names` on the Hub, or the paths, of the tokenizers to compare")
	scriptFlags = flag.String("script", "", "more `flags` for the scripts in testdata, with commas between them")
)

// A line is from testdata/cases.py. One with a Name gives the tokenizer for the lines after it.
type line struct {
	Name, File                  string
	Parts                       map[string]json.RawMessage
	Whole, AsText, KeepOverflow bool
	Seconds                     float64

	Texts       []string
	Bare, Fails bool
	Decoded     []string
	Overflow    [][]int32

	IDs, Offsets, WordIDs, TypeIDs, AttentionMask, SpecialTokensMask, SequenceIDs []int32
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// withParts returns a file with other parts. Those of "model" are merged into it.
func withParts(path string, parts map[string]json.RawMessage) []byte {
	data := must(os.ReadFile(path))
	if len(parts) == 0 {
		return data
	}
	var file, model map[string]json.RawMessage
	must(0, json.Unmarshal(data, &file))
	must(0, json.Unmarshal(file["model"], &model))
	if maps.Copy(file, parts); parts["model"] != nil {
		must(0, json.Unmarshal(parts["model"], &model))
		file["model"] = must(json.Marshal(model))
	}
	return must(json.Marshal(file))
}

func (l *line) load(t testing.TB) *tokenizer.Tokenizer {
	loaded, err := tokenizer.LoadBytes(withParts(l.File, l.Parts))
	if err != nil {
		t.Fatalf("%s: %v", l.Name, err)
	}
	truncation := loaded.Truncation()
	truncation.KeepOverflow = l.KeepOverflow
	if loaded = loaded.WithTruncation(truncation); l.AsText {
		return loaded.WithSpecialTokensAsText()
	}
	if l.Whole {
		return loaded.WithTruncation(tokenizer.Truncation{}).WithPadding(tokenizer.Padding{})
	}
	return loaded
}

// inCharacters gives offsets as Python has them, and -1 for one that is inside a character.
func inCharacters(e tokenizer.Encoding, texts []string) (offsets []int32) {
	var indices [2][]int32
	for i, text := range texts {
		indices[i] = slices.Repeat([]int32{-1}, len(text)+1)
		count := int32(0)
		for at := range text + "." {
			indices[i][at] = count
			count++
		}
	}
	for i, span := range e.Offsets {
		index := indices[max(e.SequenceIDs[i], 0)]
		offsets = append(offsets, index[span.Start], index[span.End])
	}
	return offsets
}

// difference names the first field in which we differ from the reference, if any.
func (l *line) difference(t *testing.T, tok *tokenizer.Tokenizer) (field string, got, want any) {
	for i, decode := range []func([]int32) string{tok.Decode, tok.DecodeWithSpecialTokens}[:len(l.Decoded)] {
		if text := decode(l.IDs); text != l.Decoded[i] {
			return "decoding", []rune(text), []rune(l.Decoded[i])
		}
	}
	if l.Bare {
		tok = tok.WithoutSpecialTokens()
	}
	var e tokenizer.Encoding
	var err error
	switch len(l.Texts) {
	case 0:
		return "", nil, nil
	case 1:
		e, err = tok.Encode(t.Context(), l.Texts[0])
	default:
		e, err = tok.EncodePair(t.Context(), l.Texts[0], l.Texts[1])
	}
	if (err != nil) != l.Fails {
		return "failure", err, l.Fails
	}
	for _, f := range []struct {
		name      string
		got, want []int32
	}{
		{"ids", e.IDs, l.IDs}, {"offsets", inCharacters(e, l.Texts), l.Offsets}, {"words", e.WordIDs, l.WordIDs},
		{"types", e.TypeIDs, l.TypeIDs}, {"attention", e.AttentionMask, l.AttentionMask},
		{"special", e.SpecialTokensMask, l.SpecialTokensMask}, {"sequences", e.SequenceIDs, l.SequenceIDs},
	} {
		if f.want != nil && !slices.Equal(f.got, f.want) {
			return f.name, f.got, f.want
		}
	}
	if !slices.EqualFunc(e.Overflow, l.Overflow, func(got tokenizer.Encoding, want []int32) bool { return slices.Equal(got.IDs, want) }) {
		return "overflow", e.Overflow, l.Overflow
	}
	return "", nil, nil
}

func eachLine(t testing.TB, r io.Reader, visit func(*line)) {
	count := 0
	for lines := json.NewDecoder(r); lines.More(); count++ {
		var l line
		if err := lines.Decode(&l); err != nil {
			t.Fatal(err)
		}
		visit(&l)
	}
	if count < 2 {
		t.Fatal("there are no cases")
	}
}

func compare(t *testing.T, r io.Reader) {
	var header *line
	var tok *tokenizer.Tokenizer
	count, wrong := 0, map[string]int{}
	eachLine(t, r, func(l *line) {
		if l.Name != "" {
			header, tok = l, l.load(t)
			return
		}
		count++
		if field, got, want := l.difference(t, tok); field != "" {
			if wrong[header.Name]++; wrong[header.Name] <= 2 {
				t.Errorf("%s: %s of %+q:\n got %v\nwant %v", header.Name, field, l.Texts, got, want)
			}
		}
	})
	t.Logf("%d cases; those that differ: %v", count, wrong)
}

func savedCases() io.Reader {
	return must(gzip.NewReader(bytes.NewReader(must(os.ReadFile("testdata/cases.jsonl.gz")))))
}

// script starts a script in testdata, and returns its output.
func script(t testing.TB, name string, args ...string) io.Reader {
	if *python == "" {
		t.Skip("needs -python; see make conformance-tokenizer")
	}
	args = append(args, strings.FieldsFunc(*scriptFlags, func(r rune) bool { return r == ',' })...)
	cmd := exec.Command(*python, append([]string{"-B", "testdata/" + name}, args...)...)
	cmd.Stderr = os.Stderr
	out := must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		out.Close()
		if err := cmd.Wait(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	})
	return out
}

func TestResultsEqualTheReference(t *testing.T) { compare(t, savedCases()) }

func TestLiveSmallModels(t *testing.T) { compare(t, script(t, "small_models.py", "--count=100")) }

func TestLiveRealModels(t *testing.T) {
	for model := range strings.SplitSeq(*models, ",") {
		t.Run(model, func(t *testing.T) {
			t.Parallel()
			compare(t, script(t, "real_models.py", model))
		})
	}
}
