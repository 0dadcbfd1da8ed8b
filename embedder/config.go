package embedder

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"path"
	"strings"

	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/internal/format/printable"
)

const (
	configFile  = "config.json"
	modulesFile = "modules.json"
	promptsFile = "config_sentence_transformers.json"
)

// config is the encoder's config.json.
type config struct {
	Type         string  `json:"model_type"`
	Vocabulary   int     `json:"vocab_size"`
	Positions    int     `json:"max_position_embeddings"`
	PositionKind string  `json:"position_embedding_type"`
	Segments     int     `json:"type_vocab_size"`
	Width        int     `json:"hidden_size"`
	InnerWidth   int     `json:"intermediate_size"`
	Layers       int     `json:"num_hidden_layers"`
	Heads        int     `json:"num_attention_heads"`
	Activation   string  `json:"hidden_act"`
	Epsilon      float64 `json:"layer_norm_eps"`
	Decoder      bool    `json:"is_decoder"`
	Tokenizer    string  `json:"tokenizer_class"`

	names layerNames
}

// layerNames are what a family of models calls the parts of a layer.
type layerNames struct {
	layer, query, key, value, mix, mixNorm, expand, contract, outNorm string
}

func readConfig(fsys fs.FS) (*config, error) {
	file := struct {
		config
		// DistilBERT's spellings.
		Dim              int    `json:"dim"`
		HiddenDim        int    `json:"hidden_dim"`
		NLayers          int    `json:"n_layers"`
		NHeads           int    `json:"n_heads"`
		DistilActivation string `json:"activation"`
	}{config: config{PositionKind: "absolute", Segments: 2, Activation: "gelu", Epsilon: 1e-12}}
	if err := modelfile.ReadJSON(fsys, configFile, &file); err != nil {
		return nil, err
	}
	c := &file.config
	switch c.Type {
	case "bert":
		c.names = layerNames{
			layer: "encoder.layer", query: "attention.self.query", key: "attention.self.key", value: "attention.self.value",
			mix: "attention.output.dense", mixNorm: "attention.output.LayerNorm",
			expand: "intermediate.dense", contract: "output.dense", outNorm: "output.LayerNorm",
		}
	case "distilbert":
		c.Width, c.InnerWidth, c.Layers, c.Heads, c.Segments = file.Dim, file.HiddenDim, file.NLayers, file.NHeads, 0
		c.Activation = cmp.Or(file.DistilActivation, c.Activation)
		c.names = layerNames{
			layer: "transformer.layer", query: "attention.q_lin", key: "attention.k_lin", value: "attention.v_lin",
			mix: "attention.out_lin", mixNorm: "sa_layer_norm",
			expand: "ffn.lin1", contract: "ffn.lin2", outNorm: "output_layer_norm",
		}
	default:
		return nil, modelfile.Unsupportedf(configFile, `model_type is %q; want "bert" or "distilbert"`, c.Type)
	}
	return c, c.check()
}

func (c *config) check() error {
	switch {
	case c.PositionKind != "absolute":
		return modelfile.Unsupportedf(configFile, `position_embedding_type is %q; want "absolute"`, c.PositionKind)
	case c.Decoder:
		return modelfile.Unsupportedf(configFile, "is_decoder is set; want an encoder")
	case activation(c.Activation) == nil:
		return modelfile.Unsupportedf(configFile, "the activation is %q; want gelu, gelu_new, relu or silu", c.Activation)
	case min(c.Vocabulary, c.Positions, c.Width, c.InnerWidth, c.Layers, c.Heads) < 1:
		return modelfile.Invalidf(configFile, "it has %d tokens, %d positions, widths of %d and %d, %d layers and %d heads; want all above 0",
			c.Vocabulary, c.Positions, c.Width, c.InnerWidth, c.Layers, c.Heads)
	case c.Width%c.Heads != 0:
		return modelfile.Invalidf(configFile, "%d heads do not divide a width of %d", c.Heads, c.Width)
	}
	return nil
}

// pipeline is what sentence-transformers does around the encoder.
type pipeline struct {
	encoder   fs.FS
	poolings  []pooling // their results are joined
	normalize bool
	prompt    string // goes before every text

	MaxTokens int  `json:"max_seq_length"`
	Lowercase bool `json:"do_lower_case"`
}

// readPipeline follows modules.json. A bare encoder gets mean pooling, as it
// does from sentence-transformers.
func readPipeline(fsys fs.FS) (*pipeline, error) {
	var modules []struct{ Type, Path string }
	if err := modelfile.ReadOptionalJSON(fsys, modulesFile, &modules); err != nil {
		return nil, err
	}
	p := &pipeline{encoder: fsys, poolings: []pooling{poolMean}}
	if len(modules) == 0 {
		return p, nil
	}
	var kinds []string
	for _, m := range modules {
		if printable.Line(m.Path, 4096) != m.Path { // errors of the file system repeat it
			return nil, modelfile.Invalidf(modulesFile, "%.100q is not the path of a folder", m.Path)
		}
		kind := m.Type
		if strings.HasPrefix(kind, "sentence_transformers.") {
			kind = path.Ext(kind)[1:]
		}
		kinds = append(kinds, kind)
	}
	steps := strings.Join(kinds, ", ")
	if p.normalize = steps == "Transformer, Pooling, Normalize"; !p.normalize && steps != "Transformer, Pooling" {
		return nil, modelfile.Unsupportedf(modulesFile, "its modules are %q; want Transformer, Pooling and perhaps Normalize", steps)
	}
	var err error
	if p.encoder, err = fs.Sub(fsys, path.Clean(modules[0].Path)); err != nil {
		return nil, modelfile.Invalidf(modulesFile, "%w", err)
	}
	if err := modelfile.ReadOptionalJSON(p.encoder, "sentence_bert_config.json", p); err != nil {
		return nil, err
	}
	if err := p.readPrompt(fsys); err != nil {
		return nil, err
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
