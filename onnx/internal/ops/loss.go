package ops

import (
	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/onnx/internal/lower"
)

func lossOps() lower.Table {
	return lower.Table{
		"NegativeLogLikelihoodLoss": func(b *builder, n *node) {
			loss := likelihoodLoss(b, n)
			n.Return(inWorkingFloat(b, n.In(0), loss))
		},
		"SoftmaxCrossEntropyLoss": func(b *builder, n *node) {
			loss, dtype := likelihoodLoss(b, n), n.DType(0)
			logs := b.LogSoftmax(compose.AsDType(b, n.In(0), workingFloat(dtype)), opkit.Attr("axis", 1))
			n.Return(compose.AsDType(b, loss(logs), dtype), compose.AsDType(b, logs, dtype))
		},
	}
}

// likelihoodLoss reads the targets, weights and attributes, and returns the loss as a function of log-probabilities.
func likelihoodLoss(b *builder, n *node) func(logs value) value {
	reduce, ignoredClass := n.Choice("reduction", "mean", "sum", "none"), n.Int("ignore_index", 0)
	return func(logs value) value {
		target, dtype := compose.AsDType(b, n.In(1), attr.Int64), logs.Meta().DType
		unlessIgnored := func(x value) value { return x }
		if n.Has("ignore_index") {
			ignored := b.Equal(target, compose.Scalar(b, attr.Int64, ignoredClass))
			unlessIgnored = func(x value) value { return b.Where(ignored, compose.Like(b, x, 0), x) }
		}
		target = unlessIgnored(target)
		picked := b.Squeeze(b.TakeAlongAxis(logs, b.Unsqueeze(target, []int{1}), 1), []int{1})
		weights := b.OnesLike(picked)
		if n.Given(2) {
			weights = b.Gather(compose.AsDType(b, n.In(2), dtype), target)
		}
		losses := unlessIgnored(b.Multiply(b.Scale(picked, -1), weights))
		switch reduce {
		case "none":
			return losses
		case "sum":
			return b.Sum(losses)
		}
		return b.Divide(b.Sum(losses), b.Sum(unlessIgnored(weights)))
	}
}
