package tokenizer_test

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/opkit/opkit/tokenizer"
)

var smallModels = []string{"wordpiece", "bytelevel", "bpe", "affixes", "unigram", "wordlevel"}

func small(name string) *tokenizer.Tokenizer {
	return must(tokenizer.LoadFile("testdata/" + name + ".json"))
}

func changed(name, parts string) (*tokenizer.Tokenizer, error) {
	var fields map[string]json.RawMessage
	must(0, json.Unmarshal([]byte("{"+parts+"}"), &fields))
	return tokenizer.LoadBytes(withParts("testdata/"+name+".json", fields))
}

func TestComponentsAreRefusedByName(t *testing.T) {
	split := func(expression string) string {
		return `"pre_tokenizer": {"type": "Split", "pattern": {"Regex": ` + string(must(json.Marshal(expression))) + `}}`
	}
	for want, cases := range map[error][][2]string{
		tokenizer.ErrUnsupported: {
			{`"normalizer": {"type": "Sequence", "normalizers": [{"type": "Soundex"}]}`, `normalizer: "Soundex"`},
			{`"pre_tokenizer": {"type": "UnicodeScripts"}`, `pre_tokenizer: "UnicodeScripts"`},
			{`"post_processor": {"type": "Other"}`, `post_processor: "Other"`},
			{`"decoder": {"type": "A\u001b"}`, `decoder: "A\x1b"`},
			{`"model": {"type": "Trigram"}`, `model: "Trigram"`},
			{`"model": {"dropout": 0.1}`, "dropout"},
			{`"version": "2.0"`, `version "2.0"`},
			{split(`(?<=a)b`), "lookbehind"},
			{split(`a(?=bc)`), "lookahead"},
			{split(`(a(?!b))c`), "lookahead"},
			{split(`a++`), "possessive"},
			{split(`\bthe`), `the escape at "\bthe"`},
			{split(`\p{Ogham}`), "Ogham"},
			{split(`[[:alpha:]]`), "POSIX"},
		},
		tokenizer.ErrInvalid: {
			{`"normalizer": {}`, `no "type"`},
			{`"normalizer": {"type": "Precompiled", "precompiled_charsmap": "////AA=="}`, "damaged"},
			{`"normalizer": ` + strings.Repeat(`{"type": "Sequence", "normalizers": [`, 20) + strings.Repeat("]}", 20), "16 deep"},
			{`"pre_tokenizer": {"type": "Metaspace", "replacement": "ab"}`, "not one character"},
			{`"pre_tokenizer": {"type": "Punctuation", "behavior": "Odd"}`, `behavior is "Odd"`},
			{`"post_processor": {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "<q>"}}]}`, `lacks "<q>"`},
			{`"model": {"merges": ["a b c"]}`, "merge 1"},
			{`"model": {"merges": [["q", "q"]]}`, `"qq"`},
			{`"model": {"vocab": {"a": -1}}`, "the id -1"},
			{`"model": {"type": "Unigram", "vocab": [["a", 0]], "unk_id": 1}`, "unk_id is 1"},
			{`"padding": {"strategy": {"Fixed": 2000000}}`, "1048576"},
			{`"truncation": {"max_length": 5, "strategy": "Middle"}`, "Middle"},
			{split(`(a`), "parentheses"},
		},
	} {
		for _, c := range cases {
			if _, err := changed("bytelevel", c[0]); !errors.Is(err, want) || !strings.Contains(err.Error(), c[1]) {
				t.Errorf("%s: got %v; want %v with %s", c[0], err, want, c[1])
			}
		}
	}
}

func TestOtherFilesAreExplained(t *testing.T) {
	for data, says := range map[string]string{
		"": "not a tokenizer.json", `{"model_max_length": 5}`: `no "model"`, "\xFF\xFE{\x00": "UTF-16",
		"version https://git-lfs.github.com/spec/v1\n": "Git LFS",
	} {
		if _, err := tokenizer.LoadBytes([]byte(data)); !errors.Is(err, tokenizer.ErrInvalid) || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: got %v; want %q", data, err, says)
		}
	}
	if _, err := tokenizer.Load(os.DirFS("testdata"), "none.json"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	if _, err := tokenizer.LoadFile("testdata/"); err == nil || !strings.Contains(err.Error(), "folder") {
		t.Errorf("a folder gave %v", err)
	}
	if _, err := tokenizer.LoadBytes(append([]byte("\uFEFF"), must(os.ReadFile("testdata/bpe.json"))...)); err != nil {
		t.Errorf("a byte order mark gave %v", err)
	}
}

func TestSettingsThatCannotBeMetAreErrors(t *testing.T) {
	tok := small("wordpiece")
	for says, bad := range map[string]*tokenizer.Tokenizer{
		"special tokens alone are 3": tok.WithTruncation(tokenizer.Truncation{MaxLength: 2}),
		"no room":                    tok.WithTruncation(tokenizer.Truncation{MaxLength: 5, Strategy: tokenizer.OnlySecond}),
		"Stride is 2":                tok.WithTruncation(tokenizer.Truncation{MaxLength: 7, Stride: 2, KeepOverflow: true}),
		"the truncation":             tok.WithTruncation(tokenizer.Truncation{MaxLength: -1}),
		"the padding":                tok.WithPadding(tokenizer.Padding{Side: 2}),
		"from Load":                  {},
	} {
		if _, err := bad.EncodePair(t.Context(), "the cat sat", "on the mat"); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v; want %q", err, says)
		}
	}
}

func TestBytesThatAreNotUTF8CountAsReplacementCharacters(t *testing.T) {
	const text = "a\xffb \xe6\x9d c"
	for _, name := range smallModels {
		got, want := must(small(name).Encode(t.Context(), text)), must(small(name).Encode(t.Context(), string([]rune(text))))
		if !slices.Equal(got.IDs, want.IDs) || !slices.Equal(inCharacters(got, []string{text}), inCharacters(want, []string{string([]rune(text))})) {
			t.Errorf("%s: got %v; want %v", name, got, want)
		}
	}
}

func TestReadingOnlyTheStartChangesNothing(t *testing.T) {
	fragments := []string{
		"the", "cat", " ", " ", "'l", "l", ",", "É", "東", "<mask>", "<x>", "y", "<", "Y>", "Ça", " va", "\u0301", "\u0323", "\x01", "\xe6\x9d", "\n",
	}
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		var b strings.Builder
		for b.Len() < 2500 {
			b.WriteString(strings.Repeat(fragments[random.IntN(len(fragments))], 1+random.IntN(2)*random.IntN(2)*random.IntN(300)))
		}
		return b.String()
	}
	eachLine(t, savedCases(), func(l *line) {
		if l.Name == "" || l.Parts["truncation"] != nil || l.Parts["padding"] != nil || l.Name == "no unknown token" {
			return
		}
		tok := l.load(t)
		for range 3 {
			truncation, first, second := tokenizer.Truncation{MaxLength: 6 + random.IntN(20)}, text(), text()
			got := must(tok.WithTruncation(truncation).EncodePair(t.Context(), first, second))
			whole := must(tok.EncodePair(t.Context(), first, second))
			if want := truncated(whole, truncation.MaxLength); !slices.Equal(got.IDs, want) {
				t.Fatalf("%s: %+q, %+q:\n got %v\nwant %v", l.Name, first, second, got.IDs, want)
			}
		}
	})
}

// truncated takes tokens off the longer text of a pair, one at a time.
func truncated(e tokenizer.Encoding, length int) (ids []int32) {
	count := map[int32]int{}
	for _, sequence := range e.SequenceIDs {
		count[sequence]++
	}
	firstIsLonger := count[0] > count[1]
	for range len(e.IDs) - length {
		if count[0] > count[1] || count[0] == count[1] && !firstIsLonger {
			count[0]--
		} else {
			count[1]--
		}
	}
	for i, sequence := range e.SequenceIDs {
		if count[sequence]--; count[sequence] >= 0 {
			ids = append(ids, e.IDs[i])
		}
	}
	return ids
}

func TestOnlyTheStartOfAHugeTextCanBeRead(t *testing.T) {
	text := strings.Repeat("the cat ", 8<<20+1)
	for _, name := range smallModels {
		tok := small(name)
		if _, err := tok.Encode(t.Context(), text); err == nil || !strings.Contains(err.Error(), "64 MiB") {
			t.Errorf("%s: got %v", name, err)
		}
		tok = tok.WithTruncation(tokenizer.Truncation{MaxLength: 9})
		if got, want := must(tok.Encode(t.Context(), text)), must(tok.Encode(t.Context(), text[:99])); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v; want %v", name, got, want)
		}
	}
}

// A countdown ends when it has been asked some number of times.
type countdown struct {
	context.Context
	left int
}

func (c *countdown) Err() error {
	if c.left--; c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestLongTextsCanBeCancelled(t *testing.T) {
	for name, unit := range map[string]string{"wordpiece": "a ", "bytelevel": "a", "unigram": "a"} {
		if _, err := small(name).Encode(&countdown{t.Context(), 8}, strings.Repeat(unit, 1<<18)); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestANormalizerMayNotBlowATextUp(t *testing.T) {
	double := `{"type": "Replace", "pattern": {"String": "a"}, "content": "aa"}`
	tok := must(changed("bpe", `"normalizer": {"type": "Sequence", "normalizers": [`+strings.Repeat(double+",", 60)+double+`]}`))
	if _, err := tok.Encode(t.Context(), "a"); !errors.Is(err, tokenizer.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func TestCallersMayShareATokenizer(t *testing.T) {
	pairs := []tokenizer.Pair{{"Über den Wolken", "東京"}, {"", "the cats are singing on the mat"}}
	for _, name := range smallModels {
		tok, got := small(name), make([][]tokenizer.Encoding, 4)
		var callers sync.WaitGroup
		for i := range got {
			callers.Go(func() { got[i] = must(tok.EncodePairs(t.Context(), pairs)) })
		}
		callers.Wait()
		for i, pair := range pairs {
			want := must(tok.EncodePair(t.Context(), pair.First, pair.Second))
			if slices.ContainsFunc(got, func(batch []tokenizer.Encoding) bool { return !reflect.DeepEqual(batch[i], want) }) {
				t.Errorf("%s: got %v; want %v at %d", name, got, want, i)
			}
		}
	}
}

func TestTokensAndIDsAreInverse(t *testing.T) {
	for _, name := range smallModels {
		tok := small(name)
		for id := int32(-1); int(id) <= tok.Size(); id++ {
			token, found := tok.Token(id)
			if back, ok := tok.ID(token); found != (id >= 0 && int(id) < tok.Size()) || ok != found || ok && back != id {
				t.Errorf("%s: %d is %q, %v, which is %d, %v", name, id, token, found, back, ok)
			}
		}
		if id, ok := tok.UnknownID(); ok != (name != "bytelevel") || ok && !strings.EqualFold(tok.DecodeWithSpecialTokens([]int32{id})[1:4], "unk") {
			t.Errorf("%s: the unknown id is %d, %v", name, id, ok)
		}
	}
}
