package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx/internal/lower"
	"github.com/opkit/opkit/onnx/internal/model"
	"github.com/opkit/opkit/onnx/internal/onnxtest"
	"github.com/opkit/opkit/onnx/internal/ops"
)

// variant changes what the model declares of its inputs, which must not change its outputs.
type variant struct {
	name  string
	apply func(g *model.Graph, inputs []*model.Tensor)
}

var variants = []variant{
	{"as declared", func(*model.Graph, []*model.Tensor) {}},
	{"with free dims", func(g *model.Graph, _ []*model.Tensor) {
		for i := range g.Inputs {
			t := &g.Inputs[i].Type
			t.Dims = slices.Repeat([]int{meta.Unknown}, len(t.Dims))
		}
	}},
	{"with no ranks", func(g *model.Graph, _ []*model.Tensor) {
		for i := range g.Inputs {
			t := &g.Inputs[i].Type
			t.HasShape, t.Dims, t.DimNames = false, nil, nil
		}
	}},
	{"with constants after the first input", func(g *model.Graph, inputs []*model.Tensor) {
		g.Initializers = append(g.Initializers, inputs[min(1, len(inputs)):]...)
	}},
	{"with only constants", func(g *model.Graph, inputs []*model.Tensor) {
		g.Initializers = append(g.Initializers, inputs...)
	}},
}

var errWrong = errors.New("wrong result")

// refusal is the reason why a case is not supported.
type refusal string

func (r refusal) Error() string { return "refused: " + string(r) }

// folder is a case in the standard's format.
type folder string

func (f folder) open() (*model.Model, error) { return model.Open(os.DirFS(string(f)), "model.onnx") }

// counted reports whether the case is in the default domain, and has only plain tensors of NumPy's real dtypes.
func (f folder) counted() bool {
	m, err := f.open()
	if err != nil {
		return true
	}
	defer m.Close()
	odd := func(p model.Port) bool {
		dtype := p.Type.Element.DType()
		return len(p.Type.Containers) > 0 || p.Type.Element.Narrow() || dtype == attr.Undefined || dtype == attr.BFloat16 || dtype.IsComplex()
	}
	foreign := func(n *model.Node) bool { return n.Op.Domain != "" }
	return !slices.ContainsFunc(slices.Concat(m.Graph.Inputs, m.Graph.Outputs), odd) && !slices.ContainsFunc(m.Graph.Nodes, foreign)
}

type tolerance struct {
	Relative float64 `json:"rtol"`
	Absolute float64 `json:"atol"`
}

// expectsNoise marks the cases that expect NumPy's rounding error, 2e-7, where the result is 0. They count as not passed.
func (f folder) expectsNoise() bool {
	name := filepath.Base(string(f))
	return name == "test_dft_inverse" || name == "test_dft_inverse_opset19"
}

// tolerance is that of the standard's runner, unless the case has its own.
func (f folder) tolerance() (tolerance, error) {
	t := tolerance{Relative: 1e-3, Absolute: 1e-7}
	if f.expectsNoise() {
		t.Absolute = 1e-6
	}
	data, err := os.ReadFile(filepath.Join(string(f), "data.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return t, nil
	}
	return t, errors.Join(err, json.Unmarshal(data, &t))
}

// check runs every data set in every variant.
func (f folder) check(ctx context.Context, rt *opkit.Runtime) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
		}
	}()
	sets, _ := filepath.Glob(filepath.Join(string(f), "test_data_set_*"))
	if len(sets) == 0 {
		return errors.New("it has no data")
	}
	for i, v := range variants {
		for _, set := range sets {
			err := f.checkSet(ctx, rt, set, v)
			if _, refused := errors.AsType[refusal](err); refused && i > 0 {
				return fmt.Errorf("only %s: %s", v.name, err.Error())
			} else if err != nil {
				return fmt.Errorf("%s: %w", v.name, err)
			}
		}
	}
	return nil
}

var table = ops.Table()

func (f folder) load(ctx context.Context, rt *opkit.Runtime, change func(*model.Graph)) (*opkit.Program, error) {
	m, err := f.open()
	if err != nil {
		return nil, err
	}
	defer m.Close()
	change(m.Graph)
	program, d, err := lower.Model(ctx, rt, m, table)
	if err == nil && program == nil {
		first := d.Unsupported[0]
		err = refusal(first.Type + ": " + first.Reason)
	}
	return program, err
}

func (f folder) checkSet(ctx context.Context, rt *opkit.Runtime, set string, v variant) error {
	inputs, unreadable := readTensors(set, "input") // sequences are, but their models are refused
	program, err := f.load(ctx, rt, func(g *model.Graph) {
		nameInputs(g, inputs)
		v.apply(g, inputs)
	})
	if err != nil {
		return err
	}
	defer program.Close()
	if unreadable != nil {
		return unreadable
	}
	var args []opkit.Arg
	for _, in := range inputs {
		if !slices.ContainsFunc(program.Inputs(), func(p opkit.Port) bool { return p.Name == in.Name }) {
			continue
		}
		t, err := rt.NewTensor(in.Meta(), in.Read)
		if err != nil {
			return err
		}
		defer t.Release()
		args = append(args, opkit.Input(in.Name, t))
	}
	outputs, err := program.Run(ctx, args...)
	if errors.Is(err, errors.ErrUnsupported) {
		return refusal("When run, " + err.Error())
	} else if err != nil {
		return err
	}
	for _, t := range outputs {
		defer t.Release()
	}
	return f.compare(outputs, set)
}

// nameInputs names tensors after the inputs that have no initializer, in order.
func nameInputs(g *model.Graph, tensors []*model.Tensor) {
	for _, in := range g.Inputs {
		if len(tensors) > 0 && !slices.ContainsFunc(g.Initializers, func(t *model.Tensor) bool { return t.Name == in.Name }) {
			tensors[0].Name, tensors = in.Name, tensors[1:]
		}
	}
}

func (f folder) compare(outputs []*opkit.Tensor, set string) error {
	wants, err := readTensors(set, "output")
	if err != nil {
		return err
	}
	allowed, err := f.tolerance()
	if err != nil {
		return err
	} else if len(wants) != len(outputs) {
		return fmt.Errorf("%w: got %d outputs; want %d", errWrong, len(outputs), len(wants))
	}
	for i, t := range wants {
		want, err := t.Literal()
		if err != nil {
			return err
		}
		got, err := attr.Snapshot(outputs[i])
		if err != nil {
			return err
		}
		relative := allowed.Relative
		if want.Type == attr.BFloat16 {
			relative = max(relative, 1.0/64) // as the standard's runner has it
		}
		if err := onnxtest.Compare(got, want, relative, allowed.Absolute); err != nil {
			return fmt.Errorf("%w: output %d: %w", errWrong, i, err)
		}
	}
	return nil
}

func readTensors(set, prefix string) (tensors []*model.Tensor, _ error) {
	for i := 0; ; i++ {
		data, err := os.ReadFile(filepath.Join(set, fmt.Sprintf("%s_%d.pb", prefix, i)))
		if errors.Is(err, fs.ErrNotExist) {
			return tensors, nil
		} else if err != nil {
			return nil, err
		}
		t, err := model.DecodeTensor(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		tensors = append(tensors, t)
	}
}
