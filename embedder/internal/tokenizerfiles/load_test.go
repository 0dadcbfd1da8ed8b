package tokenizerfiles

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/tokenizer"
)

var corpus = flag.String("corpus", "", "a `folder` that testdata/make_cases.py wrote")

// limit is the one that the cases were made with.
const limit = 48

func load(t *testing.T, folder string) *Tokenizer {
	t.Helper()
	tokenizer, err := Load(os.DirFS(folder), Options{ModelType: "bert"})
	if err != nil {
		t.Fatal(err)
	}
	return tokenizer
}

func limited(t *Tokenizer, limit int) *tokenizer.Tokenizer {
	return t.WithTruncation(tokenizer.Truncation{MaxLength: limit, Side: t.Truncation().Side})
}

func encode(t *Tokenizer, text string, limit int) []int32 {
	encoding, _ := limited(t, limit).Encode(context.Background(), text)
	return encoding.IDs
}

func checkCases(t *testing.T, folder string) {
	tokenizer := load(t, folder)
	file, err := os.Open(filepath.Join(folder, "cases.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	count, wrong := 0, 0
	for cases := json.NewDecoder(file); cases.More(); count++ {
		var c struct {
			Text string
			IDs  []int32
		}
		if err := cases.Decode(&c); err != nil {
			t.Fatal(err)
		}
		if got := encode(tokenizer, c.Text, limit); !slices.Equal(got, c.IDs) {
			if wrong++; wrong <= 10 {
				t.Errorf("%+q:\n got %v\nwant %v", c.Text, got, c.IDs)
			}
		}
	}
	if t.Logf("%d of %d texts differ", wrong, count); count == 0 {
		t.Error("there are no cases")
	}
}

func TestIDsEqualTheReference(t *testing.T) {
	for _, name := range []string{"uncased", "cased"} {
		t.Run(name, func(t *testing.T) { checkCases(t, filepath.Join("testdata", name)) })
	}
}

func TestCorpus(t *testing.T) {
	if *corpus == "" {
		t.Skip("needs -corpus; see testdata/make_cases.py")
	}
	checkCases(t, *corpus)
}

func TestAnyBytesAreCutToTheLimit(t *testing.T) {
	tokenizer := load(t, "testdata/uncased")
	rapid.Check(t, func(t *rapid.T) {
		text, limit := string(rapid.SliceOf(rapid.Byte()).Draw(t, "text")), rapid.IntRange(2, 12).Draw(t, "limit")
		whole := encode(tokenizer, text, 1<<20)
		want := append(slices.Clone(whole[:min(len(whole), limit)-1]), whole[len(whole)-1])
		if got := encode(tokenizer, text, limit); !slices.Equal(got, want) {
			t.Fatalf("got %v; want %v", got, want)
		}
	})
}

func TestSettingsGovernAPlainVocabulary(t *testing.T) {
	const vocabulary = "\uFEFF[UNK]\r\n[CLS]\r\n[SEP]\r\ne\r\né\r\nE\r\nÉ\r\n"
	for _, c := range []struct {
		settings string
		lower    bool
		want     int32
	}{
		{`{}`, false, 3},
		{`{"strip_accents": false}`, false, 4},
		{`{"do_lower_case": false, "strip_accents": true}`, false, 5},
		{`{"do_lower_case": false, "strip_accents": null}`, false, 6},
		{`{"do_lower_case": false}`, true, 4},
	} {
		tokenizer, err := Load(fstest.MapFS{
			vocabularyFile: {Data: []byte(vocabulary)},
			settingsFile:   {Data: []byte(c.settings)},
			addedFile:      {Data: []byte(`{"x-y": 7}`)},
		}, Options{ModelType: "bert", Lowercase: c.lower})
		if err != nil {
			t.Fatal(err)
		}
		if got, want := encode(tokenizer, "É[SEP]x-y", limit), []int32{1, c.want, 2, 7, 2}; !slices.Equal(got, want) {
			t.Errorf("%s, lower %v: got %v; want %v", c.settings, c.lower, got, want)
		}
	}
}

func TestLinesMayEndInCR(t *testing.T) {
	tokenizer, err := Load(fstest.MapFS{vocabularyFile: {Data: []byte("[UNK]\r[CLS]\r[SEP]\ra\r")}}, Options{})
	if err != nil || !slices.Equal(encode(tokenizer, "a", limit), []int32{1, 3, 2}) {
		t.Errorf("got %+v, %v", tokenizer, err)
	}
}

// A countdown ends when it has been asked some number of times, which Encode does several times for each start of a text that it tries.
type countdown struct {
	context.Context
	left int
}

func (c *countdown) Err() error {
	if c.left--; c.left < 0 {
		return context.DeadlineExceeded
	}
	return nil
}

func TestLongTextsAreReadOnlyAsFarAsNeededAndAllowed(t *testing.T) {
	tokenizer := load(t, "testdata/uncased")
	for unit, want := range map[string]error{
		"Été à Zürich ": nil, "東京": nil, "!": nil,
		// These give too few tokens to stop at.
		"a": context.DeadlineExceeded, " ": context.DeadlineExceeded, "\u0301": context.DeadlineExceeded, "\x80": context.DeadlineExceeded,
	} {
		encoding, err := limited(tokenizer, limit).Encode(&countdown{t.Context(), 10}, strings.Repeat(unit, 100<<10))
		if !errors.Is(err, want) || err == nil && len(encoding.IDs) != limit {
			t.Errorf("%q: got %d ids, %v; want %v", unit, len(encoding.IDs), err, want)
		}
	}
}

func TestFoldersGiveTheIDsOfTransformers(t *testing.T) {
	var cases struct {
		Texts   []string
		Folders map[string]struct {
			Files map[string]string
			IDs   [][]int32
			Short []int32
			Pad   int32
		}
	}
	if err := modelfile.ReadJSON(os.DirFS("testdata"), "folders.json", &cases); err != nil || len(cases.Folders) == 0 {
		t.Fatal("no folders: ", err)
	}
	for name, folder := range cases.Folders {
		t.Run(name, func(t *testing.T) {
			files := fstest.MapFS{}
			for name, text := range folder.Files {
				files[name] = &fstest.MapFile{Data: []byte(text)}
			}
			model := struct {
				Type string `json:"model_type"`
			}{"bert"} // as in make_folders.py
			if err := modelfile.ReadOptionalJSON(files, "config.json", &model); err != nil {
				t.Fatal(err)
			}
			tokenizer, err := Load(files, Options{ModelType: model.Type})
			if err != nil {
				t.Fatal(err)
			}
			if got := encode(tokenizer, cases.Texts[0], 4); !slices.Equal(got, folder.Short) || tokenizer.PadID != folder.Pad {
				t.Errorf("got %v and the padding id %d; want %v and %d", got, tokenizer.PadID, folder.Short, folder.Pad)
			}
			for i, text := range cases.Texts {
				if got := encode(tokenizer, text, 1<<20); !slices.Equal(got, folder.IDs[i]) {
					t.Errorf("%q:\n got %v\nwant %v", text, got, folder.IDs[i])
				}
			}
		})
	}
}
