package embedder

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/backends/native"
	"github.com/opkit/opkit/tokenizer"
)

// A taskCase is a line of testdata/tasks.jsonl. It has one kind of result.
type taskCase struct {
	Model, File, Query string
	Changes            map[string]string
	Texts              []string
	Embeddings         [][]float32
	Scores             []float32
	Classes            [][]Class
	Spans              [][]Span
}

func taskCases(t *testing.T) (cases []taskCase) {
	data, err := os.ReadFile("testdata/tasks.jsonl")
	if err != nil || len(data) == 0 {
		t.Fatal("no cases:", err)
	}
	for line := range strings.Lines(string(data)) {
		var c taskCase
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			t.Fatal(err)
		}
		cases = append(cases, c)
	}
	return cases
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func close32(x, y float32) bool { return math.Abs(float64(x-y)) <= 2e-5 }

func sameRows[T any](got, want [][]T, same func(x, y T) bool) bool {
	return slices.EqualFunc(got, want, func(got, want []T) bool { return got != nil && slices.EqualFunc(got, want, same) })
}

func sameClass(x, y Class) bool { return x.Label == y.Label && close32(x.Score, y.Score) }

func sameSpan(x, y Span) bool {
	return x.Label == y.Label && x.Start == y.Start && x.End == y.End && close32(x.Score, y.Score)
}

func (c taskCase) check(t *testing.T, rt *opkit.Runtime, fsys fs.FS) {
	ctx, file := t.Context(), WithFile(c.File)
	switch {
	case c.Embeddings != nil:
		model := must(LoadWith(ctx, rt, fsys, file))
		defer model.Close()
		if got, err := model.Encode(ctx, c.Texts); !near(got, c.Embeddings) || model.Dim() != len(c.Embeddings[0]) {
			t.Errorf("got %v, %v, a Dim of %d\nwant %v", got, err, model.Dim(), c.Embeddings)
		}
	case c.Spans != nil:
		model := must(LoadTagger(ctx, rt, fsys, file))
		defer model.Close()
		if got, err := model.Tag(ctx, c.Texts); !sameRows(got, c.Spans, sameSpan) {
			t.Errorf("got %v, %v\nwant %v", got, err, c.Spans)
		}
	case c.Scores != nil:
		model := must(LoadClassifier(ctx, rt, fsys, file))
		defer model.Close()
		if got, err := model.Score(ctx, c.Query, c.Texts); !slices.EqualFunc(got, c.Scores, close32) {
			t.Errorf("got %v, %v\nwant %v", got, err, c.Scores)
		}
	default:
		model := must(LoadClassifier(ctx, rt, fsys, file))
		defer model.Close()
		if got, err := model.Classify(ctx, c.Texts); !sameRows(got, c.Classes, sameClass) {
			t.Errorf("got %v, %v\nwant %v", got, err, c.Classes)
		}
	}
}

func TestTasksMatchTheReference(t *testing.T) {
	runtimes := map[string]*opkit.Runtime{"builtin": open(t), "native": open(t, opkit.WithBackend(native.New()))}
	for i, c := range taskCases(t) {
		fsys := files(t, c.Model)
		for name, text := range c.Changes {
			fsys[name] = &fstest.MapFile{Data: []byte(text)}
		}
		for backend, rt := range runtimes {
			t.Run(fmt.Sprintf("%d/%s/%s/%s", i+1, c.Model, c.File, backend), func(t *testing.T) { c.check(t, rt, fsys) })
		}
	}
	if held := runtimes["builtin"].Stats().Memory.InUse; held != 0 {
		t.Errorf("the closed models hold %d bytes", held)
	}
}

func replace(t *testing.T, fsys fstest.MapFS, name, old, replacement string) {
	t.Helper()
	if !strings.Contains(string(fsys[name].Data), old) {
		t.Fatalf("%s lacks %s", name, old)
	}
	fsys[name].Data = []byte(strings.Replace(string(fsys[name].Data), old, replacement, 1))
}

func TestAnExportsClassesMayHaveAnyName(t *testing.T) {
	rt := open(t)
	for _, c := range taskCases(t) {
		if c.Model != "mpnet" && (c.Model != "bert-classifier" || c.File == "") {
			continue
		}
		fsys := files(t, c.Model)
		for name, keys := range map[string][]string{configFile: {"model_type", "architectures"}, "tokenizer_config.json": {"tokenizer_class"}} {
			var settings map[string]any
			if err := json.Unmarshal(fsys[name].Data, &settings); err != nil {
				t.Fatal(err)
			}
			for _, key := range keys {
				if settings[key] = "Novel"; key == "architectures" {
					settings[key] = []string{"NovelNetwork"}
				}
			}
			delete(settings, "model_max_length")
			fsys[name].Data = must(json.Marshal(settings))
		}
		c.File = ""
		c.check(t, rt, fsys)
	}
}

func TestAnExportNeedsOnlyATokenizer(t *testing.T) {
	rt, whole := open(t), files(t, "exports")
	bare := fstest.MapFS{"model.onnx": whole["model.onnx"], "tokenizer.json": whole["tokenizer.json"]}
	texts := []string{"the cat sleeps", "dog"}
	if got, err := load(t, rt, bare).Encode(t.Context(), texts); !near(got, must(load(t, rt, whole).Encode(t.Context(), texts))) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAnExportAloneNeedsNoSettingsOfTheArchitecture(t *testing.T) {
	rt, fsys := open(t), files(t, "exports")
	texts := []string{"the cat sleeps", "dog"}
	want := must(load(t, rt, fsys).Encode(t.Context(), texts))
	fsys[configFile].Data = []byte(`{"model_type": "bert"}`)
	if _, err := Load(t.Context(), rt, fsys); !errors.Is(err, ErrInvalid) {
		t.Errorf("with safetensors: got %v", err)
	}
	delete(fsys, "model.safetensors")
	if got, err := load(t, rt, fsys).Encode(t.Context(), texts); !near(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

// bareExport is an export with its tokenizer.json, in which some fields are replaced.
func bareExport(t *testing.T, fields string) fstest.MapFS {
	whole := files(t, "exports")
	var description map[string]json.RawMessage
	if err := errors.Join(json.Unmarshal(whole["tokenizer.json"].Data, &description), json.Unmarshal([]byte(fields), &description)); err != nil {
		t.Fatal(err)
	}
	return fstest.MapFS{"model.onnx": whole["model.onnx"], "tokenizer.json": {Data: must(json.Marshal(description))}}
}

func TestTheTokenizersTruncationIsTheLimitOfLastResort(t *testing.T) {
	rt := open(t)
	fsys := bareExport(t, `{"truncation": {"max_length": 12, "strategy": "LongestFirst", "stride": 0}}`)
	model := load(t, rt, fsys)
	if _, err := model.Encode(t.Context(), []string{strings.Repeat("cat ", 600)}); err != nil || model.MaxTokens() != 12 {
		t.Errorf("got %v, and a limit of %d; want 12", err, model.MaxTokens())
	}
	fsys[configFile] = &fstest.MapFile{Data: []byte(`{"max_position_embeddings": 20}`)}
	if got := load(t, rt, fsys).MaxTokens(); got != 20 {
		t.Errorf("with a config.json: got a limit of %d; want 20", got)
	}
}

func TestATokenizerOfNoClassKeepsItsCase(t *testing.T) {
	fsys := bareExport(t, `{"normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "lowercase": false}}`)
	fsys["tokenizer_config.json"] = &fstest.MapFile{Data: []byte(`{"model_max_length": 32}`)}
	if model := load(t, open(t), fsys); slices.Equal(model.Tokenize("Cat"), model.Tokenize("cat")) {
		t.Errorf("Cat and cat are both %v", model.Tokenize("cat"))
	}
}

// Some exporters call any first output logits.
func TestHiddenStatesMayBeCalledLogits(t *testing.T) {
	rt, fsys := open(t), bareExport(t, `{}`)
	texts := []string{"the cat sleeps", "dog"}
	want := must(load(t, rt, fsys).Encode(t.Context(), texts))
	// The name's field keeps its size, with an unknown field after the shorter name.
	fsys["model.onnx"].Data = []byte(strings.NewReplacer(
		"\x0a\x11last_hidden_state", "\x0a\x06logits\xa2\x06\x08--------",
		"\x12\x11last_hidden_state", "\x12\x06logits\xa2\x06\x08--------",
	).Replace(string(fsys["model.onnx"].Data)))
	if _, err := Load(t.Context(), rt, fsys); !errors.Is(err, ErrUnsupported) {
		t.Errorf("with no stated width: got %v", err)
	}
	for _, key := range []string{"hidden_size", "dim", "d_model"} {
		fsys[configFile] = &fstest.MapFile{Data: fmt.Appendf(nil, `{%q: %d}`, key, len(want[0]))}
		if got, err := load(t, rt, fsys).Encode(t.Context(), texts); !near(got, want) {
			t.Errorf("%s: got %v, %v; want %v", key, got, err, want)
		}
	}
}

// watched notes which files of weights are found.
type watched struct {
	files  fs.FS
	opened []string
}

func (w *watched) Open(name string) (fs.File, error) {
	file, err := w.files.Open(name)
	if err == nil && (strings.HasSuffix(name, ".safetensors") || strings.Contains(name, ".onnx")) && !slices.Contains(w.opened, name) {
		w.opened = append(w.opened, name)
	}
	return file, err
}

// Opening a file may download it.
func TestOnlyTheChosenWeightsAreOpened(t *testing.T) {
	rt := open(t)
	for _, c := range []struct{ model, file, old, replacement, remove, want string }{
		{model: "exports", want: "model.safetensors"},
		{model: "exports", file: "./quantized.onnx", want: "quantized.onnx"},
		{model: "exports", remove: "model.safetensors", want: "model.onnx"},
		{model: "exports", old: `"gelu"`, replacement: `"mish"`, want: "model.onnx"},
		{model: "mpnet", want: "onnx/model.onnx onnx/model.onnx_data"},
	} {
		fsys := files(t, c.model)
		replace(t, fsys, configFile, c.old, c.replacement)
		delete(fsys, c.remove)
		w := &watched{files: fsys}
		must(LoadWith(t.Context(), rt, w, WithFile(c.file))).Close()
		if got := strings.Join(w.opened, " "); got != c.want {
			t.Errorf("%+v: it opened %s", c, got)
		}
	}
	w := &watched{files: files(t, "exports")}
	if _, err := LoadTagger(t.Context(), rt, w); !errors.Is(err, ErrUnsupported) || w.opened != nil {
		t.Errorf("a model with no head: got %v after opening %v", err, w.opened)
	}
}

func TestTextsShareABatchOnlyWhereThatIsHarmless(t *testing.T) {
	rt := open(t, opkit.WithBackend(native.New()))
	for file, want := range map[string]int{"model.onnx": batchTokens, "pooled.onnx": batchTokens, "fixed.onnx": 2, "quantized.onnx": 1, "unmasked.onnx": 1} {
		model := must(LoadWith(t.Context(), rt, files(t, "exports"), WithFile(file)))
		if got := model.engine.queue.mostRows; got != want {
			t.Errorf("%s: got batches of %d; want %d", file, got, want)
		}
		model.Close()
	}
}

func TestRefusalsOfTasks(t *testing.T) {
	rt := open(t)
	const identity = "torch.nn.modules.linear.Identity"
	for _, c := range []struct {
		model, file              string
		task                     task
		edited, old, replacement string
		want                     error
		says                     string
	}{
		{"bert", "", classification, "", "", "", ErrUnsupported, `"BertModel", which has no head to score or classify`},
		{"bert-tagger", "", classification, "", "", "", ErrUnsupported, "BertForTokenClassification"},
		{"bert-classifier", "", tagging, "", "", "", ErrUnsupported, "no head to tag"},
		{"bert-classifier", "onnx/model.onnx", tagging, "", "", "", ErrUnsupported, "no head to tag"},
		{"bert-classifier", "onnx/model.onnx", embedding, "", "", "", ErrUnsupported, "a head's logits"},
		{"bert-tagger", "model.onnx", embedding, "", "", "", ErrUnsupported, "a head's logits"},
		{"exports", "model.onnx", tagging, "", "", "", ErrUnsupported, "no head to tag"},
		{"exports", "narrow.onnx", tagging, "", "", "", ErrUnsupported, "no head to tag"},
		{"bert", "", tagging, configFile, "BertModel", "BertForTokenClassification", ErrUnsupported, "lack classifier.weight"},
		{"roberta-tagger", "", tagging, configFile, "RobertaFor", "CrfFor", ErrUnsupported, "CrfForTokenClassification"},
		{"roberta-tagger", "", tagging, configFile, `"4":`, `"5":`, ErrInvalid, "none for the id 4"},
		{"roberta-tagger", "", tagging, configFile, `"4":`, `"5": "X", "4":`, ErrInvalid, "6 labels"},
		{"exports", "absent.onnx", embedding, "", "", "", fs.ErrNotExist, "absent.onnx"},
		{"exports", "../model.onnx", embedding, "", "", "", opkit.ErrInvalid, "within the model's folder"},
		{"exports", "pytorch_model.bin", embedding, "", "", "", opkit.ErrInvalid, "pytorch_model.bin"},
		{"mpnet", "model.safetensors", embedding, "", "", "", ErrUnsupported, "mpnet"},
		{"dense", "", embedding, "5_Dense/config.json", identity, "torch.nn.Mish", ErrUnsupported, "Mish"},
		{"dense", "", embedding, "5_Dense/config.json", `"sentence_embedding"`, `"token_embeddings"`, ErrUnsupported, "token_embeddings"},
		{"dense", "", embedding, "5_Dense/config.json", `"out_features": 4`, `"out_features": 5`, ErrInvalid, "5_Dense/model.safetensors"},
		{"dense", "", embedding, "1_Pooling/config.json", `"cls"`, `["cls", "max"]`, ErrInvalid, "in_features is 8"},
	} {
		fsys := files(t, c.model)
		if c.edited != "" {
			replace(t, fsys, c.edited, c.old, c.replacement)
		}
		if _, err := loadEngine(t.Context(), rt, fsys, c.task, []Option{WithFile(c.file)}); !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	fsys := files(t, "exports")
	fsys["model.onnx"].Data = []byte(strings.ReplaceAll(string(fsys["model.onnx"].Data), "attention_mask", "pixel_values_2"))
	if _, err := LoadWith(t.Context(), rt, fsys, WithFile("model.onnx")); !errors.Is(err, ErrUnsupported) || !strings.Contains(err.Error(), "pixel_values_2") {
		t.Errorf("an unknown input: got %v", err)
	}
	if held := rt.Stats().Memory.InUse; held != 0 {
		t.Errorf("the refused models hold %d bytes", held)
	}
	model := must(LoadClassifier(t.Context(), rt, files(t, "roberta-classifier")))
	defer model.Close()
	if _, err := model.Score(t.Context(), "cat", []string{"dog"}); !errors.Is(err, ErrUnsupported) || !strings.Contains(err.Error(), "3 labels") {
		t.Errorf("Score with three labels: got %v", err)
	}
}

func TestALongTextIsTaggedToItsEnd(t *testing.T) {
	fsys := files(t, "bert-tagger")
	for id, label := range []string{"O", "B-PER", "I-PER", "I-LOC", "DATE"} { // so that each token is a span
		replace(t, fsys, configFile, fmt.Sprintf(`"%d": %q`, id, label), fmt.Sprintf(`"%d": "B-%[1]d"`, id))
	}
	model := must(LoadTagger(t.Context(), open(t), fsys))
	defer model.Close()
	var words []string
	for count := 1; count <= 100; count++ {
		words = append(words, []string{"cat", "東", "dog", "é", "the"}[count*count%7%5])
		text := strings.Join(words, " ")
		spans := must(model.Tag(t.Context(), []string{text}))[0]
		if !slices.EqualFunc(spans, words, func(s Span, word string) bool { return text[s.Start:s.End] == word }) {
			t.Fatalf("%q: got %v", text, spans)
		}
	}
	// The model reads 30 words, so windows overlap by 7. The second has words 23 to 52, and owns 26 to 48.
	all := must(model.Tag(t.Context(), []string{strings.Join(words, " "), strings.Join(words[23:53], " ")}))
	if got, want := all[0][26:49], all[1][3:26]; !slices.EqualFunc(got, want, func(x, y Span) bool { return x.Label == y.Label && close32(x.Score, y.Score) }) {
		t.Errorf("got %v; want the labels and scores of %v", got, want)
	}
}

func TestGroupingFollowsTheSimpleStrategy(t *testing.T) {
	for labels, want := range map[string]string{
		"O O":                   "[]",
		"B-PER I-PER B-PER O":   "[{PER 1 0 2} {PER 1 2 3}]",
		"I-PER PER I-LOC O LOC": "[{PER 1 0 2} {LOC 1 2 3} {LOC 1 4 5}]",
		"B-A-B I-A-B E-A-B S-X": "[{A-B 1 0 2} {A-B 1 2 3} {X 1 3 4}]",
	} {
		var tokens []Span
		for i, label := range strings.Fields(labels) {
			tokens = append(tokens, Span{label, 1, i, i + 1})
		}
		if got := fmt.Sprint(groupTokens(tokens)); got != want {
			t.Errorf("%s: got %s; want %s", labels, got, want)
		}
	}
}

func TestPickledDenseWeightsAreRefusedWithARemedy(t *testing.T) {
	rt, fsys := open(t), files(t, "dense")
	delete(fsys, "4_Dense/model.safetensors")
	if _, err := Load(t.Context(), rt, fsys); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("with no weights: got %v", err)
	}
	fsys["4_Dense/pytorch_model.bin"] = &fstest.MapFile{Data: []byte("PK")}
	_, err := Load(t.Context(), rt, fsys)
	if !errors.Is(err, ErrUnsupported) || !strings.Contains(err.Error(), "4_Dense/pytorch_model.bin") || !strings.Contains(err.Error(), "safe_serialization") {
		t.Errorf("got %v", err)
	}
}

func TestARerankersLogitsMayHaveOneDim(t *testing.T) {
	rt, fsys := open(t), files(t, "bert-classifier")
	for _, c := range taskCases(t) {
		if c.Model == "bert-classifier" && c.File != "" {
			c.File = "squeezed.onnx"
			c.check(t, rt, fsys)
		}
	}
	model := must(LoadClassifier(t.Context(), rt, fsys, WithFile("squeezed.onnx")))
	defer model.Close()
	if got := model.engine.queue.mostRows; got != batchTokens {
		t.Errorf("got batches of %d; want %d", got, batchTokens)
	}
	if _, err := LoadWith(t.Context(), rt, fsys, WithFile("squeezed.onnx")); !errors.Is(err, ErrUnsupported) {
		t.Errorf("for embeddings: got %v", err)
	}
}

func TestAnExportFollowsItsTokenizerFileWhateverTheClass(t *testing.T) {
	const (
		text    = "The Cat, a café 東京 sleeps [MASK]"
		cased   = `{"normalizer": {"type": "BertNormalizer", "lowercase": false}}`
		lower   = `{"normalizer": {"type": "Lowercase"}}`
		nfc     = `{"normalizer": {"type": "NFC"}}`
		noEnds  = `{"added_tokens": [], "post_processor": null, `
		letters = `"vocab": {"<unk>": 0, "a": 1, "t": 2, "at": 3, "c": 4}`
		bpe     = noEnds + `"model": {"type": "BPE", "unk_token": "<unk>", "merges": ["a t"], ` + letters + `}}`
		unigram = noEnds + `"model": {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0], ["a", -1], ["cat", -2]]}}`
		pieces  = noEnds + `"model": {"type": "WordPiece", "unk_token": "<unk>", ` + letters + `}}`
	)
	rt := open(t)
	for _, c := range []struct{ saved, stated, want string }{
		{saved: cased},
		{saved: nfc},
		{saved: bpe},
		{saved: unigram},
		{saved: pieces},
		{saved: `{"pre_tokenizer": {"type": "WhitespaceSplit"}}`},
		{saved: `{"normalizer": {"type": "BertNormalizer", "strip_accents": false, "handle_chinese_chars": false}}`},
		{cased, `"do_lower_case": true,`, `{}`},
		{`{}`, `"do_lower_case": false,`, cased},
		{nfc, `"do_lower_case": true,`, lower},
		{lower, `"do_lower_case": false,`, nfc},
		{pieces, `"unk_token": "[UNK]",`, strings.Replace(pieces, `[]`, `[{"content": "[UNK]"}]`, 1)},
	} {
		reference := must(tokenizer.Load(bareExport(t, cmp.Or(c.want, c.saved)), "tokenizer.json"))
		want := must(reference.Encode(t.Context(), text)).IDs
		for _, class := range []string{"", "BertTokenizer", "MPNetTokenizer", "RobertaTokenizer", "XLMRobertaTokenizer"} {
			if c.stated != "" && class != "BertTokenizer" {
				continue
			}
			fsys := bareExport(t, c.saved)
			fsys[configFile] = files(t, "exports")[configFile]
			fsys["tokenizer_config.json"] = &fstest.MapFile{Data: fmt.Appendf(nil, `{%s "tokenizer_class": %q}`, c.stated, class)}
			for _, file := range []string{"", "model.onnx"} {
				model, err := LoadWith(t.Context(), rt, fsys, WithFile(file))
				if got := model.Tokenize(text); !slices.Equal(got, want) {
					t.Errorf("%+v, class %q, file %q: got %v, %v; want %v", c, class, file, got, err, want)
				}
				model.Close()
			}
		}
	}

	fsys := files(t, "exports")
	fsys["tokenizer.json"] = bareExport(t, cased)["tokenizer.json"]
	replace(t, fsys, "tokenizer_config.json", `"do_lower_case": true,`, "")
	if model := load(t, rt, fsys); !slices.Equal(model.Tokenize("Cat"), model.Tokenize("cat")) {
		t.Errorf("with safetensors, Cat is %v; want it in lower case, as in transformers", model.Tokenize("Cat"))
	}
}

func TestAnExportsPositionsAreFoundIfNoFileStatesThem(t *testing.T) {
	rt, texts := open(t), []string{strings.Repeat("the cat ", 300), "dog"}
	for _, c := range []struct{ model, file string }{{"exports", "model.onnx"}, {"exports", "narrow.onnx"}, {"mpnet", "onnx/model.onnx"}} {
		fsys := files(t, c.model)
		whole := must(LoadWith(t.Context(), rt, fsys, WithFile(c.file)))
		want := must(whole.Encode(t.Context(), texts))
		whole.Close()
		delete(fsys, configFile)
		delete(fsys, "tokenizer_config.json")
		bare, err := LoadWith(t.Context(), rt, fsys, WithFile(c.file))
		if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		if got, err := bare.Encode(t.Context(), texts); !near(got, want) || bare.MaxTokens() != 32 {
			t.Errorf("%+v: got %v, %v, and a limit of %d; want %v and 32", c, got, err, bare.MaxTokens(), want)
		}
		bare.Close()
	}
}
