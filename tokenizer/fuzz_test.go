package tokenizer_test

import (
	"errors"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/tokenizer"
)

// A file is refused with a plain, typed error, or gives a tokenizer whose offsets slice any text.
func FuzzLoad(f *testing.F) {
	for _, file := range []string{
		`{"normalizer":{"type":"BertNormalizer"},"pre_tokenizer":{"type":"BertPreTokenizer"},"decoder":{"type":"WordPiece"},` +
			`"post_processor":{"type":"BertProcessing","cls":["",1],"sep":["",2]},"truncation":{"max_length":9},` +
			`"model":{"type":"WordPiece","unk_token":"?","vocab":{"?":0,"a":1,"##b":2}}}`,
		`{"added_tokens":[{"content":"<x>","lstrip":true,"rstrip":true},{"content":" ","normalized":true}],"decoder":{"type":"ByteLevel"},` +
			`"pre_tokenizer":{"type":"Sequence","pretokenizers":[{"type":"Split","pattern":{"Regex":"(?i:a)[^\\d-]|\\s+(?!\\S)"}},` +
			`{"type":"ByteLevel","add_prefix_space":true}]},"post_processor":{"type":"ByteLevel"},"padding":{"strategy":{"Fixed":3}},` +
			`"model":{"vocab":{"a":0,"b":1,"ab":2,"Ġ":3},"merges":["a b"]}}`,
		`{"normalizer":{"normalizers":[{"type":"NFKC"},{"pattern":{"Regex":"^|b"},"content":"é"},{"precompiled_charsmap":"CAAAAACAAQBBAQAAeAA="}]},` +
			`"pre_tokenizer":{"type":"Metaspace","replacement":"_"},"model":{"unk_id":0,"vocab":[["?",0],["_a",-1.5],["b",-2e-1]]}}`,
	} {
		f.Add([]byte(file), "Ab <x>  é中, \xff\u200bab\u0323")
	}
	f.Fuzz(func(t *testing.T, file []byte, text string) {
		tok, err := tokenizer.LoadBytes(file)
		if err != nil {
			if !errors.Is(err, tokenizer.ErrInvalid) && !errors.Is(err, tokenizer.ErrUnsupported) || printable.Text(err.Error()) != err.Error() {
				t.Errorf("untyped or unprintable error: %q", err)
			}
			return
		}
		e, err := tok.EncodePair(t.Context(), text, "ab")
		if err != nil {
			return
		}
		backwards := func(s tokenizer.Span) bool { return s.Start > s.End }
		if slices.Contains(inCharacters(e, []string{text, "ab"}), -1) || slices.ContainsFunc(e.Offsets, backwards) {
			t.Errorf("the offsets are %v", e.Offsets)
		}
		if decoded := tok.DecodeWithSpecialTokens(e.IDs); !utf8.ValidString(decoded) {
			t.Errorf("decoding gave %q", decoded)
		}
	})
}
