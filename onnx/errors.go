package onnx

import (
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/internal/importer"
)

// Errors to test for with errors.Is. A missing file matches fs.ErrNotExist.
var (
	// ErrInvalid is a file that is damaged, breaks the standard, or passes a limit.
	ErrInvalid = modelfile.ErrInvalid
	// ErrUnsupported is an *UnsupportedError.
	ErrUnsupported = modelfile.ErrUnsupported
)

// UnsupportedError lists all that keeps a model from running: Model is the file's name, and Unsupported the list.
// Its Error has a line for each, and Is matches ErrUnsupported.
type UnsupportedError = importer.UnsupportedError

// Unsupported is one Reason why some nodes of one Op cannot run, with the name of one Node. For a part of
// the graph that is not a node, Type is "input", "output" or "initializer", and Version is 0.
// String gives that line of the error.
type Unsupported = importer.Unsupported
