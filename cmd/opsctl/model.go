package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx"
	"github.com/opkit/opkit/paddle"
)

const modelHelp = `In the place of OP, a MODEL is the path of an ONNX file, or of a Paddle program's .json.
Each NAME is then one of its inputs; 'opsctl describe MODEL' lists them.`

// modelFormat is a package that reads models.
type modelFormat struct {
	load     func(context.Context, *opkit.Runtime, string) (*opkit.Program, error)
	describe func(context.Context, *opkit.Runtime, string) (onnx.Description, error)
}

// paddleExtensions includes those of the files that package paddle refuses, as it says what to do about them.
var paddleExtensions = []string{".json", ".pdmodel", ".pdparams", ".pdiparams"}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

func formatOf(path string) modelFormat {
	if slices.Contains(paddleExtensions, extension(path)) {
		return modelFormat{paddle.LoadFile, paddle.DescribeFile}
	}
	return modelFormat{onnx.LoadFile, onnx.DescribeFile}
}

// isModel tells a model's path from an op's name.
func isModel(word string) bool {
	return extension(word) == ".onnx" || slices.Contains(paddleExtensions, extension(word)) || strings.ContainsAny(word, "/"+string(os.PathSeparator))
}

// modelCall is a model with its inputs from the command line.
type modelCall struct {
	rt      *opkit.Runtime
	path    string
	program *opkit.Program
	given   map[string]tensorArg
}

// withModel opens a Runtime, loads MODEL, and parses its ARGS.
func (a *app) withModel(ctx context.Context, words []string, use func(*modelCall) error) error {
	return a.withRuntime(ctx, a.usingModel(ctx, words, use))
}

func (a *app) usingModel(ctx context.Context, words []string, use func(*modelCall) error) func(*opkit.Runtime) error {
	return func(rt *opkit.Runtime) error {
		defer a.exitIfStuck(ctx, rt)()
		program, err := formatOf(words[0]).load(ctx, rt, words[0])
		if err != nil {
			return err
		}
		defer program.Close()
		m := &modelCall{rt: rt, path: words[0], program: program, given: map[string]tensorArg{}}
		for _, word := range words[1:] {
			if err := m.parseInput(word); err != nil {
				return err
			}
		}
		return use(m)
	}
}

// parseInput reads NAME=TENSOR. A name may hold '=', so the longest one that fits is taken.
func (m *modelCall) parseInput(word string) (err error) {
	var names []string
	name, found := "", false
	for _, in := range m.program.Inputs() {
		names = append(names, fmt.Sprintf("%q", in.Name))
		if strings.HasPrefix(word, in.Name+"=") && len(in.Name) >= len(name) {
			name, found = in.Name, true
		}
	}
	if !found {
		name, _, _ = strings.Cut(word, "=")
		return fmt.Errorf("%s: there is no input %q; the model takes (%s)", m.path, name, strings.Join(names, ", "))
	} else if _, twice := m.given[name]; twice {
		return usagef("%s: input %q is given twice", m.path, name)
	}
	if m.given[name], err = parseTensor(word[len(name)+1:]); err != nil {
		return usagef("%s: input %q: %w", m.path, name, err)
	}
	return nil
}

// assumeFixedInputs describes the inputs that were left out and can have only one shape.
func (m *modelCall) assumeFixedInputs() {
	for _, in := range m.program.Inputs() {
		if _, given := m.given[in.Name]; !given && in.Meta.Len() != meta.Unknown {
			m.given[in.Name] = tensorArg{meta: in.Meta}
		}
	}
}

// loaded gives the arguments for a run. A described tensor of integers
// holds ones, which suit indices, masks and lengths alike.
func (m *modelCall) loaded(seed uint64) (args []opkit.Arg, err error) {
	random := seeded(seed)
	for _, in := range m.program.Inputs() {
		arg, given := m.given[in.Name]
		if !given {
			return nil, fmt.Errorf("%s: input %q is missing; want %s", m.path, in.Name, portType(in))
		}
		t, err := arg.load(m.rt, random, 0)
		if err == nil && arg.isDescription() && t.DType().IsInteger() {
			err = t.WriteBytes(func(data []byte) error {
				clear(data)
				for at := 0; at < len(data); at += t.DType().Size() {
					data[at] = 1
				}
				return nil
			})
		}
		if err == nil {
			err = checkFit(t.Meta(), in)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: input %q: %w", m.path, in.Name, err)
		}
		args = append(args, opkit.Input(in.Name, t))
	}
	return args, nil
}

// runner returns a function that runs the model, and drops the outputs.
func (m *modelCall) runner(ctx context.Context, args []opkit.Arg) func() error {
	return func() error {
		outputs, err := m.program.Run(ctx, args...)
		for _, t := range outputs {
			t.Release()
		}
		return err
	}
}

// described gives the inputs' descriptions, reading no data. One that was left out is as the model declares it.
func (m *modelCall) described() (inputs []opkit.Port, err error) {
	inputs = m.program.Inputs()
	for i, in := range inputs {
		arg, given := m.given[in.Name]
		if !given {
			continue
		}
		if inputs[i].Meta, err = arg.describe(); err == nil {
			err = checkFit(inputs[i].Meta, in)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: input %q: %w", m.path, in.Name, err)
		}
	}
	return inputs, nil
}

func checkFit(have meta.Tensor, in opkit.Port) error {
	agree := func(a, b int) bool { return a == b || min(a, b) == meta.Unknown }
	if want := in.Meta; have.DType != want.DType || !want.UnknownRank && !slices.EqualFunc(have.Dims, want.Dims, agree) {
		return fmt.Errorf("got %v; want %s", have, portType(in))
	}
	return nil
}

// portType is meta.Tensor's text, with the names of free dims.
func portType(p opkit.Port) string {
	if p.Meta.UnknownRank {
		return typeName(p.Meta.DType) + "[...]"
	}
	dims := make([]string, p.Meta.Rank())
	for i, dim := range p.Meta.Dims {
		if dims[i] = fmt.Sprint(dim); dim == meta.Unknown && i < len(p.DimNames) && p.DimNames[i] != "" {
			dims[i] = oneLine(p.DimNames[i])
		}
	}
	return typeName(p.Meta.DType) + "[" + strings.Join(dims, ",") + "]"
}

func typeName(dtype attr.DataType) string {
	if dtype == attr.Undefined {
		return "?"
	}
	return dtype.String()
}

// oneLine keeps a name from a file from starting a line or a column of its own.
func oneLine(name string) string {
	return strings.ReplaceAll(printable.Line(name, 1000), "\t", `\t`)
}
