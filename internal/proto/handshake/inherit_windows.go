package handshake

import "os"

// Inherited returns nil: hosts pass no files on Windows.
func Inherited(string) *os.File { return nil }
