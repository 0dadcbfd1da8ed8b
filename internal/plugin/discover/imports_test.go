//go:build unix

package discover

import (
	"bytes"
	"debug/macho"
	"debug/pe"
	"encoding/binary"
	"path/filepath"
	"testing"
)

func layOut(parts ...any) string {
	var file bytes.Buffer
	for _, part := range parts {
		_ = binary.Write(&file, binary.LittleEndian, part) // a Buffer cannot fail
	}
	return file.String()
}

// smallPE is a program for Windows that imports one function from blas.dll.
func smallPE() string {
	const sectionAt, address, size = 64 + 4 + 20 + 240 + 40, 0x1000, 73
	header := pe.OptionalHeader64{Magic: 0x20b, NumberOfRvaAndSizes: 16}
	header.DataDirectory[pe.IMAGE_DIRECTORY_ENTRY_IMPORT] = pe.DataDirectory{VirtualAddress: address, Size: 40}
	return layOut(
		[64]byte{'M', 'Z', 60: 64}, []byte("PE\x00\x00"),
		pe.FileHeader{Machine: pe.IMAGE_FILE_MACHINE_AMD64, NumberOfSections: 1, SizeOfOptionalHeader: 240}, header,
		pe.SectionHeader32{VirtualAddress: address, VirtualSize: size, SizeOfRawData: size, PointerToRawData: sectionAt},
		[10]uint32{0: address + 40, 3: address + 64}, [2]uint64{address + 56}, []byte("\x00\x00sgemm\x00blas.dll\x00"),
	)
}

// smallMachO is a program for macOS that is linked against one library.
func smallMachO(library string) string {
	var name [64]byte
	copy(name[:], library)
	return layOut(
		macho.FileHeader{Magic: macho.Magic64, Cpu: macho.CpuArm64, Type: macho.TypeExec, Ncmd: 1, Cmdsz: 88}, uint32(0),
		macho.DylibCmd{Cmd: macho.LoadCmdDylib, Len: 88, Name: 24}, name,
	)
}

func TestLibrariesBesideAProgramKeepItInPlace(t *testing.T) {
	for _, c := range []struct {
		content, neighbour string
		inPlace            bool
	}{
		{smallPE(), "blas.dll", true},
		{smallPE(), "unrelated.dll", false},
		{smallPE()[:380], "blas.dll", false},
		{smallMachO("@rpath/libblas.dylib"), "libblas.dylib", true},
		{smallMachO("/usr/lib/libSystem.B.dylib"), "libblas.dylib", false},
	} {
		dir := t.TempDir()
		write(t, filepath.Join(dir, c.neighbour), "")
		program := mustPrepare(t, write(t, dir+"/b.exe", c.content), Policy{Launcher: true, Cache: t.TempDir()})
		if program.InPlace() != c.inPlace {
			t.Errorf("importing %q beside %s, it runs from %s", program.imports, c.neighbour, program.Path)
		}
	}
}

func TestACopyForWindowsEndsInExe(t *testing.T) {
	for name, want := range map[string]string{"b": "b.exe", "b.2": "b.2.exe", "b.EXE": "b.EXE"} {
		program := mustPrepare(t, write(t, filepath.Join(t.TempDir(), name), smallPE()), Policy{Launcher: true, Cache: t.TempDir()})
		if filepath.Base(program.Path) != want {
			t.Errorf("%s runs from %s", name, program.Path)
		}
	}
}
