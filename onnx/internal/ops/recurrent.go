package ops

import (
	"slices"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/onnx/internal/lower"
)

// The inputs of the recurrent ops.
const (
	rnnInput = iota
	rnnInputWeights
	rnnStateWeights
	rnnBias
	rnnLengths
	rnnInitialH
	rnnInitialC
	rnnPeephole
)

func recurrentOps() lower.Table {
	return lower.Table{
		"RNN": simpleRNN, "GRU": gru,
		"LSTM":                              func(b *builder, n *node) { lstm(b, n, n.In(rnnInputWeights), n.In(rnnStateWeights)) },
		"com.microsoft:DynamicQuantizeLSTM": dynamicQuantizeLSTM,
	}
}

// A recurrentLayer is a node, with the differences between the three kinds.
type recurrentLayer struct {
	inputWeights, stateWeights value
	gates                      []int // ONNX's number for each of our gates
	activations                []string
	states                     int
	// run gives the output and the last states of one direction.
	run func(d *direction) []value
}

// A direction is one half of a bidirectional layer, with the gates in our order.
type direction struct {
	index                int
	project              func(bias value) value // multiplies the input by its weights
	weights              value
	inputBias, stateBias value
	lengths              value
	initial              []value
	args                 []opkit.Arg
}

func simpleRNN(b *builder, n *node) {
	recurrentLayer{n.In(rnnInputWeights), n.In(rnnStateWeights), []int{0}, []string{"Tanh"}, 1, func(d *direction) []value {
		y, h := b.SimpleRNN(d.project(plus(b, d.inputBias, d.stateBias)), d.weights, d.lengths, d.initial[0], d.args...)
		return []value{y, h}
	}}.lower(b, n)
}

func gru(b *builder, n *node) {
	linearFirst := opkit.Attr("linear_before_reset", n.Bool("linear_before_reset", false))
	recurrentLayer{n.In(rnnInputWeights), n.In(rnnStateWeights), []int{1, 0, 2}, []string{"Sigmoid", "Tanh"}, 1, func(d *direction) []value {
		y, h := b.GRU(d.project(d.inputBias), d.weights, d.lengths, d.initial[0], d.stateBias, append(d.args, linearFirst)...)
		return []value{y, h}
	}}.lower(b, n)
}

func lstm(b *builder, n *node, inputWeights, stateWeights value) {
	coupled, peepholes := opkit.Attr("input_forget", n.Bool("input_forget", false)), n.Optional(rnnPeephole)
	recurrentLayer{inputWeights, stateWeights, []int{0, 2, 3, 1}, []string{"Sigmoid", "Tanh", "Tanh"}, 2, func(d *direction) []value {
		peephole := reorderGates(b, rowOf(b, peepholes, d.index), []int{0, 2, 1})
		y, h, c := b.LSTM(d.project(plus(b, d.inputBias, d.stateBias)), d.weights, d.lengths, d.initial[0], d.initial[1], peephole, append(d.args, coupled)...)
		return []value{y, h, c}
	}}.lower(b, n)
}

// dynamicQuantizeLSTM runs in floats, on the weights that the file stores. ONNX Runtime also rounds the input and each state to 8 bits.
func dynamicQuantizeLSTM(b *builder, n *node) {
	weights := func(i, scale int) value {
		perColumn := func(v value) value { return b.Reshape(compose.AsDType(b, v, attr.Float32), []int{0, 1, -1}) }
		centred := b.Subtract(b.Cast(n.In(i), attr.Float32), perColumn(n.In(scale+1)))
		return b.Transpose(b.Multiply(centred, perColumn(n.In(scale))), []int{0, 2, 1})
	}
	lstm(b, n, weights(rnnInputWeights, rnnPeephole+1), weights(rnnStateWeights, rnnPeephole+3))
}

// reorderGates picks equal parts of the first axis of x, if there is one.
func reorderGates(b *builder, x value, order []int) value {
	if !given(x) || len(order) == 1 {
		return x
	}
	gates := b.Gather(b.Reshape(x, []int{len(order), -1}), compose.Ints(b, order...))
	return shapedLike(b, gates, x)
}

func (l recurrentLayer) lower(b *builder, n *node) {
	n.Ignore("output_sequence", "hidden_size")
	way, batchFirst := n.Choice("direction", "forward", "reverse", "bidirectional"), n.Bool("layout", false)
	count := 1
	if way == "bidirectional" {
		count = 2
	}
	if dims := shapeOf(l.stateWeights); len(dims) != 3 || dims[0] > 0 && dims[0] != count || dims[2] >= 0 && dims[2] != n.Int("hidden_size", dims[2]) {
		n.Invalid("R has shape %v; want [%d, gates·hidden_size, hidden_size]", dims, count)
	}
	inLayout := func(x value, perm ...int) value {
		if batchFirst && given(x) {
			return b.Transpose(x, perm)
		}
		return x
	}
	x, functions, limit := inLayout(n.In(rnnInput), 1, 0, 2), readActivations(n, l.activations, count), n.Float("clip", 0)
	outputs := make([][]value, 1+l.states)
	for i := range count {
		d := direction{index: i, weights: reorderGates(b, rowOf(b, l.stateWeights, i), l.gates), lengths: n.Optional(rnnLengths)}
		d.args = append([]opkit.Arg{opkit.Attr("is_reverse", i == 1 || way == "reverse"), opkit.Attr("clip", limit)}, functions[i]...)
		d.project = func(bias value) value {
			return b.Linear(x, reorderGates(b, rowOf(b, l.inputWeights, i), l.gates), bias, opkit.Attr("transpose_weight", true))
		}
		if n.Given(rnnBias) {
			both := b.Reshape(rowOf(b, n.In(rnnBias), i), []int{2, -1})
			d.inputBias, d.stateBias = reorderGates(b, rowOf(b, both, 0), l.gates), reorderGates(b, rowOf(b, both, 1), l.gates)
		}
		for state := range l.states {
			d.initial = append(d.initial, rowOf(b, inLayout(n.Optional(rnnInitialH+state), 1, 0, 2), i))
		}
		for k, v := range l.run(&d) {
			if k > 0 && given(d.lengths) && given(d.initial[k-1]) { // a sequence of no steps ends in zeros
				v = b.Where(b.GreaterThan(onAxis(b, d.lengths, 0, 2), compose.Like(b, d.lengths, 0)), v, compose.Like(b, v, 0))
			}
			outputs[k] = append(outputs[k], b.Unsqueeze(v, []int{-3}))
		}
	}
	joined := make([]value, len(outputs))
	for k, halves := range outputs {
		if joined[k] = halves[0]; count > 1 {
			joined[k] = b.Concat(halves, opkit.Attr("axis", -3))
		}
		if k == 0 {
			joined[k] = inLayout(joined[k], 2, 0, 1, 3)
		} else {
			joined[k] = inLayout(joined[k], 1, 0, 2)
		}
	}
	n.Return(joined...)
}

// gateFunctions gives, by ONNX's name in lower case, our name and the defaults of the parameters that it takes.
var gateFunctions = map[string]struct {
	name     string
	defaults []float64
}{
	"relu": {"relu", nil}, "tanh": {"tanh", nil}, "sigmoid": {"sigmoid", nil}, "softsign": {"softsign", nil}, "softplus": {"softplus", nil},
	"affine": {"affine", []float64{1, 0}}, "scaledtanh": {"scaled_tanh", []float64{1, 1}}, "hardsigmoid": {"hard_sigmoid", []float64{0.2, 0.5}},
	"leakyrelu": {"leaky_relu", []float64{0.01}}, "thresholdedrelu": {"thresholded_relu", []float64{1}}, "elu": {"elu", []float64{1}},
}

// readActivations gives the arguments of each direction. Only an activation that takes an alpha or a beta uses one up.
func readActivations(n *node, defaults []string, directions int) [][]opkit.Arg {
	names := n.Strings("activations", slices.Repeat(defaults, directions)...)
	if len(names) < len(defaults)*directions {
		n.Invalid("it has %d activations; want %d", len(names), len(defaults)*directions)
	}
	left := [2][]float64{n.Floats("activation_alpha"), n.Floats("activation_beta")}
	args := make([][]opkit.Arg, directions)
	for d := range args {
		ours, params := make([]string, len(defaults)), [2][]float64{make([]float64, len(defaults)), make([]float64, len(defaults))}
		for i := range ours {
			f, ok := gateFunctions[strings.ToLower(names[d*len(ours)+i])]
			if !ok {
				n.Refuse("the activation %.40q is not supported", names[d*len(ours)+i])
			}
			ours[i] = f.name
			for p, otherwise := range f.defaults {
				if params[p][i] = otherwise; len(left[p]) > 0 {
					params[p][i], left[p] = left[p][0], left[p][1:]
				}
			}
		}
		args[d] = []opkit.Arg{opkit.Attr("activations", ours), opkit.Attr("activation_alpha", params[0]), opkit.Attr("activation_beta", params[1])}
	}
	return args
}
