// Package gentest holds what the generator's tests share.
package gentest

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Tool returns the path of a program. Without it the test is skipped, or fails
// if CI is set.
func Tool(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return path
}

// CheckWords assembles the comment of every WORD in arm64 assembly with GNU as,
// and reports those whose encodings differ.
func CheckWords(t *testing.T, assembly []byte) {
	t.Helper()
	words := regexp.MustCompile(`WORD \$(\w+)(?: // )?(.*)`).FindAllStringSubmatch(string(assembly), -1)
	if len(words) == 0 {
		t.Fatal("no WORD to check")
	}
	var source strings.Builder
	for _, w := range words {
		if strings.HasPrefix(w[2], "sdot ") || strings.HasPrefix(w[2], "udot ") {
			w[2] = ".arch armv8.2-a+dotprod; " + w[2] + "; .arch armv8-a"
		}
		source.WriteString(w[2] + "\n")
	}
	code := assemble(t, source.String(), "aarch64-linux-gnu-as", "-march=armv8-a")
	if len(code) != 4*len(words) {
		t.Fatalf("%d WORDs gave %d bytes of code", len(words), len(code))
	}
	for i, w := range words {
		if want := fmt.Sprintf("0x%08x", binary.LittleEndian.Uint32(code[4*i:])); w[1] != want {
			t.Errorf("%s is encoded as %s, and should be %s", w[2], w[1], want)
		}
	}
}

// CheckBytes is CheckWords for the x86 instructions that are written as BYTEs.
func CheckBytes(t *testing.T, assembly []byte) {
	t.Helper()
	lines := regexp.MustCompile(`(BYTE .*) // (.*)`).FindAllStringSubmatch(string(assembly), -1)
	if len(lines) == 0 {
		t.Fatal("no BYTE to check")
	}
	var source strings.Builder
	for _, line := range lines {
		source.WriteString(line[2] + "\n")
	}
	code := assemble(t, source.String(), "x86_64-linux-gnu-as")
	for _, line := range lines {
		got, err := hex.DecodeString(strings.NewReplacer("BYTE $0x", "", "; ", "").Replace(line[1]))
		if err != nil || !bytes.HasPrefix(code, got) {
			t.Fatalf("%s is encoded as % x, and GNU as goes on with % .12x", line[2], got, code)
		}
		code = code[len(got):]
	}
}

func assemble(t *testing.T, source, tool string, flags ...string) []byte {
	t.Helper()
	object := filepath.Join(t.TempDir(), "code.o")
	as := exec.Command(Tool(t, tool), append(flags, "-o", object)...)
	as.Stdin = strings.NewReader(source)
	if out, err := as.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	file, err := elf.Open(object)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	code, err := file.Section(".text").Data()
	if err != nil {
		t.Fatal(err)
	}
	return code
}
