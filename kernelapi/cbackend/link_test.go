//go:build cgo && unix

package cbackend_test

// The test binary links only if something defines opkit_describe, and a test file cannot use cgo.
import _ "github.com/opkit/opkit/kernelapi/cbackend/internal/empty"
