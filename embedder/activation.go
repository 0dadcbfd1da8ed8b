package embedder

import "github.com/opkit/opkit"

type activation func(*opkit.Builder, opkit.Value, ...opkit.Arg) opkit.Value

// activations go by the names that transformers has for them.
var activations = map[string]activation{
	"gelu":              (*opkit.Builder).Gelu,
	"gelu_new":          approximateGelu,
	"gelu_pytorch_tanh": approximateGelu,
	"relu":              (*opkit.Builder).Relu,
	"silu":              (*opkit.Builder).Silu,
	"swish":             (*opkit.Builder).Silu,
	"tanh":              (*opkit.Builder).Tanh,
	"sigmoid":           (*opkit.Builder).Sigmoid,
	"linear":            func(_ *opkit.Builder, x opkit.Value, _ ...opkit.Arg) opkit.Value { return x },
}

// torchActivations translates the classes of torch.nn.
var torchActivations = map[string]string{
	"Identity": "linear", "Tanh": "tanh", "ReLU": "relu", "GELU": "gelu", "SiLU": "silu", "Sigmoid": "sigmoid",
}

func approximateGelu(b *opkit.Builder, x opkit.Value, _ ...opkit.Arg) opkit.Value {
	return b.Gelu(x, opkit.Attr("approximate", true))
}
