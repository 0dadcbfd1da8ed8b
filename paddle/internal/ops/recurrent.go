package ops

import (
	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/paddle/internal/lower"
)

// pass is one direction of one layer.
type pass struct {
	x, lengths                 value
	inputWeights, stateWeights value
	inputBias, stateBias       value
	initial                    []value
	reverse                    opkit.Arg
}

// A cell gives the output of a pass, and its last states.
type cell func(b *builder, p pass) (value, []value)

func (p pass) projected(b *builder, bias value) value {
	return b.Linear(p.x, p.inputWeights, bias, opkit.Attr("transpose_weight", true))
}

func lstm(b *builder, p pass) (value, []value) {
	y, h, c := b.LSTM(p.projected(b, b.Add(p.inputBias, p.stateBias)), p.stateWeights, p.lengths, p.initial[0], p.initial[1], value{}, p.reverse)
	return y, []value{h, c}
}

func gru(b *builder, p pass) (value, []value) {
	y, h := b.GRU(p.projected(b, p.inputBias), p.stateWeights, p.lengths, p.initial[0], p.stateBias, p.reverse)
	return y, []value{h}
}

func simpleRNN(activation string) cell {
	return func(b *builder, p pass) (value, []value) {
		function := opkit.Attr("activations", []string{activation})
		y, h := b.SimpleRNN(p.projected(b, b.Add(p.inputBias, p.stateBias)), p.stateWeights, p.lengths, p.initial[0], p.reverse, function)
		return y, []value{h}
	}
}

// recurrent finds two weights for each pass in the list, and after all of those, two biases for each.
func recurrent(b *builder, n *node) {
	n.Ignore("dropout_state_in", "dropout_prob", "seed", "is_test", "input_size", "hidden_size")
	run := lower.Choose(n, "mode", map[string]cell{"LSTM": lstm, "GRU": gru, "RNN_TANH": simpleRNN("tanh"), "RNN_RELU": simpleRNN("relu")})
	x, list, states, layers, directions := n.In("x"), n.List("weight_list"), n.List("pre_state"), n.Int("num_layers"), 1
	if n.Bool("is_bidirec") {
		directions = 2
	}
	if layers < 1 || layers > len(list) || len(list) != 4*layers*directions {
		n.Invalid("it has %d weights and biases; want 4 for each direction of its %d layers", len(list), layers)
	}
	weights, biases := list[:len(list)/2], list[len(list)/2:]
	last := make([][]value, len(states))
	for layer := range layers {
		outputs := make([]value, directions)
		for direction := range outputs {
			i := layer*directions + direction
			p := pass{
				x: x, lengths: n.Optional("sequence_length"), reverse: opkit.Attr("is_reverse", direction == 1),
				inputWeights: weights[2*i], stateWeights: weights[2*i+1], inputBias: biases[2*i], stateBias: biases[2*i+1],
			}
			for _, state := range states {
				p.initial = append(p.initial, b.Gather(state, compose.Scalar(b, attr.Int64, i)))
			}
			var final []value
			outputs[direction], final = run(b, p)
			for k := range last {
				last[k] = append(last[k], final[k])
			}
		}
		x = b.Concat(outputs, opkit.Attr("axis", -1))
	}
	for k := range states {
		states[k] = stacked(b, last[k], 0)
	}
	n.Return(x, value{})
	n.ReturnList(states)
}
