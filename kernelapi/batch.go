package kernelapi

// Compiler is a Backend that takes whole batches of a Program's steps, so that
// the values between them can stay on a device, or never exist.
type Compiler interface {
	// Compile is shown a batch before its first run, once for each set of dims, and again if the host has had
	// the result released. It may be called concurrently.
	//
	// It declines by returning the reason. The steps then run one at a time, and those of
	// BatchOnly kernels go to other backends.
	Compile(*Batch) (Executable, error)
}

// Batch is consecutive steps that the backend has won and its kernels have accepted.
//
// Its values are numbered from 0: first those of In, and then the outputs of each step in turn.
// The backend may keep a Batch, but every Data and Env in it is valid only until Compile returns.
type Batch struct {
	// In has the values that come from outside. Those with Data are the same in every run.
	// Those that also have a Constant may be shared with other batches, through Packed.
	In    []Tensor
	Steps []Step
	// Out lists the values that are needed afterwards.
	Out []int
}

// Step is one call in a Batch.
type Step struct {
	// Kernel is the one that won the step. Only if it has a Precision may the step be computed in that.
	Kernel Kernel
	// Call is what the kernel would get, but Data is only where the Batch's In has it. What
	// Packed returns for it during Compile stays valid until the Executable is released.
	Call Call
	// Reads and Writes give the value of each tensor in Call.In and Call.Out. A reshape is
	// no step, so a value may be read with other dims than it was made with.
	Reads, Writes []int
}

// NoValue stands in Step.Reads for an input that is absent, or whose elements the op does not read.
const NoValue = -1

// Executable is a compiled Batch. If it is a PackedSizer, it counts against the host's memory budget.
type Executable interface {
	// Run follows the rules for a kernel, and may be called concurrently. The call's In and Out follow
	// those of the Batch, and all have Data. No output overlaps another tensor. It has no Op or Attrs.
	Run(*Call) error
	// Release is called once, after the last Run has returned.
	Release()
}
