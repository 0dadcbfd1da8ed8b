package tokenizerfiles

import (
	"errors"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/internal/format/printable"
)

// Files are refused with a plain, typed error, or give a tokenizer that encodes any text.
func FuzzLoad(f *testing.F) {
	const text = "Ab <x> é中[MASK], \xff\u200bba"
	f.Add(false, []byte("[UNK]\n[CLS]\r\n[SEP]\na\n##b"), []byte(`{"<x>":5,"do_lower_case":0}`),
		[]byte(`{"do_lower_case":false,"mask_token":{"content":"<m>"},"extra_special_tokens":["ab"]}`), text)
	f.Add(true, []byte(`{"added_tokens":[{"id":5,"content":"<x>","normalized":true}],"normalizer":{"type":"BertNormalizer"},`+
		`"pre_tokenizer":{"type":"BertPreTokenizer"},"post_processor":{"type":"BertProcessing","cls":["c",1],"sep":["s",2]},`+
		`"model":{"continuing_subword_prefix":"#","vocab":{"[UNK]":0,"c":1,"s":2,"a":3,"#b":4}}}`), []byte(nil), []byte(`{"model_max_length":9}`), text)
	f.Fuzz(func(t *testing.T, isJSON bool, vocabulary, added, settings []byte, text string) {
		name := map[bool]string{false: vocabularyFile, true: tokenizerFile}[isJSON]
		tokenizer, err := Load(fstest.MapFS{name: {Data: vocabulary}, addedFile: {Data: added}, settingsFile: {Data: settings}}, Options{ModelType: "bert"})
		if err != nil {
			if !errors.Is(err, modelfile.ErrInvalid) && !errors.Is(err, modelfile.ErrUnsupported) || printable.Text(err.Error()) != err.Error() {
				t.Errorf("untyped or unprintable error: %q", err)
			}
			return
		}
		all, few := encode(tokenizer, text, 1<<20), encode(tokenizer, text, 4)
		ends := encode(tokenizer, "", 4)
		if len(ends) != 2 || len(few) < 2 || all == nil || all[0] != ends[0] || all[len(all)-1] != ends[1] || tokenizer.Truncation().Side != 0 {
			return // it does not frame and cut a text as BERT does
		}
		if slices.Min(all) < 0 || int(slices.Max(ends)) >= tokenizer.Listed {
			t.Errorf("got %v from %d ids", all, tokenizer.Listed)
		}
		if want := append(slices.Clone(all[:min(len(all), 4)-1]), all[len(all)-1]); !slices.Equal(few, want) {
			t.Errorf("%v was cut to %v", all, few)
		}
	})
}
