package meta

import (
	"slices"
	"strconv"
	"strings"
)

// MaxFormulaSteps is the most steps that a Formula has, and MaxFormulaInputs the most inputs.
const (
	MaxFormulaSteps  = 24
	MaxFormulaInputs = 8
)

// Formula is a chain of elementwise ops, as the fused ops take it. It is written as
//
//	add(x0,x1);multiply(t0,0.5);relu(t1)
//
// where x0 is the first input and t0 the result of the first step. The last step gives the
// output; with no steps, that is x0. Each step rounds as the op of its name does.
type Formula struct{ Steps []FormulaStep }

// FormulaStep is one op of a Formula.
type FormulaStep struct {
	// Op is add, subtract, multiply, divide, maximum, minimum or prelu, which take X and Y. Or it takes
	// only X, and is abs, cos, erf, exp, gelu, gelu_tanh (the approximate gelu), hardswish, log, relu,
	// rsqrt, sigmoid, silu, sin, sqrt or tanh.
	Op   string
	X, Y FormulaArg
}

// FormulaArg is what a step takes.
type FormulaArg struct {
	Kind   FormulaArgKind
	Index  int     // of the input or the step
	Number float64 // to be rounded to the op's dtype
}

// FormulaArgKind says where an argument comes from.
type FormulaArgKind uint8

// The kinds of FormulaArg.
const (
	NoArg FormulaArgKind = iota
	InputArg
	StepArg
	NumberArg
)

var (
	binaryFormulaOps = strings.Fields("add subtract multiply divide maximum minimum prelu")
	unaryFormulaOps  = strings.Fields("abs cos erf exp gelu gelu_tanh hardswish log relu rsqrt sigmoid silu sin sqrt tanh")
)

// Parse reads a formula of so many inputs into f, reusing its memory.
func (f *Formula) Parse(text string, inputs int) error {
	if f.Steps = f.Steps[:0]; inputs > MaxFormulaInputs {
		return Invalidf("formula", "got %d inputs; want at most %d", inputs, MaxFormulaInputs)
	}
	for rest := strings.TrimSpace(text); rest != ""; {
		if len(f.Steps) == MaxFormulaSteps {
			return Invalidf("formula", "it has more than %d steps", MaxFormulaSteps)
		}
		var written string
		written, rest, _ = strings.Cut(rest, ";")
		step, err := parseStep(strings.TrimSpace(written), inputs, len(f.Steps))
		if err != nil {
			return err
		}
		f.Steps = append(f.Steps, step)
	}
	return nil
}

func parseStep(text string, inputs, earlier int) (step FormulaStep, err error) {
	op, args, _ := strings.Cut(text, "(")
	args, closed := strings.CutSuffix(args, ")")
	x, y, binary := strings.Cut(args, ",")
	switch {
	case !closed:
		return step, Invalidf("formula", "got the step %.40q; want one such as add(x0,1)", text)
	case binary && !slices.Contains(binaryFormulaOps, op):
		return step, Invalidf("formula", "got %.40q with two arguments; want one of %s", op, strings.Join(binaryFormulaOps, ", "))
	case !binary && !slices.Contains(unaryFormulaOps, op):
		return step, Invalidf("formula", "got %.40q with one argument; want one of %s", op, strings.Join(unaryFormulaOps, ", "))
	}
	step.Op = op
	if step.X, err = parseArg(strings.TrimSpace(x), inputs, earlier); err == nil && binary {
		step.Y, err = parseArg(strings.TrimSpace(y), inputs, earlier)
	}
	return step, err
}

func parseArg(text string, inputs, earlier int) (FormulaArg, error) {
	kind, count := InputArg, inputs
	digits, named := strings.CutPrefix(text, "x")
	if !named {
		kind, count = StepArg, earlier
		digits, named = strings.CutPrefix(text, "t")
	}
	if named {
		if i, err := strconv.Atoi(digits); err == nil && i >= 0 && i < count {
			return FormulaArg{Kind: kind, Index: i}, nil
		}
	} else if number, err := strconv.ParseFloat(text, 64); err == nil {
		return FormulaArg{Kind: NumberArg, Number: number}, nil
	}
	return FormulaArg{}, Invalidf("formula", "got the argument %.40q; want a number, one of the %d inputs from x0 on, or one of the %d earlier steps from t0 on",
		text, inputs, earlier)
}

// String returns the text that Parse reads.
func (f *Formula) String() string {
	steps := make([]string, len(f.Steps))
	for i, step := range f.Steps {
		args := step.X.text()
		if step.Y.Kind != NoArg {
			args += "," + step.Y.text()
		}
		steps[i] = step.Op + "(" + args + ")"
	}
	return strings.Join(steps, ";")
}

func (a FormulaArg) text() string {
	switch a.Kind {
	case InputArg:
		return "x" + strconv.Itoa(a.Index)
	case StepArg:
		return "t" + strconv.Itoa(a.Index)
	default:
		return strconv.FormatFloat(a.Number, 'g', -1, 64)
	}
}
