package cbackend_test

import "github.com/opkit/opkit/kernelapi/cbackend"

// This call is all the Go in a C backend. The program is linked with C code such as this,
// and a host starts it:
//
//	#include "opkit.h"
//
//	static void reciprocal_row(void *context, const opkit_row *row) {
//	    const float *x = row->in[0];
//	    float *out = row->out;
//	    for (int64_t i = 0; i < row->count; i++) out[i] = 1 / x[i * row->step[0]];
//	}
//
//	static int reciprocal(opkit_call *call) { return opkit_elementwise(call, reciprocal_row, NULL); }
//
//	void opkit_describe(opkit_backend *backend) {
//	    backend->name = "mine";
//	    opkit_add_kernel(backend, &(opkit_kernel){sizeof(opkit_kernel), .op = "reciprocal", .dtype = OPKIT_FLOAT32, .run = reciprocal});
//	}
func ExampleServe() {
	cbackend.Serve()
}
