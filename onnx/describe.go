package onnx

import (
	"context"
	"io/fs"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/importer"
)

// Description says what a model holds: its Producer, Opsets, Inputs, Outputs and Ops.
// Its Unsupported field is empty if Load would succeed.
type Description = importer.Description

// Op is one op that a model uses. It has the op's Domain and Type, the Version of the domain's
// opset, and the number of Nodes that use it.
type Op = importer.Op

// Describe reads and checks a model as Load does, but returns a Description instead of a Program.
// An unsupported model is not an error: the causes are in the Description.
func Describe(ctx context.Context, rt *opkit.Runtime, fsys fs.FS, name string) (Description, error) {
	return inFS(fsys, name).describe(ctx, rt)
}

// DescribeFile is Describe for a path, which it reads as LoadFile does.
func DescribeFile(ctx context.Context, rt *opkit.Runtime, path string) (Description, error) {
	return atPath(path).describe(ctx, rt)
}

func (s source) describe(ctx context.Context, rt *opkit.Runtime) (Description, error) {
	program, d, err := s.lower(ctx, rt)
	program.Close()
	return d, err
}
