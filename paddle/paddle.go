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
	// ErrInvalid is a file that is damaged, does not match the other, or passes a limit.
	ErrInvalid = modelfile.ErrInvalid
	// ErrUnsupported is an *UnsupportedError, or a file in another of Paddle's formats.
	ErrUnsupported = modelfile.ErrUnsupported
)

// UnsupportedError lists all that keeps a model from running: Model is the file's name, and Unsupported the list.
// Its Error has a line for each, and Is matches ErrUnsupported.
type UnsupportedError = importer.UnsupportedError

// Unsupported is one Reason why some nodes of one Op cannot run. Node is one of them: its layer, and the number of its first result.
// String gives that line of the error.
type Unsupported = importer.Unsupported

// Description says what a model holds: its Producer, Inputs, Outputs and Ops, and the format's version as Opsets["pir"].
// Its list Unsupported is empty if Load would succeed.
type Description = importer.Description

// Op counts a model's Nodes of one Type. The Domain is the dialect, and is empty for pd_op. Version is 0.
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

// LoadBytes is Load for the contents of the two files, which it does not keep. A program with no parameters needs none.
func LoadBytes(ctx context.Context, rt *opkit.Runtime, program, parameters []byte) (*opkit.Program, error) {
	return source{inMemory("the program", program), inMemory("the parameters", parameters)}.load(ctx, rt)
}

// Describe does all that Load does, and keeps no Program. That an op is unsupported is no error here.
func Describe(ctx context.Context, rt *opkit.Runtime, fsys fs.FS, name string) (Description, error) {
	return inFS(fsys, "", name).describe(ctx, rt)
}

// DescribeFile is Describe for a path.
func DescribeFile(ctx context.Context, rt *opkit.Runtime, path string) (Description, error) {
	return atPath(path).describe(ctx, rt)
}
