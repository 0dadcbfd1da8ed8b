package ops

import "github.com/opkit/opkit/onnx/internal/lower"

func arrangeOps() lower.Table {
	return lower.Table{}
}
