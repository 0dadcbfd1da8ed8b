// Package paddle loads PaddlePaddle's inference programs as Programs.
//
//	program, err := paddle.Load(ctx, rt, os.DirFS("ocr"), "inference.json")
//	...
//	outputs, err := program.Run(ctx, opkit.Input("x", image))
//
// It reads what paddle.jit.save and paddle.static.save_inference_model write in Paddle 3: a
// program in JSON, and its parameters in a file of the same name that ends in .pdiparams.
// docs/paddle.md lists the ops that are supported, and the limits on a file.
package paddle

import (
	"context"
	"io/fs"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/internal/importer"
)

// Errors to test for with errors.Is. They are those of package onnx. A missing file matches fs.ErrNotExist.
var (
	// ErrInvalid means that a file is damaged or exceeds a limit, or that the two files do not match.
	ErrInvalid = modelfile.ErrInvalid
	// ErrUnsupported is matched by every *UnsupportedError, and by the error for a file in another of Paddle's formats.
	ErrUnsupported = modelfile.ErrUnsupported
)

// UnsupportedError lists everything that keeps a model from running. Its Model field is the file's name, and its
// Unsupported field lists the causes. Its Error method gives a line for each cause, and Is matches ErrUnsupported.
type UnsupportedError = importer.UnsupportedError

// Unsupported is one cause in an UnsupportedError. It has the Op, the Reason why some of its nodes cannot run,
// and one such Node, named by its layer and the number of its first result. Its String method returns its line of
// the error's message.
type Unsupported = importer.Unsupported

// Description says what a model holds: its Producer, Inputs, Outputs and Ops, and the format's version as Opsets["pir"].
// Its Unsupported field is empty if Load would succeed.
type Description = importer.Description

// Op is one op that a model uses. It has the op's Type and the number of Nodes that use it. Domain is the
// op's dialect, and is empty for pd_op. Version is always 0.
type Op = importer.Op

// Load reads the named program, and copies its parameters into rt's memory. The files are closed when it returns.
//
// A model that is valid but cannot run gives an *UnsupportedError.
func Load(ctx context.Context, rt *opkit.Runtime, fsys fs.FS, name string) (*opkit.Program, error) {
	return inFS(fsys, "", name).load(ctx, rt)
}

// LoadFile is Load for a path.
func LoadFile(ctx context.Context, rt *opkit.Runtime, path string) (*opkit.Program, error) {
	return atPath(path).load(ctx, rt)
}

// LoadBytes is Load for the contents of the two files, which it does not keep. If the program has no
// parameters, the second may be nil.
func LoadBytes(ctx context.Context, rt *opkit.Runtime, program, parameters []byte) (*opkit.Program, error) {
	return source{inMemory("the program", program), inMemory("the parameters", parameters)}.load(ctx, rt)
}

// Describe reads and checks a model as Load does, but returns a Description instead of a Program.
// An unsupported op is not an error: the causes are in the Description.
func Describe(ctx context.Context, rt *opkit.Runtime, fsys fs.FS, name string) (Description, error) {
	return inFS(fsys, "", name).describe(ctx, rt)
}

// DescribeFile is Describe for a path.
func DescribeFile(ctx context.Context, rt *opkit.Runtime, path string) (Description, error) {
	return atPath(path).describe(ctx, rt)
}
