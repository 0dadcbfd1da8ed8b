package tokenizer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/tokenizer/internal/decoder"
	"github.com/opkit/opkit/tokenizer/internal/model"
	"github.com/opkit/opkit/tokenizer/internal/normalizer"
	"github.com/opkit/opkit/tokenizer/internal/pretokenizer"
	"github.com/opkit/opkit/tokenizer/internal/spec"
)

const maxFile = 256 << 20

// Load reads the named tokenizer.json.
func Load(fsys fs.FS, name string) (*Tokenizer, error) { return load(fsys, name, name) }

// LoadFile is Load for a path.
func LoadFile(path string) (*Tokenizer, error) {
	folder, name := filepath.Split(filepath.Clean(path))
	if name == "" || name == ".." {
		folder, name = path, "."
	}
	return load(os.DirFS(cmp.Or(folder, ".")), name, path)
}

// LoadBytes is Load for a file's contents. It does not keep data.
func LoadBytes(data []byte) (*Tokenizer, error) { return read(bytes.NewReader(data), "tokenizer.json") }

func load(fsys fs.FS, name, shown string) (*Tokenizer, error) {
	if fsys == nil {
		return nil, errors.New("tokenizer: Load needs a file system, and got nil")
	}
	shown = printable.Line(shown, modelfile.PathLimit)
	var files modelfile.Opened
	defer files.Close()
	source, err := files.Open(fsys, name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", shown, err)
	}
	return read(source, shown)
}

func read(source modelfile.Source, name string) (*Tokenizer, error) {
	switch {
	case source.Size() > maxFile:
		return nil, modelfile.Invalidf(name, "it has more than %d MiB", maxFile>>20)
	case modelfile.IsLFSPointer(source):
		return nil, modelfile.Invalidf(name, "%w", modelfile.ErrLFS)
	}
	data := make([]byte, source.Size())
	if _, err := io.ReadFull(io.NewSectionReader(source, 0, source.Size()), data); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	t, err := parse(data)
	switch {
	case errors.Is(err, spec.ErrLacking):
		return nil, modelfile.Unsupportedf(name, "%w", err)
	case err != nil:
		return nil, modelfile.Invalidf(name, "%s", printable.Line(err.Error(), modelfile.PathLimit))
	}
	return t, nil
}

// file is a tokenizer.json.
type file struct {
	Version       string
	Truncation    *savedTruncation
	Padding       *savedPadding
	Added         []addedToken `json:"added_tokens"`
	Normalizer    json.RawMessage
	PreTokenizer  json.RawMessage `json:"pre_tokenizer"`
	Model         json.RawMessage
	PostProcessor json.RawMessage `json:"post_processor"`
	Decoder       json.RawMessage
}

func parse(data []byte) (*Tokenizer, error) {
	f := file{Version: "1.0"}
	switch err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &f); {
	case bytes.HasPrefix(data, []byte("\xFF\xFE")), bytes.HasPrefix(data, []byte("\xFE\xFF")):
		return nil, errors.New("it is UTF-16; save it as UTF-8")
	case err != nil:
		return nil, fmt.Errorf("it is not a tokenizer.json: %w", err)
	case f.Model == nil:
		return nil, errors.New(`it is not a tokenizer.json: it has no "model"`)
	case f.Version != "1.0":
		return nil, spec.Lackingf("version %s", modelfile.Quote(f.Version))
	}
	t := &Tokenizer{}
	for _, part := range []struct {
		name string
		read func() error
	}{
		{"truncation", func() (err error) { t.truncation, err = f.Truncation.read(); return err }},
		{"padding", func() (err error) { t.padding, err = f.Padding.read(); return err }},
		{"normalizer", func() (err error) { t.normalizer, err = normalizer.Read(f.Normalizer); return err }},
		{"pre_tokenizer", func() (err error) { t.preTokenizer, err = pretokenizer.Read(f.PreTokenizer); return err }},
		{"post_processor", func() (err error) { t.postProcessor, err = readPostProcessor(f.PostProcessor); return err }},
		{"decoder", func() (err error) { t.decoder, err = decoder.Read(f.Decoder); return err }},
		{"model", func() (err error) { t.model, err = model.Read(f.Model); return err }},
		{"added_tokens", func() (err error) { t.added, err = readAdded(f.Added, t.model, &t.normalizer); return err }},
	} {
		if err := part.read(); err != nil {
			return nil, fmt.Errorf("%s: %w", part.name, err)
		}
	}
	for _, ids := range []map[string]int32{t.model.IDs, t.added.ids} {
		for _, id := range ids {
			t.size = max(t.size, int(id)+1)
		}
	}
	return t, nil
}
