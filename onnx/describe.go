package onnx

import (
	"context"
	"io/fs"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/onnx/internal/lower"
)

// Description says what a model holds, and whether it can run.
type Description struct {
	Producer string
	// Opsets gives the version of each domain. The standard's own is "".
	Opsets map[string]int
	// Inputs and Outputs are as the file declares them.
	Inputs, Outputs []opkit.Port
	// Ops includes those of subgraphs and functions, sorted by domain and type.
	Ops []Op
	// Unsupported is empty if Load would succeed.
	Unsupported []Unsupported
}

// Op counts a model's nodes of one op. A node in a function counts once.
type Op struct {
	Domain  string `json:"domain"`
	Type    string `json:"type"`
	Version int    `json:"version"` // of the domain's opset
	Nodes   int    `json:"nodes"`
}

func opOf(use lower.Use) Op {
	return Op{Domain: use.Domain, Type: use.Op, Version: use.Version, Nodes: use.Nodes}
}

// Describe does all that Load does, and keeps no Program. That a model is unsupported is no error here.
func Describe(ctx context.Context, rt *opkit.Runtime, fsys fs.FS, name string) (Description, error) {
	return inFS(fsys, name).describe(ctx, rt)
}

// DescribeFile is Describe for a path, which it reads as LoadFile does.
func DescribeFile(ctx context.Context, rt *opkit.Runtime, path string) (Description, error) {
	return atPath(path).describe(ctx, rt)
}

func (s source) describe(ctx context.Context, rt *opkit.Runtime) (Description, error) {
	m, result, err := s.lower(ctx, rt)
	if err != nil {
		return Description{}, err
	}
	result.Program.Close()
	d := Description{Producer: m.Producer, Opsets: m.Opsets, Inputs: result.Inputs, Outputs: result.Outputs, Unsupported: unsupported(result)}
	for _, use := range result.Ops {
		d.Ops = append(d.Ops, opOf(use))
	}
	return d, nil
}
