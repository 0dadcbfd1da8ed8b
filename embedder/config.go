package embedder

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/opkit/opkit/internal/format/modelfile"
)

const configFile = "config.json"

// A task is what a model is loaded for. That of a head is spelled as its classes end in transformers.
type task string

const (
	embedding      task = ""
	classification task = "ForSequenceClassification"
	tagging        task = "ForTokenClassification"
)

// config is what config.json says of any architecture.
type config struct {
	Type       string          `json:"model_type"`
	Classes    []string        `json:"architectures"`
	Code       map[string]any  `json:"auto_map"`
	Tokenizer  string          `json:"tokenizer_class"`
	Vocabulary int             `json:"vocab_size"`
	Positions  int             `json:"max_position_embeddings"`
	NPositions int             `json:"n_positions"`
	Padding    *int32          `json:"pad_token_id"`
	HiddenSize any             `json:"hidden_size"`
	Dim        any             `json:"dim"`
	DModel     any             `json:"d_model"`
	Problem    string          `json:"problem_type"`
	LabelsByID json.RawMessage `json:"id2label"`

	missing          error  // why there is no file, which an export can do without
	tokenizerPadding *int32 // stands in for Padding
}

func readConfig(fsys fs.FS) (*config, error) {
	c := new(config)
	err := modelfile.ReadJSON(fsys, configFile, c)
	if errors.Is(err, fs.ErrNotExist) {
		c.missing, err = err, nil
	}
	return c, err
}

// offsetsPositions reports whether the model numbers positions from just after its padding id, as RoBERTa does.
func (c *config) offsetsPositions() bool {
	return slices.Contains([]string{
		"roberta", "xlm-roberta", "camembert", "mpnet", "xlm-roberta-xl", "roberta-prelayernorm",
		"data2vec-text", "ibert", "longformer", "luke", "xmod",
	}, c.Type)
}

func (c *config) paddingID() int32 {
	switch id := cmp.Or(c.Padding, c.tokenizerPadding); {
	case id != nil && *id >= 0 && (c.Vocabulary == 0 || int(*id) < c.Vocabulary):
		return *id
	case c.offsetsPositions():
		return 1
	}
	return 0
}

// usablePositions is the longest text that the model has positions for, or 0 if the file does not say.
func (c *config) usablePositions() int {
	positions := max(cmp.Or(c.Positions, c.NPositions), 0)
	// RoBERTa under another name shows in a count such as 514.
	_, known := families[c.Type]
	if positions > 0 && (c.offsetsPositions() || !known && c.paddingID() == 1 && positions%4 == 2) {
		return max(positions-int(c.paddingID())-1, 1)
	}
	return positions
}

// hiddenSize is the length of a token's vector, by any of its usual names, or 0 if the file does not say.
func (c *config) hiddenSize() int {
	for _, field := range []any{c.HiddenSize, c.Dim, c.DModel} {
		if size, ok := field.(float64); ok {
			return int(size)
		}
	}
	return 0
}

// hasHead reports whether the model was saved for the task.
func (c *config) hasHead(t task) bool {
	return slices.ContainsFunc(c.Classes, func(class string) bool { return strings.HasSuffix(class, string(t)) })
}

// checkHead refuses a class that is known to lack the task's head. One of the model's own may have it.
func (c *config) checkHead(t task) error {
	bare := strings.NewReplacer("-", "", "_", "").Replace(c.Type) + "Model"
	others := []task{classification, tagging, "ForMaskedLM", "ForPreTraining", "ForQuestionAnswering", "ForCausalLM", "LMHeadModel"}
	if c.hasHead(t) || !slices.ContainsFunc(others, c.hasHead) && !slices.ContainsFunc(c.Classes, func(class string) bool { return strings.EqualFold(class, bare) }) {
		return nil
	}
	return modelfile.Unsupportedf(configFile, "the model is a %s, which has no head to %s; want a class that ends in %s",
		modelfile.Quote(c.Classes[0]), t.verb(), t)
}

func (t task) verb() string {
	if t == tagging {
		return "tag tokens"
	}
	return "score or classify texts"
}

// labels returns the names in id2label, or nil if there are none.
func (c *config) labels() ([]string, error) {
	var byID map[string]any // some files have numbers for names
	if c.LabelsByID != nil {
		if err := json.Unmarshal(c.LabelsByID, &byID); err != nil {
			return nil, modelfile.Invalidf(configFile, "id2label: %w", err)
		}
	}
	var labels []string
	for id := range len(byID) {
		label, ok := byID[strconv.Itoa(id)]
		if !ok {
			return nil, modelfile.Invalidf(configFile, "id2label has %d labels, but none for the id %d", len(byID), id)
		}
		labels = append(labels, fmt.Sprint(label))
	}
	return labels, nil
}

// nameLabels checks the labels against a head that gives count logits. If there are none, it makes them up as transformers does.
func (l *loader) nameLabels(count int) error {
	if l.labels != nil && len(l.labels) != count {
		return modelfile.Invalidf(configFile, "id2label has %d labels, but the model gives %d logits", len(l.labels), count)
	}
	for id := len(l.labels); id < count; id++ {
		l.labels = append(l.labels, "LABEL_"+strconv.Itoa(id))
	}
	return nil
}
