// Package cbackend turns a backend that is written against opkit.h, in this folder, into a plugin program:
//
//	func main() { cbackend.Serve() }
//
// The program needs cgo and a Unix system, and must be linked with code that defines opkit_describe. The hosts that
// load it need no cgo. "opsctl new-backend NAME --lang c" writes such a program, with its Makefile.
package cbackend

import (
	"fmt"
	"os"

	"github.com/opkit/opkit/kernelapi/serve"
)

// Serve calls the C function opkit_describe to get the backend, and then runs it as serve.Serve does.
func Serve() {
	backend, err := load()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	serve.Serve(backend)
}
