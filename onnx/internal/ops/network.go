package ops

import "github.com/opkit/opkit/onnx/internal/lower"

func networkOps() lower.Table {
	return lower.Table{}
}
