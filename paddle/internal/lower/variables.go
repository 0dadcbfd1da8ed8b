package lower

import (
	"cmp"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/paddle/internal/pir"
)

// value is a tensor, the items of a list, or the parts of an array.
type value []opkit.Value

// variables holds what each value of the program stands for at this point in it. The result
// of an op that works in place is one variable with its operand, so later uses of either see the change.
type variables struct {
	current     map[*pir.Value]value
	sameAs      map[*pir.Value]*pir.Value
	isParameter map[*pir.Value]bool
}

func newVariables() variables {
	return variables{map[*pir.Value]value{}, map[*pir.Value]*pir.Value{}, map[*pir.Value]bool{}}
}

func (vs variables) variable(v *pir.Value) *pir.Value { return cmp.Or(vs.sameAs[v], v) }
func (vs variables) get(v *pir.Value) value           { return vs.current[vs.variable(v)] }
func (vs variables) set(v *pir.Value, to value)       { vs.current[vs.variable(v)] = to }

// target is the operand that op overwrites with its first result, or nil.
func target(op *pir.Op) *pir.Value {
	switch {
	case !strings.HasSuffix(op.Name, "_") || len(op.Operands) == 0 || len(op.Results) == 0:
		return nil
	case op.Name == "batch_norm_" || op.Name == "sync_batch_norm_" || op.Name == "rnn_" || op.Name == "share_data_":
		return nil // they change an operand only in training, or not at all
	case op.Name == "assign_out_":
		return op.Operands[len(op.Operands)-1]
	}
	return op.Operands[0]
}

// noteChange is called for each op in order. It may give a reason to refuse it.
func (vs variables) noteChange(op *pir.Op) string {
	if op.Parameter != nil {
		vs.isParameter[op.Results[0]] = true
	}
	if changed := target(op); changed != nil {
		if vs.isParameter[changed] {
			return "it changes a parameter, and a Program keeps no state between runs"
		}
		vs.sameAs[op.Results[0]] = vs.variable(changed)
	}
	return ""
}

// changedWithin lists the variables from outside op that its blocks change.
func (vs variables) changedWithin(op *pir.Op) (changed []*pir.Value) {
	listed := map[*pir.Value]bool{}
	var visit func(op *pir.Op)
	visit = func(op *pir.Op) {
		for _, block := range op.Blocks {
			for _, inner := range block.Ops {
				if v := vs.variable(target(inner)); vs.current[v] != nil && !listed[v] {
					changed, listed[v] = append(changed, v), true
				}
				visit(inner)
			}
		}
	}
	visit(op)
	return changed
}

func (vs variables) getAll(list []*pir.Value) (parts []opkit.Value) {
	for _, v := range list {
		parts = append(parts, vs.get(v)...)
	}
	return parts
}

// setAll undoes getAll.
func (vs variables) setAll(list []*pir.Value, parts []opkit.Value) {
	for _, v := range list {
		count := min(partsIn(v.Type), len(parts)) // there are too few only after an error
		vs.set(v, parts[:count])
		parts = parts[count:]
	}
}

func partsIn(t pir.Type) int {
	switch t.Kind {
	case pir.Tensor:
		return 1
	case pir.Array:
		return arrayParts
	}
	return len(t.Items)
}
