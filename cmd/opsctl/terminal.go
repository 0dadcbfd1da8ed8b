package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// screen is a terminal on which views replace one another.
type screen struct{ *os.File }

func screenOf(w io.Writer) (screen, bool) {
	file, ok := w.(*os.File)
	return screen{file}, ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// draw fits the view to the window as it now is. It changes no mode, so there is nothing to restore.
func (s screen) draw(v *topView) error {
	const home, clearLine, clearBelow = "\x1b[H", "\x1b[K", "\x1b[J"
	width, height, _ := term.GetSize(int(s.Fd()))
	var frame strings.Builder
	frame.WriteString(home)
	for _, line := range v.fit(cmp.Or(width, 80), cmp.Or(height, 24)-1) { // the last line is the cursor's
		frame.WriteString(clearLine + line + "\n")
	}
	_, err := s.WriteString(frame.String() + clearBelow)
	return err
}

// progress keeps a bar on the last line of a terminal, and is silent elsewhere.
type progress struct{ terminal io.Writer }

func newProgress(w io.Writer) progress {
	if _, ok := screenOf(w); !ok {
		w = io.Discard
	}
	return progress{w}
}

func (p progress) show(done, total int, label string) {
	const width = 20
	filled := done * width / total
	fmt.Fprintf(p.terminal, "\r[%s%s] %d/%d %.30s\x1b[K", strings.Repeat("=", filled), strings.Repeat(" ", width-filled), done, total, label)
}

func (p progress) clear() { fmt.Fprint(p.terminal, "\r\x1b[K") }
