package main

import (
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/opkit/opkit/examples/internal/modeltest"
)

func TestTextsAreThoseOfTransformers(t *testing.T) {
	t.Setenv("OPKIT_BACKEND_PATH", "")
	for prompt, want := range modeltest.ReadJSON[map[string]string](t, "testdata/texts.json") {
		for _, export := range []string{"testdata/cached", "testdata/plain"} {
			if got, err := generate(t.Context(), os.DirFS(export), os.DirFS("testdata"), prompt, 16); got != want || err != nil {
				t.Errorf("%s gives %q, %v; want %q", export, got, err, want)
			}
		}
	}
}

func TestItStopsAtAnEndToken(t *testing.T) {
	t.Setenv("OPKIT_BACKEND_PATH", "")
	words, err := os.ReadFile("testdata/tokenizer.json")
	if err != nil {
		t.Fatal(err)
	}
	whole := modeltest.ReadJSON[map[string]string](t, "testdata/texts.json")["a"]
	want, _, found := strings.Cut(whole, " ")
	for _, space := range []string{"26", "[27, 26]"} {
		files := fstest.MapFS{"tokenizer.json": {Data: words}, "generation_config.json": {Data: []byte(`{"eos_token_id": ` + space + "}")}}
		if got, err := generate(t.Context(), os.DirFS("testdata/cached"), files, "a", 16); got != want || !found || err != nil {
			t.Errorf("got %q, %v; want the first word of %q", got, err, whole)
		}
	}
}

func TestBadRequests(t *testing.T) {
	t.Setenv("OPKIT_BACKEND_PATH", "")
	export, text := os.DirFS("testdata/cached"), os.DirFS("testdata")
	for says, c := range map[string]struct {
		model, text fs.FS
		prompt      string
	}{
		"the prompt is empty": {export, text, ""},
		"limit of 32":         {export, text, strings.Repeat("a", 17)},
		"no ONNX export":      {text, text, "a"},
		"-tokenizer":          {export, export, "a"},
	} {
		if _, err := generate(t.Context(), c.model, c.text, c.prompt, 16); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v; want an error with %q", err, says)
		}
	}
}
