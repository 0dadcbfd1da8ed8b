package embedder

import (
	"errors"
	"io/fs"
	"maps"
	"testing"
	"testing/fstest"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/printable"
)

// With any one of its settings files replaced, a model is refused with a plain, typed error, or else works.
func FuzzSettings(f *testing.F) {
	rt, model := open(f, opkit.WithMemoryBudget(64<<20)), files(f, "bert")
	model[promptsFile] = &fstest.MapFile{Data: []byte(`{"prompts":{"q":"a "},"default_prompt_name":"q"}`)}
	names := []string{configFile, modulesFile, promptsFile, "1_Pooling/config.json", "sentence_bert_config.json", "tokenizer_config.json"}
	for i, name := range names {
		f.Add(uint8(i), model[name].Data)
	}
	f.Add(uint8(0), []byte(`{"model_type":"bert","vocab_size":1e3,"layer_norm_eps":-1}`))
	f.Add(uint8(1), []byte(`[{"type":"Transformer","path":"\u001b"},{"type":"Pooling","path":"\u001b"}]`))
	f.Add(uint8(3), []byte(`{"pooling_mode":["cls","max"]}`))
	f.Fuzz(func(t *testing.T, which uint8, content []byte) {
		changed := maps.Clone(model)
		changed[names[int(which)%len(names)]] = &fstest.MapFile{Data: content}
		m, err := Load(t.Context(), rt, changed)
		if err != nil {
			_, unreadable := errors.AsType[*fs.PathError](err)
			if !errors.Is(err, ErrInvalid) && !errors.Is(err, ErrUnsupported) && !unreadable || printable.Text(err.Error()) != err.Error() {
				t.Errorf("untyped or unprintable error: %q", err)
			}
			return
		}
		defer m.Close()
		if vectors, err := m.Encode(t.Context(), []string{"a cat", ""}); err != nil || len(vectors[0]) != m.Dim() || len(vectors[1]) != m.Dim() {
			t.Errorf("got %v, %v; want vectors of %d", vectors, err, m.Dim())
		}
	})
}
