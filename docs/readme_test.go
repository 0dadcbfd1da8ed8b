package docs_test

// The Go code of the README is taken from this file, except for the whole program, which .ci/install runs.

import (
	"log"
	"os"
	"slices"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/check/onnxtext"
	"github.com/opkit/opkit/onnx"
)

// The README's commands run the real MiniLM. This stand-in has the same inputs, and needs no download.
const tinyEncoder = `opset 17
	input input_ids int64[batch,tokens]
	input attention_mask int64[batch,tokens]
	input token_type_ids int64[batch,tokens]
	masked = Mul input_ids attention_mask
	summed = Add masked token_type_ids
	last_hidden_state = Cast summed to=1
	output last_hidden_state`

func TestReadmeModel(t *testing.T) {
	ctx, rt, _ := open(t)
	check(t, os.WriteFile("minilm.onnx", onnxtext.Model(tinyEncoder), 0o600))
	s := rt.NewScope(ctx)

	program, err := onnx.LoadFile(ctx, rt, "minilm.onnx")
	if err != nil {
		log.Fatal(err)
	}
	outputs := s.RunProgram(program,
		opkit.Input("input_ids", s.Tensor([][]int64{{101, 7592, 2088, 102}})),
		opkit.Input("attention_mask", s.Tensor([][]int64{{1, 1, 1, 1}})),
		opkit.Input("token_type_ids", s.Tensor([][]int64{{0, 0, 0, 0}})))
	hidden := opkit.Read[float32](s, outputs[0])
	check(t, s.Close())
	if !slices.Equal(hidden, []float32{101, 7592, 2088, 102}) {
		t.Errorf("got %v", hidden)
	}
}
