package shm

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// createFile makes a sparse file with no name, which cannot outlive its users.
func createFile(size int) (*os.File, error) {
	f, err := os.CreateTemp("", "opkit-*")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.Remove(f.Name()), f.Truncate(int64(size))); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (*Region) prepare(_, _ int) error { return nil }

func punchHole(f *os.File, offset, size int64) error {
	// x/sys has no fpunchhole_t; fstore_t begins with the same layout.
	return unix.FcntlFstore(f.Fd(), unix.F_PUNCHHOLE, &unix.Fstore_t{Offset: offset, Length: size})
}

func omitFromCoreDumps([]byte) {}
