package embedder

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/embedder/internal/weights"
	"github.com/opkit/opkit/internal/format/modelfile"
)

// sentenceEmbedding is what sentence-transformers calls the pooled vector, in its modules and its exports.
const sentenceEmbedding = "sentence_embedding"

// dense is a Dense module of sentence-transformers: a linear layer on the pooled vector, and an activation.
type dense struct {
	In         int    `json:"in_features"`
	Out        int    `json:"out_features"`
	HasBias    bool   `json:"bias"`
	Residual   bool   `json:"use_residual"`
	Activation string `json:"activation_function"`
	Input      string `json:"module_input_name"`
	Output     string `json:"module_output_name"`

	folder                 string
	activate               activation
	weight, bias, shortcut *opkit.Tensor // the last two may be nil
}

func readDense(fsys fs.FS, folder string) (*dense, error) {
	name, d := path.Join(folder, configFile), &dense{HasBias: true, Activation: "torch.nn.Tanh", folder: folder}
	if err := modelfile.ReadJSON(fsys, name, d); err != nil {
		return nil, err
	}
	if strings.HasPrefix(d.Activation, "torch.nn.") {
		d.activate = activations[torchActivations[path.Ext(d.Activation)[1:]]]
	}
	switch input := cmp.Or(d.Input, sentenceEmbedding); {
	case d.activate == nil:
		return nil, modelfile.Unsupportedf(name, "activation_function is %q; want Identity, Tanh, ReLU, GELU, SiLU or Sigmoid of torch.nn", d.Activation)
	case input != sentenceEmbedding || cmp.Or(d.Output, input) != input:
		return nil, modelfile.Unsupportedf(name, "module_input_name is %q and module_output_name is %q; want %s", input, d.Output, sentenceEmbedding)
	case d.In < 1 || d.Out < 1:
		return nil, modelfile.Invalidf(name, "in_features is %d and out_features is %d; want both above 0", d.In, d.Out)
	}
	return d, nil
}

func (d *dense) load(ctx context.Context, rt *opkit.Runtime, fsys fs.FS) error {
	file, err := weights.Open(ctx, rt, fsys, path.Join(d.folder, weights.DefaultFile))
	if errors.Is(err, fs.ErrNotExist) {
		pickled := path.Join(d.folder, "pytorch_model.bin")
		if _, absent := fs.Stat(fsys, pickled); absent == nil {
			return modelfile.Unsupportedf(pickled, "it is a PyTorch pickle; want %s. To convert it, run "+
				"SentenceTransformer(folder).save(new_folder, safe_serialization=True) in Python", weights.DefaultFile)
		}
	}
	if err != nil {
		return err
	}
	defer file.Close()
	d.weight = file.Load("linear.weight", d.Out, d.In)
	if d.HasBias {
		d.bias = file.Load("linear.bias", d.Out)
	}
	if d.Residual && d.In != d.Out {
		d.shortcut = file.Load("residual.weight", d.Out, d.In)
	}
	return file.Err()
}

func (d *dense) release() {
	d.weight.Release()
	d.bias.Release()
	d.shortcut.Release()
}

func (d *dense) apply(b *opkit.Builder, x opkit.Value) opkit.Value {
	y := d.activate(b, linear(b, x, b.Constant(d.weight), b.Constant(d.bias)))
	if !d.Residual {
		return y
	}
	if d.shortcut != nil {
		x = linear(b, x, b.Constant(d.shortcut), opkit.Value{})
	}
	return b.Add(y, x)
}
