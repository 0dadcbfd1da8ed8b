// Package tokenizerfiles reads the tokenizer of a model's folder as Hugging Face's transformers
// library does, which lets the other files there overrule tokenizer.json.
package tokenizerfiles

import (
	"cmp"
	"context"
	"encoding/json"
	"io/fs"
	"slices"
	"strings"

	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/tokenizer"
)

const (
	tokenizerFile  = "tokenizer.json"
	settingsFile   = "tokenizer_config.json"
	vocabularyFile = "vocab.txt"
	specialFile    = "special_tokens_map.json"
	addedFile      = "added_tokens.json"
)

// Options are what a model's other files say about its tokenizer.
type Options struct {
	Class     string // the tokenizer_class, unless tokenizer_config.json has one
	ModelType string // which decides if neither names a class
	Lowercase bool   // whatever the tokenizer's files say
	// Export keeps the stages of tokenizer.json, but for the options that tokenizer_config.json states.
	Export bool
}

// A Tokenizer neither pads nor truncates, but its Truncation has the folder's Side.
type Tokenizer struct {
	*tokenizer.Tokenizer
	MaxLength int // the most tokens that the files allow, or 0 if they set no limit
	// SavedLength is what tokenizer.json truncates to, or 0. It is often just the setting of its last use.
	SavedLength int
	PadID       int32 // -1 if there is no padding token
	// Listed is one more than the highest id that the files list, or that every text has. A special
	// token that they only name has an id beyond it, for which a model may have no embedding.
	Listed int
	// DependsOnExport is set if Options.Export may make a difference to this folder.
	DependsOnExport bool
}

// Load reads tokenizer.json, or else vocab.txt, with the settings beside it.
func Load(fsys fs.FS, options Options) (*Tokenizer, error) {
	s, err := readSettings(fsys)
	if err != nil {
		return nil, err
	}
	d, err := readDescription(fsys)
	if err != nil {
		return nil, err
	}
	side := strings.ToLower(cmp.Or(s.Truncation, d.Truncation.Direction, "right"))
	if side != "right" && side != "left" {
		return nil, modelfile.Invalidf(settingsFile, `truncation_side is %q; want "right" or "left"`, side)
	}
	if err := applyClass(d, s, options); err != nil {
		return nil, err
	}
	if options.Lowercase {
		d.lowercase()
	}
	listed := s.listedTokens(d.Added)
	d.Added = withSpecial(listed, s.special.all())
	t, err := d.build()
	if err != nil {
		return nil, err
	}
	if side == "left" {
		t = t.WithTruncation(tokenizer.Truncation{Side: tokenizer.Left})
	}
	if s.SplitSpecial {
		t = t.WithSpecialTokensAsText()
	}
	pad := s.special.withDefault("pad_token", d.Padding.Token)
	padID, ok := t.ID(pad)
	if !ok || pad == "" {
		padID = -1
	}
	size, err := listedSize(t, d, listed)
	return &Tokenizer{t, s.maxLength(), d.Truncation.MaxLength, padID, size, d.overruled}, err
}

func listedSize(t *tokenizer.Tokenizer, d *description, listed []addedToken) (int, error) {
	empty, err := t.Encode(context.Background(), "")
	size, ids := d.size, empty.IDs
	for _, token := range listed {
		id, _ := t.ID(token.Content)
		ids = append(ids, id)
	}
	if len(ids) > 0 {
		size = max(size, int(slices.Max(ids))+1)
	}
	return size, err
}

// build loads the description. If a class makes the post-processor, the ids
// of its tokens are a guess until the added tokens have been numbered.
func (d *description) build() (*tokenizer.Tokenizer, error) {
	load := func(first, last int32) (*tokenizer.Tokenizer, error) {
		if d.frame != nil {
			d.PostProcessor = d.frame.postProcessor(first, last)
		}
		data, err := json.Marshal(d.parts)
		if err != nil {
			return nil, err
		}
		return tokenizer.LoadBytes(data)
	}
	if _, ok := d.vocabulary[d.unknown]; d.modelType == "WordPiece" && !ok {
		return nil, modelfile.Invalidf(d.file, "the vocabulary lacks %q", d.unknown)
	}
	if d.frame == nil {
		return load(0, 0)
	}
	guess := [2]int32{max(d.vocabulary[d.frame.first], 0), max(d.vocabulary[d.frame.last], 0)}
	t, err := load(guess[0], guess[1])
	if err != nil {
		return nil, err
	}
	var ids [2]int32
	for i, token := range []string{d.frame.first, d.frame.last} {
		var ok bool
		if ids[i], ok = t.ID(token); !ok {
			return nil, modelfile.Invalidf(d.file, "the vocabulary lacks %q", token)
		}
	}
	if ids == guess {
		return t, nil
	}
	return load(ids[0], ids[1])
}
