package embedder

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
)

// The inputs that a network's Programs can ask for. The first four have transformers' names, and are [texts, length].
const (
	inputTokens    = "input_ids"
	inputMask      = "attention_mask" // 1 at a token, and 0 at padding
	inputSegments  = "token_type_ids"
	inputPositions = "position_ids"
	inputBias      = "padding_bias"   // [texts, length]: 0 at a token, and -Inf at padding
	inputShares    = "pooling_shares" // [texts, poolings, length]: see pooling.weigh
	inputEncoded   = "encoded"        // the encoder's output, for the pooler
)

// network runs one batch: it pads the sequences, feeds the Programs, and divides their result.
type network struct {
	rt      *opkit.Runtime
	encoder *opkit.Program
	output  int            // which of the encoder's is read
	pooler  *opkit.Program // follows an export that does not give the result itself
	width   int            // of the result, for a text or for a token

	poolings        []pooling
	paddingID       int32
	offsetPositions bool

	mostRows               int // in a batch
	fixedRows, fixedLength int // of an export's inputs, or 0 for any
}

func (l *loader) newNetwork() *network {
	return &network{
		rt: l.rt, poolings: l.pipeline.poolings, mostRows: math.MaxInt,
		paddingID: l.config.paddingID(), offsetPositions: l.config.offsetsPositions(),
	}
}

func (n *network) close() {
	n.encoder.Close()
	n.pooler.Close()
}

// run returns a vector for each sequence. A result for each token is joined into one.
func (n *network) run(ctx context.Context, batch []sequence) ([][]float32, error) {
	p := n.pad(batch)
	result, err := n.compute(ctx, n.encoder, n.output, p, nil)
	if err == nil && n.pooler != nil {
		defer result.Release()
		result, err = n.compute(ctx, n.pooler, 0, p, result)
	}
	if err != nil {
		return nil, err
	}
	defer result.Release()
	shape := shapeOf(result)
	perToken := slices.Equal(shape, []int{len(p.rows), p.length, n.width})
	if !perToken && !slices.Equal(shape, []int{len(p.rows), n.width}) {
		return nil, fmt.Errorf("%w: it gave the shape %v for %d texts of %d tokens", ErrInvalid, shape, len(p.rows), p.length)
	}
	vectors := make([][]float32, len(batch))
	err = opkit.View(result, func(all []float32) {
		for row, s := range batch {
			if perToken {
				vectors[row] = slices.Clone(all[row*p.length*n.width:][:len(s.ids)*n.width])
			} else {
				vectors[row] = slices.Clone(all[row*n.width:][:n.width])
			}
		}
	})
	return vectors, err
}

// shapeOf restores the dims that a reranker may squeeze out of its [texts, 1] logits.
func shapeOf(result *opkit.Tensor) []int {
	if shape := result.Shape(); len(shape) > 1 {
		return shape
	}
	return []int{result.Len(), 1}
}

func (n *network) profile(ctx context.Context, batch []sequence) (plan opkit.Plan, err error) {
	err = n.withInputs(ctx, n.encoder, n.pad(batch), nil, func(inputs []opkit.Arg) error {
		plan, err = n.encoder.Profile(ctx, inputs...)
		return err
	})
	return plan, err
}

// compute runs a Program, and returns one of its outputs as float32.
func (n *network) compute(ctx context.Context, program *opkit.Program, output int, p padded, encoded *opkit.Tensor) (result *opkit.Tensor, err error) {
	err = n.withInputs(ctx, program, p, encoded, func(inputs []opkit.Arg) error {
		outputs, err := program.Run(ctx, inputs...)
		for i, t := range outputs {
			if i == output {
				result = t
			} else {
				t.Release()
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return n.convert(ctx, result, attr.Float32)
}

// convert takes over t.
func (n *network) convert(ctx context.Context, t *opkit.Tensor, dtype attr.DataType) (*opkit.Tensor, error) {
	if t.DType() == dtype {
		return t, nil
	}
	defer t.Release()
	return n.rt.Cast(ctx, t, dtype)
}

// withInputs lends use just the inputs that the Program declares, in their dtypes.
func (n *network) withInputs(ctx context.Context, program *opkit.Program, p padded, encoded *opkit.Tensor, use func([]opkit.Arg) error) error {
	var inputs []opkit.Arg
	for _, port := range program.Inputs() {
		if port.Name == inputEncoded {
			inputs = append(inputs, opkit.Input(port.Name, encoded))
			continue
		}
		t, err := p.input(port.Name)
		if err == nil {
			t, err = n.convert(ctx, t, port.Meta.DType)
		}
		if err != nil {
			return err
		}
		defer t.Release()
		inputs = append(inputs, opkit.Input(port.Name, t))
	}
	return use(inputs)
}

// padded is a batch with the size that it is run at.
type padded struct {
	*network
	rows   []sequence
	length int
	filler int32 // the id after a row's end
}

func (n *network) pad(batch []sequence) padded {
	p := padded{network: n, rows: slices.Clip(batch), length: n.fixedLength, filler: n.paddingID}
	for _, s := range batch {
		p.length = max(p.length, len(s.ids))
	}
	for len(batch) > 0 && len(p.rows) < n.fixedRows {
		p.rows = append(p.rows, batch[0])
	}
	return p
}

func (p padded) input(name string) (*opkit.Tensor, error) {
	switch cmp.Or(inputAliases[name], name) {
	case inputTokens:
		return fill(p, int64(p.filler), func(s sequence, row []int64) { widen(row, s.ids) })
	case inputSegments:
		return fill(p, 0, func(s sequence, row []int64) { widen(row, s.segments) })
	case inputMask:
		return fill(p, 0, func(_ sequence, row []int64) {
			for i := range row {
				row[i] = 1
			}
		})
	case inputPositions:
		return fill(p, 0, p.numberPositions)
	case inputBias:
		return fill(p, float32(math.Inf(-1)), func(_ sequence, row []float32) { clear(row) })
	}
	modes := len(p.poolings)
	shares := make([]float32, len(p.rows)*modes*p.length)
	for row, s := range p.rows {
		for i, mode := range p.poolings {
			mode.weigh(shares[(row*modes+i)*p.length:][:len(s.ids)])
		}
	}
	return opkit.FromSlice(p.rt, shares, len(p.rows), modes, p.length)
}

// fill makes a tensor of [texts, length], in which write sets the elements of each sequence's tokens.
func fill[T attr.Element](p padded, padding T, write func(s sequence, row []T)) (*opkit.Tensor, error) {
	values := slices.Repeat([]T{padding}, len(p.rows)*p.length)
	for row, s := range p.rows {
		write(s, values[row*p.length:][:len(s.ids)])
	}
	return opkit.FromSlice(p.rt, values, len(p.rows), p.length)
}

func widen(wide []int64, narrow []int32) {
	for i, value := range narrow {
		wide[i] = int64(value)
	}
}

// numberPositions counts from 0, or else as RoBERTa does: from after the padding
// id, which is itself the position of any padding token within a text.
func (n *network) numberPositions(s sequence, row []int64) {
	last := int64(n.paddingID)
	for i, id := range s.ids {
		switch {
		case !n.offsetPositions:
			row[i] = int64(i)
		case id == n.paddingID:
			row[i] = int64(id)
		default:
			last++
			row[i] = last
		}
	}
}
