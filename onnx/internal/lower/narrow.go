package lower

// Weights of 4 and 2 bits are widened to a byte each. Arithmetic on them would
// wrap or saturate in the wrong place, so only these ops may take them.
var (
	keepsNarrow = map[string]bool{
		"Flatten": true, "Gather": true, "Identity": true, "Reshape": true,
		"Slice": true, "Squeeze": true, "Transpose": true, "Unsqueeze": true,
	}
	readsNarrow = map[string]bool{
		"Cast": true, "DequantizeLinear": true, "GatherBlockQuantized": true,
		"QuantizeLinear": true, "Shape": true, "Size": true,
	}
)

// Bits is the size that the file gives the elements of input i: 4 for an int4 that is int8 here.
func (n *Node) Bits(i int) int {
	if narrow := n.input(i).narrow; narrow != 0 {
		return narrow.Bits()
	}
	return 8 * n.DType(i).Size()
}

func (n *Node) checkNarrowInputs() {
	for _, in := range n.inputs {
		if in.narrow != 0 && !keepsNarrow[n.Type] && !readsNarrow[n.Type] {
			n.Refuse("an input of %v is not supported", in.narrow)
		}
	}
}

func (n *Node) markNarrowOutput() {
	if keepsNarrow[n.Type] && len(n.inputs) > 0 && len(n.outputs) > 0 {
		n.outputs[0].narrow = n.inputs[0].narrow
	}
}
