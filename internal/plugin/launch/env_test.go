package launch

import "testing"

func TestTheOriginalsFolderLeadsThePathForDLLs(t *testing.T) {
	for want, env := range map[string][]string{`PATH=C:\b;C:\given`: {`Path=C:\inherited`, `path=C:\given`, "PATHEXT=.EXE"}, `PATH=C:\b`: nil} {
		if got := pathStartingWith(`C:\b`, env); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
