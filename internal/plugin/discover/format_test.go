package discover

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"runtime"
	"testing"

	"github.com/opkit/opkit/internal/format/printable"
)

// smallELF is a program with one segment, and with a dynamic section that sets a run path.
func smallELF() []byte {
	const names, dynamicAt, namesAt = "\x00$ORIGIN\x00", 312, 328
	var file bytes.Buffer
	for _, part := range []any{
		elf.Header64{
			Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(elf.EM_X86_64), Version: 1,
			Phoff: 64, Phentsize: 56, Phnum: 1, Shoff: 120, Shentsize: 64, Shnum: 3,
		},
		elf.Prog64{Type: uint32(elf.PT_LOAD), Filesz: namesAt + uint64(len(names))},
		[]elf.Section64{
			{},
			{Type: uint32(elf.SHT_DYNAMIC), Off: dynamicAt, Size: 16, Link: 2},
			{Type: uint32(elf.SHT_STRTAB), Off: namesAt, Size: uint64(len(names))},
		},
		elf.Dyn64{Tag: int64(elf.DT_RUNPATH), Val: 1},
		[]byte(names),
	} {
		_ = binary.Write(&file, binary.LittleEndian, part) // a Buffer cannot fail
	}
	return file.Bytes()
}

func TestRunPathKeepsAProgramInPlace(t *testing.T) {
	file := smallELF()
	if got, refusal := readFormat(bytes.NewReader(file), int64(len(file))); refusal != nil || got != (format{"linux", "amd64", true}) {
		t.Errorf("got %+v, %v", got, refusal)
	}
}

// Whatever sizes a header claims, reading it takes little memory, and a program that is taken is whole.
func FuzzFormat(f *testing.F) {
	for _, file := range []string{string(smallELF()), "#!/bin/sh", "MZ", "\xcf\xfa\xed\xfe\x0c\x00\x00\x01"} {
		f.Add([]byte(file))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		found, refusal := readFormat(bytes.NewReader(file), int64(len(file)))
		runtime.ReadMemStats(&after)
		if took := after.TotalAlloc - before.TotalAlloc; took > 100<<20+100*uint64(len(file)) { // debug/elf reads 10 MiB at a time
			t.Errorf("%d bytes took %d of memory", len(file), took)
		}
		if printable.Text(found.arch) != found.arch {
			t.Errorf("the machine is %q", found.arch)
		}
		if refusal != nil || found.os != "linux" {
			return
		}
		program, _ := elf.NewFile(bytes.NewReader(file))
		for _, segment := range program.Progs {
			if size := uint64(len(file)); segment.Off > size || segment.Filesz > size-segment.Off {
				t.Errorf("%+v lies outside the file", segment.ProgHeader)
			}
		}
	})
}
