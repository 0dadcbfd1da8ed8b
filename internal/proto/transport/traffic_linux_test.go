package transport_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opkit/opkit/internal/proto/transport"
)

// bytesWritten counts what this process has written to sockets, pipes and files.
func bytesWritten(t *testing.T) (n int) {
	text, err := os.ReadFile("/proc/self/io")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("the kernel does not count I/O:", err)
	}
	check(t, err)
	_, count, _ := strings.Cut(string(text), "wchar:")
	_, err = fmt.Sscan(count, &n)
	check(t, err)
	return n
}

func TestOnlyInlineMessagesHoldTensors(t *testing.T) {
	atEachLevel(t, transport.Config{}, func(t *testing.T, r *rig) {
		const n = 1 << 18
		add, before := r.add(n), bytesWritten(t)
		check(t, r.Run(t.Context(), add))
		wantRamp(t, output(add), 3)
		if sent, inline := bytesWritten(t)-before, r.Level() == transport.Inline; inline && sent < 2*4*n || !inline && sent > 2000 {
			t.Errorf("the host sent %d bytes, for inputs of %d", sent, 2*4*n)
		}
	})
}

func TestIdlePluginSleeps(t *testing.T) {
	r := start(t, transport.Config{})
	check(t, r.Run(t.Context(), r.add(1<<18)))
	schedules := func() (all string) {
		files, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", r.process.Pid()))
		check(t, err)
		for _, file := range files {
			text, _ := os.ReadFile(file) // The thread may have ended.
			_, switches, _ := strings.Cut(string(text), "voluntary_ctxt_switches")
			if all += switches; strings.Contains(string(text), "(running)") {
				return ""
			}
		}
		return all
	}
	eventually(t, "no thread of the plugin runs for a while", func() bool {
		before := schedules()
		time.Sleep(50 * time.Millisecond)
		return before != "" && before == schedules()
	})
}
