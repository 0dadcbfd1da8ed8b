//go:build !linux

package arena

import "testing"

// checkResidentIsHonest needs Linux, which counts a region's pages exactly.
func checkResidentIsHonest(*testing.T, *Arena) {}
