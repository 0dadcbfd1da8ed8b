package kernelapi

// Compiler is a Backend that takes whole batches of a Program's steps. It can then keep
// the intermediate values on a device, or fuse steps so that they are never stored.
type Compiler interface {
	// Compile is called before a batch first runs, once for each set of dims. It is called again if the host
	// needs the batch after releasing its Executable. It may be called concurrently.
	//
	// To decline the batch, return an error that gives the reason. The steps then run one at a time, and
	// those of BatchOnly kernels go to other backends.
	Compile(*Batch) (Executable, error)
}

// Batch is consecutive steps for which the host has chosen this backend, and which its kernels have accepted.
//
// The tensors of a batch are called values, and are numbered from 0: first those of In, and then the outputs of each
// step in turn. The backend may keep a Batch, but every Data and Env in it is valid only until Compile returns.
type Batch struct {
	// In has the batch's inputs. Those that have Data, such as weights, are the same in every run.
	// Those that also have a Constant number may be shared with other batches, through Packed.
	In    []Tensor
	Steps []Step
	// Out lists the numbers of the values that are needed after the batch.
	Out []int
}

// Step is one call in a Batch.
type Step struct {
	// Kernel is the one that the host chose for the step. The step may be computed
	// in reduced precision only if this kernel has a Precision.
	Kernel Kernel
	// Call is what the kernel would get, except that a tensor has Data only if it has Data in the Batch's In.
	// What Packed returns for this Call during Compile stays valid until the Executable is released.
	Call Call
	// Reads and Writes give the number of the value for each tensor in Call.In and Call.Out. A reshape
	// does not appear as a step, so a value may be read with other dims than it was written with.
	Reads, Writes []int
}

// NoValue stands in Step.Reads for an input that is absent, or whose elements the op does not read.
const NoValue = -1

// Executable is a compiled Batch. If it is a PackedSizer, it counts against the host's memory budget.
type Executable interface {
	// Run follows the rules for a kernel, and may be called concurrently. The call's In and Out correspond to
	// those of the Batch, and all have Data. No output overlaps another tensor. The call has no Op or Attrs.
	Run(*Call) error
	// Release is called once, after the last Run has returned.
	Release()
}
