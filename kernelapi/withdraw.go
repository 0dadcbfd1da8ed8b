package kernelapi

// Withdrawer is a Backend that learns only when it starts which of its kernels it
// can run, such as one whose library may lack some routines.
type Withdrawer interface {
	// Withdraw is called once for each kernel whose Features the CPU has, after Start and before any runs. It takes
	// the kernel back by returning the reason, and its calls go to other backends.
	Withdraw(Kernel) error
}
