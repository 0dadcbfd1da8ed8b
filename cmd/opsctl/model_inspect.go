package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx"
)

type modelJSON struct {
	Name        string             `json:"name"`
	Producer    string             `json:"producer"`
	Opsets      map[string]int     `json:"opsets"`
	Inputs      []portJSON         `json:"inputs"`
	Outputs     []portJSON         `json:"outputs"`
	Ops         []onnx.Op          `json:"ops"`
	Supported   bool               `json:"supported"`
	Unsupported []onnx.Unsupported `json:"unsupported"`
}

type portJSON struct {
	Name     string        `json:"name"`
	DType    attr.DataType `json:"dtype"`
	Shape    []int         `json:"shape"` // null for an unknown rank
	DimNames []string      `json:"dim_names,omitempty"`

	text string
}

func portsJSON(ports []opkit.Port) []portJSON {
	list := make([]portJSON, len(ports))
	for i, p := range ports {
		list[i] = portJSON{Name: p.Name, DType: p.Meta.DType, Shape: namedOutput("", p.Meta).Shape, text: portType(p)}
		if strings.Join(p.DimNames, "") != "" {
			list[i].DimNames = p.DimNames
		}
	}
	return list
}

func (a *app) describeModel(ctx context.Context, path string) error {
	return a.withRuntime(ctx, func(rt *opkit.Runtime) error {
		d, err := formatOf(path).describe(ctx, rt, path)
		if err != nil {
			return err
		}
		m := modelJSON{
			Name: path, Producer: d.Producer, Opsets: d.Opsets, Inputs: portsJSON(d.Inputs), Outputs: portsJSON(d.Outputs),
			Ops: append([]onnx.Op{}, d.Ops...), Supported: len(d.Unsupported) == 0, Unsupported: d.Unsupported,
		}
		return a.print(m, m.print)
	})
}

func (m modelJSON) print(w io.Writer) {
	var facts []string
	for _, domain := range slices.Sorted(maps.Keys(m.Opsets)) {
		facts = append(facts, strings.TrimSpace(fmt.Sprintf("%s opset %d", oneLine(domain), m.Opsets[domain])))
	}
	if m.Producer != "" {
		facts = append(facts, "made by "+oneLine(m.Producer))
	}
	fmt.Fprintf(w, "%s: %s\n", m.Name, strings.Join(facts, ", "))
	printPorts(w, "Inputs", m.Inputs)
	printPorts(w, "Outputs", m.Outputs)
	rows := [][]string{{}, {"Ops:"}}
	for _, op := range m.Ops {
		rows = append(rows, []string{"  " + oneLine(strings.TrimPrefix(op.Domain+":"+op.Type, ":")), fmt.Sprint(op.Nodes)})
	}
	printTable(w, rows)
	if m.Supported {
		fmt.Fprintln(w, "\nAll of it is supported.")
		return
	}
	fmt.Fprintln(w, "\nIt cannot run. Unsupported:")
	for _, u := range m.Unsupported {
		fmt.Fprintf(w, "  %v\n", u)
	}
}

func printPorts(w io.Writer, title string, ports []portJSON) {
	rows := [][]string{{}, {title + ":"}}
	for _, p := range ports {
		rows = append(rows, []string{"  " + oneLine(p.Name), p.text})
	}
	printTable(w, rows)
}

func (a *app) inferModel(ctx context.Context, m *modelCall) error {
	inputs, err := m.described()
	if err != nil {
		return err
	}
	outputs := m.program.Outputs()
	if slices.ContainsFunc(inputs, func(p opkit.Port) bool { return p.Meta.Len() == meta.Unknown }) {
		fillNamedDims(outputs, inputs)
	} else if err := a.fillPlannedDims(ctx, m, outputs, inputs); err != nil {
		return err
	}
	described := make([]outputJSON, len(outputs))
	for i, out := range outputs {
		described[i] = namedOutput(out.Name, out.Meta)
	}
	return a.print(map[string]any{"outputs": described}, func(w io.Writer) {
		for _, out := range outputs {
			fmt.Fprintf(w, "%s: %s\n", oneLine(out.Name), portType(out))
		}
	})
}

// fillNamedDims gives the outputs' free dims the sizes of the inputs' dims of the same names.
func fillNamedDims(outputs, inputs []opkit.Port) {
	sizes := map[string]int{}
	for _, in := range inputs {
		for axis, name := range in.DimNames {
			if name != "" && in.Meta.Dims[axis] != meta.Unknown {
				sizes[name] = in.Meta.Dims[axis]
			}
		}
	}
	for _, out := range outputs {
		for axis, name := range out.DimNames {
			if size, known := sizes[name]; known && out.Meta.Dims[axis] == meta.Unknown {
				out.Meta.Dims[axis] = size
			}
		}
	}
}

// fillPlannedDims takes what the plan knows of each output, which is all unless it depends on the data.
func (a *app) fillPlannedDims(ctx context.Context, m *modelCall, outputs, inputs []opkit.Port) error {
	args := []opkit.Arg{opkit.Pin(a.backend)}
	for _, in := range inputs {
		args = append(args, opkit.InputMeta(in.Name, in.Meta))
	}
	plan, err := m.program.Plan(ctx, args...)
	fillNamedDims(outputs, inputs)
	for i, planned := range plan.Outputs {
		if planned.Len() != meta.Unknown {
			outputs[i].Meta = planned
		}
	}
	return err
}

type planJSON struct {
	Steps     []stepJSON `json:"steps"`
	Workspace int        `json:"workspace_bytes"`
}

type stepJSON struct {
	Op      string   `json:"op"`
	Backend string   `json:"backend"`
	Reason  string   `json:"reason"` // why it is not on the best backend, if it is not
	Batch   int      `json:"batch"`
	Node    string   `json:"node"`
	Inputs  []string `json:"inputs"`
	Outputs []string `json:"outputs"`

	Precision attr.DataType `json:"precision,omitempty"` // if it is reduced
}

func describeStep(s opkit.PlanStep) stepJSON {
	return stepJSON{s.Op, s.Backend, s.Reason, s.Stretch, s.Label, texts(s.In), texts(s.Out), s.Precision}
}

// explainModel runs the model only if its later steps depend on the data.
func (a *app) explainModel(ctx context.Context, m *modelCall) error {
	m.assumeFixedInputs()
	args, err := m.loaded(defaultSeed)
	if err != nil {
		return err
	}
	args = append(args, opkit.Pin(a.backend))
	plan, err := m.program.Plan(ctx, args...)
	if err == nil && plan.Incomplete {
		plan, err = m.program.Profile(ctx, args...)
	}
	if err != nil {
		return err
	}
	result := planJSON{Steps: []stepJSON{}, Workspace: plan.Workspace}
	for _, s := range plan.Steps {
		result.Steps = append(result.Steps, describeStep(s))
	}
	return a.print(result, result.print)
}

func texts(metas []meta.Tensor) []string {
	list := make([]string, len(metas))
	for i, m := range metas {
		list[i] = m.String()
	}
	return list
}

// print numbers the reasons, as many steps share one.
func (p planJSON) print(w io.Writer) {
	var reasons []string
	rows := [][]string{{"BATCH", "BACKEND", "OP", "OUTPUTS", "NODE"}}
	for _, s := range p.Steps {
		backend := s.Backend
		if s.Precision != 0 {
			backend += ", " + s.Precision.String()
		}
		if s.Reason != "" {
			reason := s.Op + ": " + s.Reason
			if !slices.Contains(reasons, reason) {
				reasons = append(reasons, reason)
			}
			backend += fmt.Sprintf(" (%d)", 1+slices.Index(reasons, reason))
		}
		rows = append(rows, []string{fmt.Sprint(s.Batch), backend, s.Op, strings.Join(s.Outputs, " "), oneLine(s.Node)})
	}
	printTable(w, rows)
	fmt.Fprintf(w, "\n%d steps; %d bytes of workspace\n", len(p.Steps), p.Workspace)
	for i, reason := range reasons {
		fmt.Fprintf(w, "(%d) %s\n", i+1, reason)
	}
}
