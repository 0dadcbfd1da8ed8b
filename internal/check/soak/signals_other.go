//go:build !unix

package soak

import "os"

func signalFaults() []fault { return []fault{signalFault("SIGKILL", 6, os.Kill)} }
