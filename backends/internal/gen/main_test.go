package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opkit/opkit/backends/internal/gen/gentest"
)

func TestOutput(t *testing.T) {
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	var amd64, arm64 []byte
	for name, want := range files {
		if got, err := os.ReadFile(filepath.Join(outputDir, name)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is out of date: run go run .", name)
		}
		if strings.HasSuffix(name, "_arm64.s") {
			arm64 = append(arm64, want...)
		} else if strings.HasSuffix(name, "_amd64.s") {
			amd64 = append(amd64, want...)
		}
	}
	gentest.CheckWords(t, arm64)
	gentest.CheckBytes(t, amd64)
}
