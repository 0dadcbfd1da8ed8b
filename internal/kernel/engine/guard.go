package engine

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opkit/opkit/internal/kernel/guard"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// strayPrefix starts the message of a stray access, which crosses the wire as text.
const strayPrefix = "out of bounds: "

// Stray returns what the kernel did, if a run with Guard caught it out of bounds.
func (e *KernelError) Stray() (string, bool) { return strings.CutPrefix(e.Message, strayPrefix) }

// runGuarded runs a step twice, since a copy can touch a no-access page at only
// one end. The second run finds whatever the first has packed.
func (e *Engine) runGuarded(request *Request, step *Step) (err error) {
	memory := guard.Set{Spare: &e.sparePages}
	defer memory.Close()
	env := &guard.Env{Count: request.env.Threads()}
	defer env.Close()
	var call *kernelapi.Call
	for _, place := range []guard.Placement{guard.AtEnd, guard.AtStart} {
		if call, err = e.guardedCopy(&step.Call, &memory, place); err != nil {
			return err
		}
		call.Env = env
		err = memory.Run(func() error { return e.kernels[step.Kernel].Run(call) })
		if stray, ok := errors.AsType[*guard.Error](err); ok {
			return fmt.Errorf("%s%w", strayPrefix, stray)
		}
		if err != nil {
			return err
		}
	}
	// Inputs go back too, so that the caller sees one that the kernel has changed.
	originals := slices.Concat(step.Call.In, step.Call.Out)
	for i, t := range slices.Concat(call.In, call.Out) {
		if !bytes.Equal(originals[i].Data, t.Data) {
			copy(originals[i].Data, t.Data)
		}
	}
	return nil
}

func (e *Engine) guardedCopy(from *kernelapi.Call, memory *guard.Set, place guard.Placement) (*kernelapi.Call, error) {
	op := e.definitions[from.Op]
	tensors := slices.Concat(from.In, from.Out)
	copies := map[*byte][]byte{} // tensors that share memory go on doing so
	for i, t := range tensors {
		if len(t.Data) > 0 && len(copies[&t.Data[0]]) == len(t.Data) {
			tensors[i].Data = copies[&t.Data[0]]
			continue
		}
		if !t.Present() || len(t.Data) == 0 && t.Len() > 0 {
			continue // absent, or only described
		}
		data, err := memory.Alloc(TensorName(op, i, len(from.In)), len(t.Data), t.DType.Size(), place)
		if err != nil {
			return nil, err
		}
		if copy(data, t.Data) > 0 {
			copies[&t.Data[0]] = data
		}
		tensors[i].Data = data
	}
	call := *from
	call.In, call.Out = tensors[:len(from.In):len(from.In)], tensors[len(from.In):]
	return &call, nil
}

// TensorName names the i-th tensor of a call, counting its inputs and then its
// outputs. op is nil if its definition is not known.
func TensorName(op *meta.Op, i, inputs int) string {
	switch {
	case op == nil && i < inputs:
		return fmt.Sprint("input ", i)
	case op == nil:
		return fmt.Sprint("output ", i-inputs)
	case i < inputs:
		return op.InputAt(i).Name
	}
	return op.Outputs[min(i-inputs, len(op.Outputs)-1)].Name
}
