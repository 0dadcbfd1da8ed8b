package main

import (
	"errors"
	"slices"

	"github.com/opkit/opkit"
)

// pastInputs is where a decoder's past keys and values start, after its tokens, mask and positions.
const pastInputs = 3

// decode extends the prompt greedily.
func (l *loaded) decode(prompt []int64, count int) ([]int64, error) {
	var past []*opkit.Tensor
	defer func() { releaseAll(past) }()
	for _, port := range l.program.Inputs()[pastInputs:] {
		dims := l.inputs[port.Name].Shape()
		empty, err := opkit.FromSlice[float32](l.rt, nil, dims[0], dims[1], 0, dims[3])
		if err != nil {
			return nil, err
		}
		past = append(past, empty)
	}
	tokens, seen := slices.Clone(prompt), 0
	for range count {
		outputs, err := l.step(tokens, seen, past)
		if err != nil {
			return nil, err
		}
		releaseAll(past)
		logits := outputs[0]
		past, seen = outputs[1:], len(tokens)
		next, err := likeliest(logits)
		if logits.Release(); err != nil {
			return nil, err
		}
		tokens = append(tokens, next)
	}
	return tokens, nil
}

// step runs the tokens after those that past has seen.
func (l *loaded) step(tokens []int64, seen int, past []*opkit.Tensor) ([]*opkit.Tensor, error) {
	var positions []int64
	for i := seen; i < len(tokens); i++ {
		positions = append(positions, int64(i))
	}
	var inputs []*opkit.Tensor
	for _, row := range [pastInputs][]int64{tokens[seen:], slices.Repeat([]int64{1}, len(tokens)), positions} {
		t, err := opkit.FromSlice(l.rt, row, 1, len(row))
		if err != nil {
			return nil, err
		}
		defer t.Release()
		inputs = append(inputs, t)
	}
	inputs = append(inputs, past...)
	var args []opkit.Arg
	for i, port := range l.program.Inputs() {
		args = append(args, opkit.Input(port.Name, inputs[i]))
	}
	return l.program.Run(l.ctx, args...)
}

// likeliest gives the token with the largest of the last position's logits.
func likeliest(logits *opkit.Tensor) (int64, error) {
	values, err := opkit.Values[float32](logits)
	if len(values) == 0 {
		return 0, errors.Join(err, errors.New("there are no logits"))
	}
	last := values[len(values)-logits.Shape()[2]:]
	return int64(slices.Index(last, slices.Max(last))), nil
}
