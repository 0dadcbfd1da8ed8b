package embedder

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/backends/native"
)

func open(t testing.TB, options ...opkit.Option) *opkit.Runtime {
	t.Helper()
	rt, err := opkit.Open(t.Context(), append(options, opkit.WithBackendFolders(), opkit.WithThreads(3))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = rt.Close() })
	return rt
}

// files copies a model from testdata, for a test to change.
func files(t testing.TB, model string) fstest.MapFS {
	t.Helper()
	source, copied := os.DirFS("testdata/"+model), fstest.MapFS{}
	err := fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			copied[name] = &fstest.MapFile{}
			copied[name].Data, err = fs.ReadFile(source, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return copied
}

func load(t *testing.T, rt *opkit.Runtime, fsys fs.FS) *Model {
	t.Helper()
	model, err := Load(t.Context(), rt, fsys)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(model.Close)
	return model
}

func near(got, want [][]float32) bool {
	return slices.EqualFunc(got, want, func(got, want []float32) bool {
		return slices.EqualFunc(got, want, func(x, y float32) bool { return math.Abs(float64(x-y)) <= 2e-5 })
	})
}

func TestEmbeddingsMatchSentenceTransformers(t *testing.T) {
	data, err := os.ReadFile("testdata/cases.jsonl")
	if err != nil || len(data) == 0 {
		t.Fatal("no cases:", err)
	}
	runtimes := map[string]*opkit.Runtime{"builtin": open(t), "native": open(t, opkit.WithBackend(native.New()))}
	for line := range strings.Lines(string(data)) {
		var c struct {
			Name, Model string
			Changes     map[string]string
			Texts       []string
			Embeddings  [][]float32
		}
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			t.Fatal(err)
		}
		fsys := files(t, c.Model)
		for name, text := range c.Changes {
			fsys[name] = &fstest.MapFile{Data: []byte(text)}
		}
		for backend, rt := range runtimes {
			t.Run(c.Name+"/"+backend, func(t *testing.T) {
				model := load(t, rt, fsys)
				got, err := model.Encode(t.Context(), c.Texts)
				if err != nil || !near(got, c.Embeddings) || model.Dim() != len(c.Embeddings[0]) {
					t.Errorf("got %v, %v, a Dim of %d\nwant %v", got, err, model.Dim(), c.Embeddings)
				}
			})
		}
	}
}

func TestCompanyDoesNotChangeAnEmbedding(t *testing.T) {
	model := load(t, open(t, opkit.WithBackend(native.New())), files(t, "bert"))
	var texts []string
	var alone [][]float32
	for i := range 60 {
		texts = append(texts, strings.Repeat(string(rune('a'+i%26))+" ", i*7%33))
		vectors, err := model.Encode(t.Context(), texts[i:])
		if err != nil {
			t.Fatal(err)
		}
		alone = append(alone, vectors...)
	}
	var callers sync.WaitGroup
	for first := range 4 {
		callers.Go(func() {
			if got, err := model.Encode(t.Context(), texts[first:]); err != nil || !near(got, alone[first:]) {
				t.Errorf("texts from %d on differ from the same texts alone; error: %v", first, err)
			}
		})
	}
	callers.Wait()
}

func TestBatchesCoverEveryTextWithLittlePadding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var texts []sequence
		for _, length := range rapid.SliceOf(rapid.IntRange(1, 2*batchTokens)).Draw(t, "lengths") {
			texts = append(texts, sequence{ids: make([]int32, length)})
		}
		batches := groupByLength(texts, batchTokens)
		for _, batch := range batches {
			longest, total := 0, 0
			for _, i := range batch {
				longest, total = max(longest, len(texts[i].ids)), total+len(texts[i].ids)
			}
			if padded := longest * len(batch); padded-total > sparePadding || padded > max(longest, batchTokens) {
				t.Fatalf("a batch pads %d tokens to %d", total, padded)
			}
		}
		all := slices.Sorted(slices.Values(slices.Concat(batches...)))
		if len(all) != len(texts) || len(slices.Compact(all)) != len(texts) {
			t.Fatalf("%d texts gave the batches %v", len(texts), batches)
		}
	})
}

func TestTheModelIsOneStretch(t *testing.T) {
	model := load(t, open(t, opkit.WithBackend(native.New())), files(t, "bert"))
	plan, err := model.Profile(t.Context(), [][]int32{model.Tokenize("the cat"), model.Tokenize("")})
	if err != nil || plan.Steps[len(plan.Steps)-1].Stretch != 1 {
		t.Errorf("got %v, %v", plan, err)
	}
}

func TestRefusals(t *testing.T) {
	rt := open(t)
	for _, c := range []struct {
		file, old, replacement string // with no old text, the whole file is replaced or removed
		want                   error
		says                   string
	}{
		{"config.json", `"bert"`, `"mpnet"`, ErrUnsupported, `model_type is "mpnet"`},
		{"config.json", `"gelu"`, `"mish"`, ErrUnsupported, "mish"},
		{"config.json", `{`, `{"position_embedding_type": "relative_key",`, ErrUnsupported, "relative_key"},
		{"config.json", `"is_decoder": false`, `"is_decoder": true`, ErrUnsupported, "is_decoder"},
		{"config.json", `heads": 3`, `heads": 5`, ErrInvalid, "5 heads"},
		{"config.json", `heads": 3`, `heads": 0`, ErrInvalid, "0 heads"},
		{"config.json", `layers": 2`, `layers": 2000000000`, ErrInvalid, "no tensor encoder.layer.2."},
		{"config.json", `"hidden_size": 24`, `"hidden_size": 3000000000000`, ErrInvalid, "[40 24]"},
		{"config.json", `"vocab_size": 63`, `"vocab_size": 60`, ErrInvalid, "63 ids"},
		{"config.json", "", "<html>", ErrInvalid, "config.json"},
		{"config.json", "", "", fs.ErrNotExist, "config.json"},
		{"modules.json", "models.Normalize", "models.LSTM", ErrUnsupported, "LSTM"},
		{"modules.json", `"path": ""`, `"path": "../other"`, ErrInvalid, "../other"},
		{"1_Pooling/config.json", "", `{"pooling_mode": "median"}`, ErrUnsupported, "median"},
		{"1_Pooling/config.json", "", `{"pooling_mode": 3}`, ErrInvalid, "pooling_mode"},
		{"1_Pooling/config.json", "", "", fs.ErrNotExist, "1_Pooling"},
		{"sentence_bert_config.json", "32", "1", ErrInvalid, "1 tokens"},
		{"tokenizer.json", `"version": "1.0"`, `"version": "2.0"`, ErrUnsupported, "2.0"},
		{"tokenizer.json", "", `{"model": {"type": "Trigram", "vocab": [["a", 0]]}}`, ErrUnsupported, "Trigram"},
		{"tokenizer_config.json", `"unk_token": "[UNK]"`, `"unk_token": "?"`, ErrInvalid, `lacks "?"`},
		{"tokenizer_config.json", `"[CLS]"`, `7`, ErrInvalid, "cls_token"},
		{"tokenizer.json", "", "", fs.ErrNotExist, "tokenizer.json"},
		{"model.safetensors", "", "version https://git-lfs.github.com/spec/v1\n", ErrInvalid, "model.safetensors"},
		{"model.safetensors", "", "", fs.ErrNotExist, "model.safetensors"},
	} {
		fsys := files(t, "bert")
		if c.old != "" {
			fsys[c.file].Data = []byte(strings.Replace(string(fsys[c.file].Data), c.old, c.replacement, 1))
		} else if fsys[c.file].Data = []byte(c.replacement); c.replacement == "" {
			delete(fsys, c.file)
		}
		if _, err := Load(t.Context(), rt, fsys); !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s with %q: got %v; want %v with %q", c.file, c.replacement, err, c.want, c.says)
		}
	}
	if held := rt.Stats().Memory.InUse; held != 0 {
		t.Errorf("the refused models hold %d bytes", held)
	}
}

func TestAVocabularyMayEndInBlankLines(t *testing.T) {
	rt, fsys := open(t), files(t, "distilbert")
	want := load(t, rt, fsys).Tokenize("the cat")
	fsys["vocab.txt"].Data = append(fsys["vocab.txt"].Data, "\n \r\n"...)
	if got := load(t, rt, fsys).Tokenize("the cat"); !slices.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}

func TestTheModelsConfigMayNameTheTokenizer(t *testing.T) {
	fsys := files(t, "distilbert")
	fsys["config.json"].Data = append([]byte(`{"tokenizer_class": "BertJapaneseTokenizer",`), fsys["config.json"].Data[1:]...)
	if _, err := Load(t.Context(), open(t), fsys); !errors.Is(err, ErrUnsupported) || !strings.Contains(err.Error(), "BertJapaneseTokenizer") {
		t.Errorf("got %v", err)
	}
}

func TestMisuse(t *testing.T) {
	rt := open(t)
	model := load(t, rt, files(t, "bert"))
	if got, err := model.Encode(t.Context(), nil); err != nil || len(got) != 0 {
		t.Errorf("no texts: got %v, %v", got, err)
	}
	for _, ids := range [][]int32{nil, {-1}, {63}, make([]int32, model.MaxTokens()+1)} {
		if _, err := model.EncodeTokens(t.Context(), [][]int32{{1}, ids}); !errors.Is(err, opkit.ErrInvalid) {
			t.Errorf("the ids %v: got %v", ids, err)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, texts := range [][]string{{"a"}, {"a", "b"}} {
		if _, err := model.Encode(ended, texts); !errors.Is(err, context.Canceled) {
			t.Errorf("%d texts, cancelled: got %v", len(texts), err)
		}
	}
	model.Close()
	if _, err := model.Encode(t.Context(), []string{"a"}); err == nil {
		t.Error("a closed model encoded a text")
	}
	if held := rt.Stats().Memory.InUse; held != 0 {
		t.Errorf("the closed model holds %d bytes", held)
	}
}
