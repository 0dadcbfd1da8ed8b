package kernelapi

// Withdrawer is a Backend that learns only when it starts which of its kernels it
// can run, such as one whose library may lack some routines.
type Withdrawer interface {
	// Withdraw is called once for each kernel whose Features the CPU has, after Start and before any kernel runs.
	// To withdraw the kernel, return an error that gives the reason. Its calls then go to other backends.
	Withdraw(Kernel) error
}
