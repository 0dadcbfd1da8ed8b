package pass

import (
	"strconv"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// A formula is written node by node, with steps that give the same bits.
type formula struct{ meta.Formula }

func numberArg(number float64) meta.FormulaArg {
	return meta.FormulaArg{Kind: meta.NumberArg, Number: number}
}

func (f *formula) step(op string, x, y meta.FormulaArg) meta.FormulaArg {
	f.Steps = append(f.Steps, meta.FormulaStep{Op: op, X: x, Y: y})
	return meta.FormulaArg{Kind: meta.StepArg, Index: len(f.Steps) - 1}
}

func (f *formula) unary(op string, x meta.FormulaArg) meta.FormulaArg {
	return f.step(op, x, meta.FormulaArg{})
}

func (f *formula) clip(x meta.FormulaArg, low, high float64) meta.FormulaArg {
	return f.step("minimum", f.step("maximum", x, numberArg(low)), numberArg(high))
}

// write adds the steps of n, or none if no formula can hold it.
func (f *formula) write(n *node, in []meta.FormulaArg) meta.FormulaArg {
	x := in[0]
	scalar := func(name string) float64 { return n.Attrs.Scalar(name).Float() }
	switch n.Op {
	case "add", "subtract", "multiply", "divide", "maximum", "minimum", "prelu":
		return f.step(n.Op, x, in[1])
	case "abs", "cos", "erf", "exp", "hardswish", "log", "relu", "rsqrt", "sigmoid", "silu", "sin", "sqrt", "tanh":
		return f.unary(n.Op, x)
	case "gelu":
		if n.Attrs.Bool("approximate") {
			return f.unary("gelu_tanh", x)
		}
		return f.unary("gelu", x)
	case "reciprocal":
		return f.step("divide", numberArg(1), x)
	case "leaky_relu":
		return f.step("prelu", x, numberArg(n.Attrs.Float("negative_slope")))
	case "clip":
		return f.clip(x, scalar("min"), scalar("max"))
	case "hardsigmoid":
		return f.clip(f.step("add", f.step("multiply", x, numberArg(n.Attrs.Float("slope"))), numberArg(n.Attrs.Float("offset"))), 0, 1)
	case "pow":
		if scalar("y") == 2 {
			return f.step("multiply", x, x)
		}
	case "scale":
		factor, bias := numberArg(scalar("scale")), numberArg(scalar("bias"))
		switch {
		case bias.Number == 0:
			return f.step("multiply", x, factor)
		case n.Attrs.Bool("bias_after_scale"):
			return f.step("add", f.step("multiply", x, factor), bias)
		}
		return f.step("multiply", f.step("add", x, bias), factor)
	}
	return x
}

// activation adds that of a linear, if the head of a chain has one.
func (f *formula) activation(head *node, x meta.FormulaArg) meta.FormulaArg {
	if head.Op != "linear" || head.Attrs.Text("activation") == "none" {
		return x
	}
	return f.unary(head.Attrs.Text("activation"), x)
}

// text writes the numbers of a float32 formula with no more digits than they need.
func (f *formula) text(dtype attr.DataType) string {
	for i := 0; i < len(f.Steps) && dtype == attr.Float32; i++ {
		for _, number := range []*float64{&f.Steps[i].X.Number, &f.Steps[i].Y.Number} {
			short, err := strconv.ParseFloat(strconv.FormatFloat(*number, 'g', -1, 32), 64)
			if err == nil && float32(short) == float32(*number) {
				*number = short
			}
		}
	}
	return f.String()
}
