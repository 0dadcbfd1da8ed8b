package vm

import (
	"fmt"
	"go/types"
	"strings"
)

// A Trial is the arguments, by name, of a call in which a kernel's 512-bit form
// must give the bits of its 256-bit form. The backend makes these calls when it starts.
//
// A number or a bool is passed as it is, and an int must be given. For a slice
// or a pointer, an int is the number of elements, which are filled with small
// numbers and aligned to 64 bytes; a slice, such as []int32{0, 2}, is the
// elements themselves. Unless given, a slice has 511 elements and a pointer 4096.
type Trial map[string]any

const (
	trialSliceLen   = 511 // reaches every step of a loop's tail
	trialPointerLen = 4096
)

// trialsOrDefault returns fn's trials. If it has none, its bools are tried all false and all true.
func (fn *Func) trialsOrDefault() []Trial {
	if len(fn.trials) > 0 {
		return fn.trials
	}
	allTrue := Trial{}
	for param := range fn.types.Params().Variables() {
		if param.Type() == types.Typ[types.Bool] {
			allTrue[param.Name()] = true
		}
	}
	if len(allTrue) == 0 {
		return []Trial{{}}
	}
	return []Trial{{}, allTrue}
}

// call returns the Go statement that makes the trial, with isa and t in scope.
func (trial Trial) call(fn *Func) (string, error) {
	var args []string
	given := 0
	for param := range fn.types.Params().Variables() {
		value := trial[param.Name()]
		if value != nil {
			given++
		} else if param.Type() == types.Typ[types.Int] {
			return "", fmt.Errorf("%s: AnyWidth needs a Trial that gives %s", fn.name, param.Name())
		}
		args = append(args, trialArgument(param.Type(), value, len(args)))
	}
	if given < len(trial) {
		return "", fmt.Errorf("%s: the Trial %v names what is not a parameter", fn.name, trial)
	}
	call := fmt.Sprintf("isa.%s(%s)", fn.name, strings.Join(args, ", "))
	if fn.types.Results().Len() > 0 {
		call = "t.results(" + call + ")"
	}
	return call, nil
}

func trialArgument(t types.Type, value any, position int) string {
	elements := func(of types.Type, count int) string {
		if given, ok := value.(int); ok {
			count = given
		} else if value != nil {
			return fmt.Sprintf("given(t, %#v)", value)
		}
		return fmt.Sprintf("filled[%s](t, %d)", of, count)
	}
	switch t := t.(type) {
	case *types.Slice:
		return elements(t.Elem(), trialSliceLen)
	case *types.Pointer:
		if array, ok := t.Elem().(*types.Array); ok {
			return fmt.Sprintf("(%s)(%s)", t, elements(array.Elem(), int(array.Len())))
		}
		return "&" + elements(t.Elem(), trialPointerLen) + "[0]"
	}
	switch basic := t.(*types.Basic); {
	case basic.Kind() == types.UnsafePointer:
		return "unsafe.Pointer(&" + elements(types.Typ[types.Uint16], trialPointerLen) + "[0])"
	case value != nil:
		return fmt.Sprint(value)
	case basic.Kind() == types.Bool:
		return "false"
	case basic.Info()&types.IsFloat != 0:
		return fmt.Sprint(0.3 * float32(position))
	}
	return fmt.Sprint(position)
}
