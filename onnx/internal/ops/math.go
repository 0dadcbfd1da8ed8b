package ops

import "github.com/opkit/opkit/onnx/internal/lower"

func mathOps() lower.Table {
	return lower.Table{
		"Add": func(b *builder, n *node) { n.Return(b.Add(n.In(0), n.In(1))) },
	}
}
