package embedder

import (
	"context"
	"encoding/json"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/internal/format/printable"
)

const (
	modulesFile = "modules.json"
	promptsFile = "config_sentence_transformers.json"
)

// pipeline is what sentence-transformers does around the encoder.
type pipeline struct {
	encoder  fs.FS
	folder   string    // of the encoder, within the model's
	prompt   string    // goes before every text
	poolings []pooling // their results are joined
	steps    []step    // follow the pooling

	MaxTokens int  `json:"max_seq_length"`
	Lowercase bool `json:"do_lower_case"`
}

// A step is a Dense module, or else a Normalize module.
type step struct{ dense *dense }

// barePipeline is the mean pooling that sentence-transformers gives a plain encoder.
func barePipeline(fsys fs.FS) *pipeline {
	return &pipeline{encoder: fsys, folder: ".", poolings: []pooling{poolMean}}
}

// readPipeline follows modules.json.
func readPipeline(fsys fs.FS) (*pipeline, error) {
	var modules []struct{ Type, Path string }
	if err := modelfile.ReadOptionalJSON(fsys, modulesFile, &modules); err != nil {
		return nil, err
	}
	p := barePipeline(fsys)
	if len(modules) == 0 {
		return p, nil
	}
	var kinds []string
	for _, m := range modules {
		// Errors of the file system repeat the path.
		if printable.Line(m.Path, modelfile.PathLimit) != m.Path || !fs.ValidPath(path.Clean(m.Path)) {
			return nil, modelfile.Invalidf(modulesFile, "%.100q is not the path of a folder within the model's", m.Path)
		}
		kind := m.Type
		if strings.HasPrefix(kind, "sentence_transformers.") {
			kind = path.Ext(kind)[1:]
		}
		kinds = append(kinds, kind)
	}
	if len(kinds) < 2 || kinds[0] != "Transformer" || kinds[1] != "Pooling" ||
		slices.ContainsFunc(kinds[2:], func(kind string) bool { return kind != "Dense" && kind != "Normalize" }) {
		return nil, modelfile.Unsupportedf(modulesFile, "its modules are %q; want Transformer, Pooling, and then only Dense and Normalize",
			strings.Join(kinds, ", "))
	}
	var err error
	p.folder = path.Clean(modules[0].Path)
	if p.encoder, err = fs.Sub(fsys, p.folder); err != nil {
		return nil, err
	}
	if err := modelfile.ReadOptionalJSON(p.encoder, "sentence_bert_config.json", p); err != nil {
		return nil, err
	}
	if err := p.readPrompt(fsys); err != nil {
		return nil, err
	}
	p.steps = make([]step, len(modules)-2)
	for i, m := range modules[2:] {
		if kinds[i+2] == "Dense" {
			if p.steps[i].dense, err = readDense(fsys, m.Path); err != nil {
				return nil, err
			}
		}
	}
	return p, p.readPooling(fsys, path.Join(modules[1].Path, configFile))
}

func (p *pipeline) readPrompt(fsys fs.FS) error {
	var file struct {
		Prompts  map[string]string
		Default  string `json:"default_prompt_name"`
		Truncate int    `json:"truncate_dim"`
	}
	if err := modelfile.ReadOptionalJSON(fsys, promptsFile, &file); err != nil {
		return err
	}
	if file.Truncate != 0 {
		return modelfile.Unsupportedf(promptsFile, "truncate_dim is set")
	}
	p.prompt = file.Prompts[file.Default]
	return nil
}

func (p *pipeline) readPooling(fsys fs.FS, name string) error {
	var file map[string]json.RawMessage
	if err := modelfile.ReadJSON(fsys, name, &file); err != nil {
		return err
	}
	if p.prompt != "" && string(file["include_prompt"]) == "false" {
		return modelfile.Unsupportedf(name, "include_prompt is false, and the model has a default prompt")
	}
	// The modes are one name, a list of names, or a flag for each.
	modes := []pooling{""}
	if named, ok := file["pooling_mode"]; !ok {
		modes = flaggedPoolings(func(flag string) bool { return string(file["pooling_mode_"+flag]) == "true" })
	} else if json.Unmarshal(named, &modes[0]) != nil && json.Unmarshal(named, &modes) != nil {
		return modelfile.Invalidf(name, "pooling_mode is neither a name nor a list of names")
	}
	for _, mode := range modes {
		if !mode.known() {
			return modelfile.Unsupportedf(name, "the pooling mode %q is unknown", mode)
		}
	}
	if len(modes) > 0 {
		p.poolings = modes
	}
	return nil
}

func (p *pipeline) denseModules() (all []*dense) {
	for _, s := range p.steps {
		if s.dense != nil {
			all = append(all, s.dense)
		}
	}
	return all
}

// loadWeights loads those of the Dense modules, which are held until release.
func (p *pipeline) loadWeights(ctx context.Context, rt *opkit.Runtime, fsys fs.FS) error {
	for _, d := range p.denseModules() {
		if err := d.load(ctx, rt, fsys); err != nil {
			return err
		}
	}
	return nil
}

func (p *pipeline) release() {
	for _, d := range p.denseModules() {
		d.release()
	}
}

// widthAfter returns the length of an embedding, given that of a token's vector.
func (p *pipeline) widthAfter(width int) (int, error) {
	width *= len(p.poolings)
	for _, d := range p.denseModules() {
		if d.In != width {
			return 0, modelfile.Invalidf(path.Join(d.folder, configFile), "in_features is %d, but the module before it gives %d", d.In, width)
		}
		width = d.Out
	}
	return width, nil
}

// finish takes the tokens' vectors, [texts, length, width], to the embeddings.
func (p *pipeline) finish(b *opkit.Builder, x, bias opkit.Value, width int) opkit.Value {
	x, width = pool(b, x, bias, width, p.poolings), width*len(p.poolings)
	for _, s := range p.steps {
		if s.dense != nil {
			x, width = s.dense.apply(b, x), s.dense.Out
		} else {
			x = unitLength(b, x, width)
		}
	}
	return x
}
