package wordpiece

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"
)

var corpus = flag.String("corpus", "", "a `folder` that testdata/make_cases.py wrote")

// limit is the one that the cases were made with.
const limit = 48

func load(t *testing.T, folder string) *Tokenizer {
	t.Helper()
	tokenizer, _, err := Load(os.DirFS(folder), false)
	if err != nil {
		t.Fatal(err)
	}
	return tokenizer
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
		if got := tokenizer.Encode(c.Text, limit); !slices.Equal(got, c.IDs) {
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
		whole := tokenizer.Encode(text, 1<<20)
		want := append(slices.Clone(whole[:min(len(whole), limit)-1]), tokenizer.last)
		if got := tokenizer.Encode(text, limit); !slices.Equal(got, want) {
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
		tokenizer, _, err := Load(fstest.MapFS{
			vocabularyFile:      {Data: []byte(vocabulary)},
			settingsFile:        {Data: []byte(c.settings)},
			"added_tokens.json": {Data: []byte(`{"x-y": 7}`)},
		}, c.lower)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := tokenizer.Encode("É[SEP]x-y", limit), []int32{1, c.want, 2, 7, 2}; !slices.Equal(got, want) {
			t.Errorf("%s, lower %v: got %v; want %v", c.settings, c.lower, got, want)
		}
	}
}
