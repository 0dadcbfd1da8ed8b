// Package recurrent has the vector kernels of lstm, gru and simple_rnn. Each step
// multiplies the state by weights that were packed once, and finishes the gates
// while they are in the cache.
package recurrent

import (
	"fmt"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// The inputs. Initial states follow each other, as the last ones do among the outputs.
const (
	weightInput   = 1
	lengthsInput  = 2
	statesInput   = 3
	biasInput     = 4
	peepholeInput = 5
)

// mostUnits keeps each assembly call short.
const mostUnits = 8192

// Kernels returns those for float32.
func Kernels(isa simd.ISA) (kernels []kernelapi.Kernel) {
	k := &kernel{isa: isa, format: gemm.Float32(isa)}
	for _, op := range []struct {
		name   string
		stages func(*job) []stage
	}{{"lstm", lstmStages}, {"gru", gruStages}, {"simple_rnn", simpleStages}} {
		kernels = append(kernels, kernelapi.Kernel{
			Op: op.name, DType: attr.Float32, Accept: accept, Pack: k.pack,
			Run: func(c *kernelapi.Call) error { return k.run(c, op.stages) },
		})
	}
	return kernels
}

func accept(c *kernelapi.Call) error {
	if hidden := c.In[weightInput].Dims[1]; hidden > mostUnits {
		return fmt.Errorf("there are %d units, which is more than %d", hidden, mostUnits)
	}
	return acceptActivations(c)
}

type kernel struct {
	isa        simd.ISA
	format     *gemm.Format[float32, float32]
	jobs       scratch.Objects[job]
	workspaces scratch.Objects[workspace]
}

// A layer is a call. In its n-th turn each sequence takes its n-th step, in its own direction.
type layer struct {
	call                 *kernelapi.Call
	x, out               gemm.Matrix[float32] // with a row for each step of each sequence
	steps, batch, hidden int
	reverse              bool
	panels               []float32 // of each gate's weights
	stages               []stage
	activations          [3]activation
	limit                float32

	cells, peephole, bias []float32
	coupled               bool
}

// A job is a layer with its working memory.
type job struct {
	*kernel
	layer
	lengths           []int                   // or none, if all sequences are whole
	states            [2]gemm.Matrix[float32] // a turn reads one and writes the other
	reset             gemm.Matrix[float32]    // for a gru that resets its state first
	memory, ownPanels scratch.Floats

	rowParts, unitParts int
	turn                int // the turn and the stage that the threads are sharing
	stage               *stage

	// These methods are bound once, so that no call allocates.
	sequenceBody, stageBody func(lo, hi int)
	packer                  func() any
}

func (k *kernel) begin(c *kernelapi.Call) *job {
	j := k.jobs.Get()
	if j.kernel == nil {
		j.kernel, j.sequenceBody, j.stageBody, j.packer = k, j.runSequences, j.runStage, j.packConstant
	}
	x := c.In[0].Dims
	j.layer = layer{call: c, steps: x[0], batch: x[1], hidden: c.In[weightInput].Dims[1]}
	return j
}

func (k *kernel) end(j *job) {
	j.layer = layer{}
	k.jobs.Put(j)
}

func (k *kernel) pack(c *kernelapi.Call) error {
	j := k.begin(c)
	j.usePackedConstant()
	k.end(j)
	return nil
}

func (k *kernel) run(c *kernelapi.Call, stages func(*job) []stage) error {
	j := k.begin(c)
	err := j.readLengths()
	if err == nil {
		for i, state := range c.Out[1:] {
			clear(state.Data[copy(state.Data, c.In[statesInput+i].Data):])
		}
		if len(c.Out[0].Data) > 0 {
			j.prepare()
			j.stages = stages(j)
			j.takeSteps()
			copy(floats(&c.Out[1]), j.states[j.steps%2].Data)
		}
	}
	k.end(j)
	return err
}

func floats(t *kernelapi.Tensor) []float32 { return attr.Elements[float32](t.Data) }

func (j *job) readLengths() error {
	if t := &j.call.In[lengthsInput]; t.DType == attr.Int32 {
		return readLengths(j, attr.Elements[int32](t.Data))
	}
	return readLengths(j, attr.Elements[int64](j.call.In[lengthsInput].Data))
}

func readLengths[T int32 | int64](j *job, lengths []T) error {
	j.lengths = j.lengths[:0]
	for _, length := range lengths {
		j.lengths = append(j.lengths, int(length))
	}
	return lanes.CheckManyIndices(j.call, "sequence_length", j.call.In[lengthsInput].Dims, lengths, 0, j.steps+1)
}

func (j *job) prepare() {
	c, size := j.call, j.batch*j.hidden
	j.x, j.out = gemm.Rows(floats(&c.In[0]), c.In[0].Dims[2]), gemm.Rows(floats(&c.Out[0]), j.hidden)
	j.reverse, j.limit, j.activations = c.Attrs.Bool("is_reverse"), float32(c.Attrs.Float("clip")), activationsOf(c)
	memory := j.memory.Take(3 * padded(size))
	for i, m := range [...]*gemm.Matrix[float32]{&j.states[0], &j.states[1], &j.reset} {
		*m = gemm.Rows(memory[i*padded(size):][:size], j.hidden)
	}
	copy(j.states[0].Data, floats(&c.Out[1]))
	pace.Check(c)
	if j.usePackedConstant(); j.panels == nil {
		weight := floats(&c.In[weightInput])
		j.panels = j.ownPanels.Take(len(weight) / j.hidden * padded(j.hidden))
		j.format.PackAll(c, j.panels, weight, j.hidden, j.hidden, true)
	}
}

// padded rounds up to whole panels.
func padded(units int) int { return gemm.CeilDiv(units, gemm.PanelWidth) * gemm.PanelWidth }

func (j *job) usePackedConstant() {
	c := j.call
	if constant := c.In[weightInput].Constant; constant != 0 && c.Env != nil && j.hidden > 0 {
		// A constant that is used under two shapes is cached under the first.
		if packed := c.Env.Packed(constant, "recurrent panels", j.packer).(*gemm.Packed[float32]); packed.K == j.hidden {
			j.panels = packed.Panels
		}
	}
}

func (j *job) packConstant() any {
	return j.format.NewPacked(j.call, floats(&j.call.In[weightInput]), j.hidden, j.hidden, true)
}
