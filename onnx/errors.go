package onnx

import (
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/internal/importer"
)

// Errors to test for with errors.Is. A missing file matches fs.ErrNotExist.
var (
	// ErrInvalid means that a file is damaged, violates the standard, or exceeds a limit.
	ErrInvalid = modelfile.ErrInvalid
	// ErrUnsupported is matched by every *UnsupportedError.
	ErrUnsupported = modelfile.ErrUnsupported
)

// UnsupportedError lists everything that keeps a model from running. Its Model field is the file's name, and its
// Unsupported field lists the causes. Its Error method gives a line for each cause, and Is matches ErrUnsupported.
type UnsupportedError = importer.UnsupportedError

// Unsupported is one cause in an UnsupportedError. It has the Op, the Reason why some of its nodes cannot run,
// and the name of one such Node. If the cause is not a node, Type is "input", "output" or "initializer", and
// Version is 0. Its String method returns its line of the error's message.
type Unsupported = importer.Unsupported
