//go:build unix

// Package empty defines opkit_describe for a backend with no kernels, so that the example of package cbackend links.
package empty

// #include "../../opkit.h"
//
// void opkit_describe(opkit_backend *backend) { backend->name = "empty"; }
import "C"
