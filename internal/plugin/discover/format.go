package discover

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"strings"

	"github.com/opkit/opkit/internal/format/printable"
)

// format is what a file's header says about running it.
type format struct {
	os, arch string // empty where unknown
	inPlace  bool   // it may look for its neighbours, so a copy would not work
}

func halfWritten() *Refusal {
	return &Refusal{
		Reason: "the file is cut short or damaged",
		Remedy: "let the copy finish; to replace a backend in one step, write it under another name and rename it",
	}
}

// checkFormat refuses what is sure not to start here. Behind a launcher, anything that is whole might.
func checkFormat(file File, content io.ReaderAt, launcher bool) (format, *Refusal) {
	found, refusal := readFormat(content, file.stamp.size)
	switch {
	case refusal != nil || launcher:
		return found, refusal
	case found == format{}:
		return found, &Refusal{
			Reason: "it is neither a program nor a script that starts with #!",
			Remedy: "remove it, or give it a name that does not start with " + Prefix,
		}
	case found.os != "" && found.os != runtime.GOOS, found.arch != "" && found.arch != runtime.GOARCH:
		return found, &Refusal{
			Reason: fmt.Sprintf("it is built for %s, and this machine is %s/%s",
				strings.TrimSuffix(found.os+"/"+found.arch, "/"), runtime.GOOS, runtime.GOARCH),
			Remedy: fmt.Sprintf("build it with GOOS=%s GOARCH=%s, or name an emulator in OPKIT_LAUNCHER", runtime.GOOS, runtime.GOARCH),
		}
	case !markedExecutable(file):
		return found, &Refusal{Reason: "it is not executable", Remedy: "run: chmod +x " + printable.ShellWord(file.Path)}
	}
	return found, nil
}

func readFormat(content io.ReaderAt, size int64) (format, *Refusal) {
	head := make([]byte, 8)
	_, _ = content.ReadAt(head, 0) // a shorter file reads as zeros
	switch {
	case size == 0:
		return format{}, halfWritten()
	case bytes.HasPrefix(head, []byte("#!")):
		return format{inPlace: true}, nil
	case bytes.HasPrefix(head, []byte(elf.ELFMAG)):
		return readELF(content, uint64(size))
	case bytes.HasPrefix(head, []byte("\xcf\xfa\xed\xfe")):
		cpus := map[uint32]string{0x01000007: "amd64", 0x0100000c: "arm64"}
		return format{os: "darwin", arch: cpus[binary.LittleEndian.Uint32(head[4:])]}, nil
	case bytes.HasPrefix(head, []byte("\xca\xfe\xba\xbe")): // a universal binary
		return format{os: "darwin"}, nil
	case bytes.HasPrefix(head, []byte("MZ")):
		return format{os: "windows"}, nil
	}
	return format{}, nil
}

func readELF(content io.ReaderAt, size uint64) (format, *Refusal) {
	program, err := elf.NewFile(content)
	if err != nil {
		return format{}, halfWritten()
	}
	for _, segment := range program.Progs {
		if segment.Off+segment.Filesz > size {
			return format{}, halfWritten()
		}
	}
	found := format{os: "linux"}
	switch program.Machine {
	case elf.EM_X86_64:
		found.arch = "amd64"
	case elf.EM_AARCH64:
		found.arch = "arm64"
	default:
		// Other machines' names differ from Go's, so on such a host the kernel is left to judge.
		if runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64" {
			found.arch = strings.ToLower(strings.TrimPrefix(program.Machine.String(), "EM_"))
		}
	}
	for _, tag := range []elf.DynTag{elf.DT_RPATH, elf.DT_RUNPATH} {
		libraryPaths, _ := program.DynString(tag)
		found.inPlace = found.inPlace || strings.Contains(strings.Join(libraryPaths, ":"), "ORIGIN")
	}
	return found, nil
}
