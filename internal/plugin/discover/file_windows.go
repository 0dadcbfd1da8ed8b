package discover

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// trust refuses nothing: access control lists are not examined.
type trust struct{}

func newTrust(string, []string) trust { return trust{} }
func (trust) check(string) *Refusal   { return nil }

func stampOf(info fs.FileInfo) stamp {
	modified := info.ModTime().UnixNano()
	return stamp{size: info.Size(), modified: modified, changed: modified, mode: info.Mode()}
}

func openWithoutBlocking(path string) (*os.File, error) { return os.Open(path) }

func markedExecutable(File) bool { return true }

func canExecute(path string) bool { return strings.EqualFold(filepath.Ext(path), ".exe") }
