package main

// #cgo LDFLAGS: -lopenblas
// #include <cblas.h>
import "C"

// useCallingThreadOnly leaves threading to opkit. OpenBLAS would split a product
// by its thread count, which changes the order of the sums.
func useCallingThreadOnly() { C.openblas_set_num_threads(1) }

func libraryVersion() string { return C.GoString(C.openblas_get_config()) }

func (m matrix[T]) operation() C.enum_CBLAS_TRANSPOSE {
	if m.transposed {
		return C.CblasTrans
	}
	return C.CblasNoTrans
}

// storedDims gives the rows and columns as they lie in memory.
func (m matrix[T]) storedDims() (rows, columns C.blasint) {
	if m.transposed {
		m = m.transpose()
	}
	return C.blasint(m.rows), C.blasint(m.columns)
}

func sgemm(a, b, out matrix[float32]) {
	C.cblas_sgemm(C.CblasRowMajor, a.operation(), b.operation(), C.blasint(out.rows), C.blasint(out.columns), C.blasint(a.columns),
		1, (*C.float)(&a.data[0]), C.blasint(a.stride), (*C.float)(&b.data[0]), C.blasint(b.stride),
		0, (*C.float)(&out.data[0]), C.blasint(out.stride))
}

func dgemm(a, b, out matrix[float64]) {
	C.cblas_dgemm(C.CblasRowMajor, a.operation(), b.operation(), C.blasint(out.rows), C.blasint(out.columns), C.blasint(a.columns),
		1, (*C.double)(&a.data[0]), C.blasint(a.stride), (*C.double)(&b.data[0]), C.blasint(b.stride),
		0, (*C.double)(&out.data[0]), C.blasint(out.stride))
}

func sgemv(a matrix[float32], x, out []float32) {
	rows, columns := a.storedDims()
	C.cblas_sgemv(C.CblasRowMajor, a.operation(), rows, columns,
		1, (*C.float)(&a.data[0]), C.blasint(a.stride), (*C.float)(&x[0]), 1, 1, (*C.float)(&out[0]), 1)
}

func dgemv(a matrix[float64], x, out []float64) {
	rows, columns := a.storedDims()
	C.cblas_dgemv(C.CblasRowMajor, a.operation(), rows, columns,
		1, (*C.double)(&a.data[0]), C.blasint(a.stride), (*C.double)(&x[0]), 1, 1, (*C.double)(&out[0]), 1)
}
