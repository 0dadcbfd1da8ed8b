package embedder

import (
	"cmp"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/opkit/opkit/internal/format/modelfile"
)

// A family is an architecture that is built from safetensors. They differ in names, and in their heads.
type family struct {
	class  string // starts the names of its classes in transformers
	prefix string // of the encoder's weights, in a model that was saved with a head
	layerNames
	// A text's logits are two dense layers on its first token, with an activation between them.
	pooler, poolerActivation, classifier string
}

// layerNames are what a family calls the parts of a layer.
type layerNames struct {
	layer, query, key, value, mix, mixNorm, expand, contract, outNorm string
}

var (
	bertNames = layerNames{
		layer: "encoder.layer", query: "attention.self.query", key: "attention.self.key", value: "attention.self.value",
		mix: "attention.output.dense", mixNorm: "attention.output.LayerNorm",
		expand: "intermediate.dense", contract: "output.dense", outNorm: "output.LayerNorm",
	}
	distilbertNames = layerNames{
		layer: "transformer.layer", query: "attention.q_lin", key: "attention.k_lin", value: "attention.v_lin",
		mix: "attention.out_lin", mixNorm: "sa_layer_norm",
		expand: "ffn.lin1", contract: "ffn.lin2", outNorm: "output_layer_norm",
	}
	families = map[string]family{
		"bert":        {"Bert", "bert.", bertNames, "bert.pooler.dense", "tanh", "classifier"},
		"distilbert":  {"DistilBert", "distilbert.", distilbertNames, "pre_classifier", "relu", "classifier"},
		"roberta":     {"Roberta", "roberta.", bertNames, "classifier.dense", "tanh", "classifier.out_proj"},
		"xlm-roberta": {"XLMRoberta", "roberta.", bertNames, "classifier.dense", "tanh", "classifier.out_proj"},
	}
)

// bertConfig is the rest of config.json, for a known family.
type bertConfig struct {
	PositionKind string  `json:"position_embedding_type"`
	Segments     int     `json:"type_vocab_size"`
	Width        int     `json:"hidden_size"`
	InnerWidth   int     `json:"intermediate_size"`
	Layers       int     `json:"num_hidden_layers"`
	Heads        int     `json:"num_attention_heads"`
	Activation   string  `json:"hidden_act"`
	Epsilon      float64 `json:"layer_norm_eps"`
	Decoder      bool    `json:"is_decoder"`

	general *config
	family  family
}

func readBertConfig(fsys fs.FS, general *config) (*bertConfig, error) {
	family, known := families[general.Type]
	if general.missing != nil {
		return nil, general.missing
	} else if !known {
		return nil, modelfile.Unsupportedf(configFile, "model_type is %q, and safetensors are implemented for %s",
			general.Type, strings.Join(slices.Sorted(maps.Keys(families)), ", "))
	}
	file := struct {
		bertConfig
		// DistilBERT's spellings.
		Dim              int    `json:"dim"`
		HiddenDim        int    `json:"hidden_dim"`
		NLayers          int    `json:"n_layers"`
		NHeads           int    `json:"n_heads"`
		DistilActivation string `json:"activation"`
	}{bertConfig: bertConfig{PositionKind: "absolute", Segments: 2, Activation: "gelu", Epsilon: 1e-12, general: general, family: family}}
	if err := modelfile.ReadJSON(fsys, configFile, &file); err != nil {
		return nil, err
	}
	c := &file.bertConfig
	if general.Type == "distilbert" {
		c.Width, c.InnerWidth, c.Layers, c.Heads, c.Segments = file.Dim, file.HiddenDim, file.NLayers, file.NHeads, 0
		c.Activation = cmp.Or(file.DistilActivation, c.Activation)
	}
	return c, c.check()
}

func (c *bertConfig) check() error {
	vocabulary, positions := c.general.Vocabulary, c.general.Positions
	switch {
	case c.PositionKind != "absolute":
		return modelfile.Unsupportedf(configFile, `position_embedding_type is %q; want "absolute"`, c.PositionKind)
	case c.Decoder:
		return modelfile.Unsupportedf(configFile, "is_decoder is set; want an encoder")
	case activations[c.Activation] == nil:
		return modelfile.Unsupportedf(configFile, "the activation is %q; want gelu, gelu_new, relu or silu", c.Activation)
	case min(vocabulary, positions, c.Width, c.InnerWidth, c.Layers, c.Heads) < 1:
		return modelfile.Invalidf(configFile, "it has %d tokens, %d positions, widths of %d and %d, %d layers and %d heads; want all above 0",
			vocabulary, positions, c.Width, c.InnerWidth, c.Layers, c.Heads)
	case c.Width%c.Heads != 0:
		return modelfile.Invalidf(configFile, "%d heads do not divide a width of %d", c.Heads, c.Width)
	}
	return nil
}

// checkClass refuses a class other than the family's own for the task: its head may compute anything.
func (c *bertConfig) checkClass(t task) error {
	classes, want := c.general.Classes, c.family.class+string(t)
	if t == embedding || len(classes) == 0 || slices.Contains(classes, want) {
		return nil
	}
	return modelfile.Unsupportedf(configFile, "the model is a %s, and safetensors are implemented for %s", modelfile.Quote(classes[0]), want)
}
