//go:build !cgo || !unix

package cbackend

import (
	"errors"

	"github.com/opkit/opkit/kernelapi"
)

func load() (kernelapi.Backend, error) {
	return nil, errors.New("a backend in C must be built for a Unix system, with CGO_ENABLED=1")
}
