//go:build !linux || !amd64

package simd

import "errors"

// PermitTiles refuses: the kernels have been run with no other system's way of saving the tiles.
func PermitTiles() error { return errors.New("AMX is used only on Linux") }
