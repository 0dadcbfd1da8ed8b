package record

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/opkit/opkit/internal/format/callfile"
)

func open(t *testing.T, path string) *Recorder {
	t.Helper()
	r, err := Open(path, hclog.NewNullLogger())
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func finish(t *testing.T, r *Recorder) {
	if err := r.Close(); err != nil {
		t.Error(err)
	}
}

func contents(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func wantCalls(t *testing.T, path, want string) {
	t.Helper()
	if got := contents(path); got != callfile.Header+want {
		t.Errorf("the file has\n%swant\n%s", got, want)
	}
}

func TestANewCallOutlastsAKill(t *testing.T) {
	if path := os.Getenv("RECORD_AND_DIE"); path != "" {
		open(t, path).Note([]string{"add", "relu", "add"}, 1)
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	} else if os.Getenv("OPKIT_LAUNCHER") != "" {
		t.Skip("it starts the test program again")
	}
	path := filepath.Join(t.TempDir(), "calls")
	host := exec.Command(os.Args[0], "-test.run", t.Name())
	if host.Env = append(os.Environ(), "RECORD_AND_DIE="+path); host.Run() == nil {
		t.Fatal("the host was not killed")
	}
	wantCalls(t, path, "2 add\n1 relu\n")
}

func TestCountsAreSavedWhileTheHostRuns(t *testing.T) {
	path := filepath.Join(t.TempDir(), "calls")
	r := open(t, path)
	defer finish(t, r)
	r.Note([]string{"add"}, 1)
	r.Note([]string{"add"}, 1)
	for contents(path) != callfile.Header+"2 add\n" {
		time.Sleep(10 * time.Millisecond)
	}
}

func TestHostsShareAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "calls")
	if err := os.WriteFile(path, []byte(callfile.Header+"5 add\n1 cut_sho"), 0o600); err != nil {
		t.Fatal(err)
	}
	var hosts sync.WaitGroup
	for range 4 {
		r := open(t, path)
		hosts.Go(func() {
			defer finish(t, r)
			for i := range 100 {
				r.Note([]string{"add", fmt.Sprint("relu n=", i%2)}, 1)
			}
		})
	}
	hosts.Wait()
	wantCalls(t, path, "405 add\n200 relu n=0\n200 relu n=1\n")
}

func TestRemovingTheFileStartsAfresh(t *testing.T) {
	path := filepath.Join(t.TempDir(), "calls")
	r := open(t, path)
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	r.Note([]string{"add"}, 1)
	finish(t, r)
	wantCalls(t, path, "1 add\n")
}

func TestTheFileIsBoundedAndStillCountsEveryCall(t *testing.T) {
	path, long := filepath.Join(t.TempDir(), "calls"), strings.Repeat("x", 1000)
	var calls []string
	for life := range 2 {
		calls = calls[:0]
		for i := range 2 * mostPerOp {
			calls = append(calls, fmt.Sprintf("scale n=%d,%d", life, i))
		}
		calls = append(calls, "huge "+strings.Repeat("x", longestCall), "rare")
		for i := range 3000 {
			calls = append(calls, fmt.Sprintf("op%d_%d %s", life, i, long))
		}
		r := open(t, path)
		r.Note(calls, 1)
		finish(t, r)
	}
	text := contents(path)
	listed, err := callfile.Parse([]byte(text))
	total := uint64(0)
	for _, call := range listed {
		total += call.Count
	}
	if err != nil || len(text) > mostBytes || total != uint64(2*len(calls)) || strings.Count(text, " scale ") != mostPerOp || !strings.Contains(text, "\n2 rare\n") {
		t.Errorf("got %d bytes that count %d of %d calls: %v", len(text), total, 2*len(calls), err)
	}
}

func TestAnotherFileIsLeftAlone(t *testing.T) {
	folder := t.TempDir()
	notes := filepath.Join(folder, "notes")
	if err := os.WriteFile(notes, []byte("milk"), 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{notes: "not a file of recorded calls", folder: "not a regular file", filepath.Join(folder, "no", "calls"): "recording calls in"} {
		if _, err := Open(path, hclog.NewNullLogger()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want %q", path, err, want)
		}
	}
	if contents(notes) != "milk" {
		t.Error("the file was changed")
	}
}
